/* The calling thread's last error, and failures that Python cannot report for us. */
#ifndef NN_ERRORS_H
#define NN_ERRORS_H

#include "refusal.h"

void nn_set_last_error(const char* message);

/* Keeps the failure of an API function as the last error, and writes it as one line on stderr. */
void nn_report(const char* function, const struct nn_refusal* refusal);

#endif
