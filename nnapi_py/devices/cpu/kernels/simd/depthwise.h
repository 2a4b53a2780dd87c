/* One band of a depthwise convolution. */
#pragma once

#include "planes.h"

band_function FOR_ISA(depthwise_band);

#ifdef HAS_QUADS
#define HAS_BYTE_DEPTHWISE 1
#else
#define HAS_BYTE_DEPTHWISE 0
#endif

void FOR_ISA(depthwise_band_of_bytes)(const struct call* call, const struct band* band);
