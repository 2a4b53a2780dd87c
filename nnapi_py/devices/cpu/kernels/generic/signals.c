/* Fourier transforms and cepstra. They compute in double, since a logarithm often follows, which
 * would bring out the rounding of float32 in the quiet bins. */
#include "numbers.h"

#include "../parameters/signals.h"

static void butterflies(double* restrict low_re, double* restrict low_im, double* restrict high_re,
                        double* restrict high_im, const double* cosines, const double* sines,
                        int count) {
    for (int at = 0; at < count; at++) {
        const double re = high_re[at] * cosines[at] - high_im[at] * sines[at];
        const double im = high_re[at] * sines[at] + high_im[at] * cosines[at];
        high_re[at] = low_re[at] - re;
        high_im[at] = low_im[at] - im;
        low_re[at] += re;
        low_im[at] += im;
    }
}

/* The first two rounds at once, which multiply only by 1 and -i. */
static void transform_four(double* re, double* im) {
    const double sum_re[] = {re[0] + re[1], re[2] + re[3]};
    const double sum_im[] = {im[0] + im[1], im[2] + im[3]};
    const double gap_re[] = {re[0] - re[1], re[2] - re[3]};
    const double gap_im[] = {im[0] - im[1], im[2] - im[3]};
    re[0] = sum_re[0] + sum_re[1], im[0] = sum_im[0] + sum_im[1];
    re[1] = gap_re[0] + gap_im[1], im[1] = gap_im[0] - gap_re[1];
    re[2] = sum_re[0] - sum_re[1], im[2] = sum_im[0] - sum_im[1];
    re[3] = gap_re[0] - gap_im[1], im[3] = gap_im[0] + gap_re[1];
}

/* In place, from bit-reversed order. */
static void transform(const struct fourier_tables* tables, double* re, double* im) {
    const int length = tables->length;
    for (int at = 0; at + 4 <= length; at += 4)
        transform_four(re + at, im + at);
    for (int half = length < 4 ? 1 : 4; half < length; half *= 2) {
        for (int at = 0; at < length; at += 2 * half)
            butterflies(re + at, im + at, re + at + half, im + at + half, tables->cosines + half,
                        tables->sines + half, half);
    }
}

static ptrdiff_t row_offset(const struct fourier* job, struct signal_strides strides, int task) {
    return task / job->rows * strides.matrix + task % job->rows * strides.row;
}

SPECIALIZED void store_bin(char* to, double re, double im, enum spectrum spectrum) {
    const double power = re * re + im * im;
    if (spectrum == SPECTRUM_COMPLEX) {
        write_float(to, 0, (float)re);
        write_float(to, 1, (float)im);
    } else {
        write_float(to, 0, (float)(spectrum == SPECTRUM_POWER ? power : sqrt(power)));
    }
}

/* The even and the odd samples go through one complex transform, as its two parts. */
void FOR_ISA(real_fourier)(const struct call* call, int begin, int end, char* scratch) {
    const struct fourier job = *(const struct fourier*)call->parameters;
    const int length = job.tables.length;
    double *re = (double*)scratch, *im = re + length;
    for (int task = begin; task < end; task++) {
        const char* from = call->input + row_offset(&job, job.input, task);
        memset(scratch, 0, 2 * length * sizeof(double));
        for (int at = 0; at < job.samples; at++) {
            const double sample = read_float(from + at * job.input.element, 0);
            re[(at & 1) * length + job.tables.bit_reversal[at >> 1]] =
                job.window ? sample * job.window[at] : sample;
        }
        transform(&job.tables, re, im);
        char* to = call->output + row_offset(&job, job.output, task);
        for (int bin = 0; bin < job.bins; bin++, to += job.output.element) {
            const int own = bin & (length - 1), mirror = -bin & (length - 1);
            const double even_re = re[own] + re[mirror], even_im = im[own] - im[mirror];
            const double odd_re = im[own] + im[mirror], odd_im = re[mirror] - re[own];
            const double cosine = job.tables.cosines[length + bin];
            const double sine = job.tables.sines[length + bin];
            store_bin(to, (even_re + odd_re * cosine - odd_im * sine) / 2,
                      (even_im + odd_re * sine + odd_im * cosine) / 2, job.spectrum);
        }
    }
}

