#include "stderr.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "errors.h"

#define PREFIX "nnapi-py: "

void nn_write_stderr(const char* text, size_t length) {
    const int host_errno = errno;
    /* A write to a pipe that has lost its reader would kill the host with SIGPIPE. */
    while (length > 0 && poll(&(struct pollfd){.fd = STDERR_FILENO}, 1, 0) <= 0) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text, length));
        if (written <= 0) break;
        text += written;
        length -= written;
    }
    errno = host_errno;
}

void nn_log_error(const char* format, ...) {
    const char* level = getenv("NNAPI_PY_LOG");
    if (level && strcasecmp(level, "off") == 0) return;

    char line[sizeof PREFIX + NN_MESSAGE_SIZE] = PREFIX;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(PREFIX), NN_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    for (char* newline = line; (newline = strchr(newline, '\n'));) {
        *newline = ' ';
    }
    const size_t length = strlen(line);
    line[length] = '\n';
    nn_write_stderr(line, length + 1);
}
