#include "kernels.h"

#include "gemm.h"

const struct kernel_set FOR_ISA(kernels) = {
    .traits = {.lanes = LANES,
               .tile_pixels = TILE_PIXELS,
               .tile_blocks = TILE_BLOCKS,
               .paired_tiles = PAIRED_TILES,
               .product_element = PRODUCT_ELEMENT},
    .kernels = {[KERNEL_COPY] = FOR_ISA(copy),
                [KERNEL_TRANSPOSE] = FOR_ISA(transpose),
                [KERNEL_BORDER] = FOR_ISA(border),
                [KERNEL_GEMM] = FOR_ISA(gemm),
                [KERNEL_WINOGRAD] = FOR_ISA(winograd),
                [KERNEL_DEPTHWISE] = FOR_ISA(depthwise),
                [KERNEL_EXPANSION] = FOR_ISA(expansion),
                [KERNEL_POOL] = FOR_ISA(pool),
                [KERNEL_RESIZE_BILINEAR] = FOR_ISA(resize_bilinear),
                [KERNEL_RESIZE_NEAREST] = FOR_ISA(resize_nearest),
                [KERNEL_BINARY] = FOR_ISA(binary),
                [KERNEL_UNARY] = FOR_ISA(unary),
                [KERNEL_CONVERT] = FOR_ISA(convert),
                [KERNEL_LOOKUP] = FOR_ISA(lookup),
                [KERNEL_SOFTMAX] = FOR_ISA(softmax),
                [KERNEL_ARG_EXTREME] = FOR_ISA(arg_extreme),
                [KERNEL_REDUCE_ROWS] = FOR_ISA(reduce_rows),
                [KERNEL_LSTM] = FOR_ISA(lstm)},
};
