/* One band of a depthwise convolution. */
#pragma once

#include "planes.h"

band_function FOR_ISA(depthwise_band);

#ifdef TARGET_AVX512VNNI
void depthwise_band_of_bytes(const struct call* call, const struct band* band);
#endif
