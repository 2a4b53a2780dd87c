/* For tests: avxvnni on any CPU with AVX2. Only the one VNNI instruction is replaced. */
#pragma once

#define EMULATED
#include "avxvnni.h"
