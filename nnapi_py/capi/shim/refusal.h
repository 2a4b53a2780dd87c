/* Why a call cannot reach the runtime. */
#ifndef NN_REFUSAL_H
#define NN_REFUSAL_H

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

#endif
