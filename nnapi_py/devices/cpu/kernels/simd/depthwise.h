/* One band of a depthwise convolution. */
#pragma once

#include "planes.h"

band_function FOR_ISA(depthwise_band);

#define HAS_BYTE_DEPTHWISE (LANES == 16)

void FOR_ISA(depthwise_band_of_bytes)(const struct call* call, const struct band* band);
