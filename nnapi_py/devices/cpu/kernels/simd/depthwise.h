/* One band of a depthwise convolution. */
#pragma once

#include "planes.h"

band_function FOR_ISA(depthwise_band);

#ifdef TARGET_AVX512VNNI
band_function depthwise_band_of_bytes;
#endif