void FOR_ISA(complex_fourier)(const struct call* call, int begin, int end, char* scratch) {
    const struct fourier job = *(const struct fourier*)call->parameters;
    const int length = job.tables.length;
    double *re = (double*)scratch, *im = re + length;
    for (int task = begin; task < end; task++) {
        const char* from = call->input + row_offset(&job, job.input, task);
        memset(scratch, 0, 2 * length * sizeof(double));
        for (int at = 0; at < job.samples; at++, from += job.input.element) {
            re[job.tables.bit_reversal[at]] = read_float(from, 0);
            im[job.tables.bit_reversal[at]] = read_float(from, 1);
        }
        transform(&job.tables, re, im);
        char* to = call->output + row_offset(&job, job.output, task);
        for (int bin = 0; bin < length; bin++, to += job.output.element)
            store_bin(to, re[bin], im[bin], SPECTRUM_COMPLEX);
    }
}

static double mel(double hertz) {
    return 1127 * log1p(hertz / 700);
}

/* Where each bin lies among the bands, whose peaks are at 1, 2 and so on. 0 is outside them all. */
static void place_bins(const struct cepstrum* job, double bin_width, double* places) {
    const double lowest = mel(job->lowest_frequency), span = mel(job->highest_frequency) - lowest;
    const double first_bin = floor(1.5 + job->lowest_frequency / bin_width);
    for (int bin = 0; bin < job->bins; bin++) {
        const double place = (mel(bin * bin_width) - lowest) / span * (job->bands + 1);
        places[bin] = bin >= first_bin && place > 0 && place < job->bands + 1 ? place : 0;
    }
}

static void cepstrum_row(const struct cepstrum* job, const char* powers, const double* places,
                         double* energies, char* output) {
    double* sums = energies + job->bands + 2;
    memset(energies, 0, (job->bands + 2 + job->coefficients) * sizeof(double));
    for (int bin = 0; bin < job->bins; bin++) {
        if (!places[bin]) continue;
        const int below = (int)places[bin];
        const double magnitude = sqrt(read_float(powers, bin)), share = places[bin] - below;
        energies[below] += (1 - share) * magnitude;
        energies[below + 1] += share * magnitude;
    }
    for (int band = 0; band < job->bands; band++) {
        const double quietest = 1e-12, energy = energies[1 + band];
        const double level = log(energy < quietest ? quietest : energy);
        for (int index = 0; index < job->coefficients; index++)
            sums[index] += level * job->basis[band * job->coefficients + index];
    }
    for (int index = 0; index < job->coefficients; index++)
        write_float(output, index, (float)sums[index]);
}

void FOR_ISA(cepstrum)(const struct call* call, int begin, int end, char* scratch) {
    const struct cepstrum* job = call->parameters;
    const int32_t rate = read_int32(call->second, 0);
    const size_t row_bytes = job->coefficients * sizeof(float);
    if (rate <= 0) {
        report_failure(call, rate);
    } else if (job->highest_frequency >= rate / 2.0 * job->bins / (job->bins - 1)) {
        /* TensorFlow gives zeros for bands that reach past the spectrum. */
        memset(call->output + begin * row_bytes, 0, (end - begin) * row_bytes);
    } else {
        double* places = (double*)scratch;
        place_bins(job, rate / 2.0 / (job->bins - 1), places);
        for (ptrdiff_t row = begin; row < end; row++)
            cepstrum_row(job, call->input + row * job->bins * sizeof(float), places,
                         places + job->bins, call->output + row * row_bytes);
    }
}
