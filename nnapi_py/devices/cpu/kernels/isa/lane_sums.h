/* For the instruction sets whose dot products have one row, and each channel's sum in its lane. */
#pragma once

#define DOT_ROWS 1

typedef vint dot_sums;

SPECIALIZED dot_sums start_dot_sums(const vint rows[DOT_ROWS]) {
    return rows[0];
}

SPECIALIZED vint dot_sums_row(dot_sums sums, int row) {
    (void)row;
    return sums;
}
