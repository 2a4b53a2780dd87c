/* For tests: avxvnni on any CPU with AVX2. Only the VNNI instructions are replaced. */
#pragma once

#define EMULATED
#include "avxvnni.h"
