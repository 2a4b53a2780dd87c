#include "errors.h"

#include <android/NeuralNetworks.h>
#include <nnapi_py.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "stderr.h"

static _Thread_local char last_error[NN_MESSAGE_SIZE];

const char* nnapi_py_last_error(void) {
    return last_error;
}

void nn_set_last_error(const char* message) {
    size_t length = strnlen(message, sizeof last_error - 1);
    /* Cut a long message between UTF-8 characters. */
    while (length > 0 && (message[length] & 0xc0) == 0x80) {
        length--;
    }
    memcpy(last_error, message, length);
    last_error[length] = '\0';
}

void nn_report(const char* function, const struct nn_refusal* refusal) {
    const char* name = function + strlen("ANeuralNetworks");
    snprintf(last_error, sizeof last_error, "%s: %s", name + (*name == '_'), refusal->cause);
    for (char* newline = last_error; (newline = strchr(newline, '\n'));) {
        *newline = ' ';
    }
    /* Threads that outlive the runtime may call in a loop until the process is gone. */
    static atomic_bool told_of_shutdown;
    if (refusal->code == ANEURALNETWORKS_DEAD_OBJECT && atomic_exchange(&told_of_shutdown, true)) {
        return;
    }
    nn_log_error("%s", last_error);
}
