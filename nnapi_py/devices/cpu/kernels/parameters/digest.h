enum { DIGEST_BLOCK_BYTES = 4096 };

/* A task is one block of the input, and gives two 64-bit sums. */
struct digest {
    const uint32_t* key; /* two blocks long */
};
