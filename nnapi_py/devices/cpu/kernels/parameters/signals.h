/* Fourier transforms, whose lengths are powers of two, and audio features. A task is one row. */

/* A complex transform. Entry n + j of the cosines and sines is for the angle -pi j / n, where n is
 * any power of two up to the length. One more entry is for -pi. */
struct fourier_tables {
    int32_t length;
    const int32_t* bit_reversal;
    const double *cosines, *sines;
};

/* The rows of some matrices. */
struct signal_strides {
    int64_t matrix, row, element;
};

enum spectrum { SPECTRUM_COMPLEX, SPECTRUM_MAGNITUDE, SPECTRUM_POWER };

/* A real row is twice as long as the tables say. A complex one uses only the tables and strides. */
struct fourier {
    struct fourier_tables tables;
    int32_t rows; /* of each matrix */
    struct signal_strides input, output;
    int32_t samples, bins; /* that are read, the rest being zeros, and that are written */
    const double* window;  /* NULL for none */
    enum spectrum spectrum;
};

/* The second operand is the sample rate. */
struct cepstrum {
    int32_t bins, bands, coefficients;
    double lowest_frequency, highest_frequency;
    const double* basis; /* [band][coefficient] */
};
