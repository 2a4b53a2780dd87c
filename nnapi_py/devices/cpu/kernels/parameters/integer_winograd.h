/* A quantised 3x3 convolution of an image that has its padding, out to whole tiles of 4x4 outputs.
 * A task is some of the panels of one chunk of tiles. */
struct integer_winograd {
    struct gemm gemm;     /* of one position in a tile; its pixels are all the tiles */
    struct planes planes; /* its blocks are those of the input */
    int32_t splits;
    int64_t position_stride; /* of the transformed input */
};
