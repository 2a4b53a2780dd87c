/* For tests: avxvnni on a CPU with AVX-512 VNNI and VL. The code is the same, in the same sixteen
 * registers, but for the encoding of the one VNNI instruction. */
#pragma once

#define ENCODING "%{evex%}"
#include "avxvnni.h"
