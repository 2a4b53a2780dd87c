/* What the compiler must know about an instruction set. A set's number is its row in
 * instruction_sets.cmake.
 *
 * cffi reads this file at build time, after steps.h, so it holds plain declarations only.
 */

/* Each but the first is the constant of the same name in simd/vector.h or simd/dot.h. */
struct isa_traits {
    int32_t has_byte_depthwise; /* whether a quantised depthwise filter may be packed as bytes */
    int32_t has_short_products, lanes;
    int32_t tile_pixels, tile_blocks, paired_tiles;
    enum element dot_element;
    int32_t dot_depth, dot_rows, dot_tile_pixels, int4_depth;
};

/* Of any row, since an export may be for a set that this build lacks. simd/traits.h gives them. */
const struct isa_traits* cpu_isa_traits(int32_t isa);

/* Whether both this build and this CPU have the instruction set. */
bool cpu_has_isa(int32_t isa);
