/* The calling thread's last error, and failures that Python cannot report for us. */
#ifndef NN_ERRORS_H
#define NN_ERRORS_H

#include <stdbool.h>

enum { NN_MESSAGE_SIZE = 2048 };

struct nn_refusal {
    int code;
    char cause[NN_MESSAGE_SIZE / 2];
};

/* Fills in an OP_FAILED refusal. Returns false, for `return nn_refuse(...)`. */
__attribute__((format(printf, 2, 3))) bool nn_refuse(struct nn_refusal* refusal, const char* format,
                                                     ...);
void nn_refuse_as_shut_down(struct nn_refusal* refusal);

void nn_set_last_error(const char* message);

/* Keeps the failure of an API function as the last error, and writes it as one line on stderr. */
void nn_report(const char* function, const struct nn_refusal* refusal);

#endif
