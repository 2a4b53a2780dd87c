/* What the compiler must know about an instruction set. A set's number is its row in
 * instruction_sets.cmake.
 *
 * cffi reads this file at build time, after steps.h, so it holds plain declarations only.
 */

/* Each but the first is the constant of the same name in simd/vector.h or simd/dot.h. */
struct isa_traits {
    int32_t has_byte_depthwise; /* whether a quantised depthwise filter may be packed as bytes */
    int32_t lanes;
    int32_t tile_pixels, tile_blocks, paired_tiles;
    enum element dot_element;
    int32_t dot_depth, dot_rows, dot_tile_pixels, int4_depth;
};

/* NULL if this build or this CPU lacks the instruction set. */
const struct isa_traits* cpu_isa_traits(int32_t isa);
