/* One row times one matrix of a recurrent layer.
 *
 * The sums are one vector for each block of the matrix. `spare` is aligned, and has room for the
 * row twice over, as floats in whole vectors.
 */
#pragma once

#include "vector.h"

#include "../parameters/recurrent.h"

void FOR_ISA(weigh_floats)(const struct cell_matrix* matrix, const char* weights, const char* row,
                           enum row_rounding rounding, vfloat* sums, char* spare);

/* Exact, for the row less its zero point. */
void FOR_ISA(weigh_bytes)(const struct cell_matrix* matrix, const char* weights, const uint8_t* row,
                          int zero_point, vint* sums, char* spare);
