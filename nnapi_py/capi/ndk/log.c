/* Takes no lock, so that a child of fork can always log. */
#include <android/log.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stderr.h"

static _Atomic __android_logger_function logger = __android_log_logd_logger;
static _Atomic __android_aborter_function aborter = __android_log_default_aborter;
static _Atomic int32_t minimum_priority = ANDROID_LOG_DEFAULT;
static const char* _Atomic default_tag;

static const char* tag_or_default(const char* tag) {
    if (!tag) tag = default_tag;
    return tag ? tag : program_invocation_short_name;
}

void __android_log_stderr_logger(const struct __android_log_message* entry) {
    static const char LETTERS[] = "??VDIWEF";
    const char letter =
        (uint32_t)entry->priority < strlen(LETTERS) ? LETTERS[entry->priority] : '?';
    char* lines;
    size_t size;
    FILE* stream = open_memstream(&lines, &size);
    if (!stream) return;
    const char* rest = entry->message ? entry->message : "";
    do {
        const size_t length = strcspn(rest, "\n");
        fprintf(stream, "%c/%s: ", letter, tag_or_default(entry->tag));
        fwrite(rest, 1, length, stream);
        fputc('\n', stream);
        rest += length + (rest[length] == '\n');
    } while (*rest);
    /* One write keeps the messages of threads apart. */
    if (fclose(stream) == 0 && lines) nn_write_stderr(lines, size);
    free(lines);
}

void __android_log_logd_logger(const struct __android_log_message* entry) {
    __android_log_stderr_logger(entry);
}

void __android_log_write_log_message(struct __android_log_message* entry) {
    const int host_errno = errno;
    entry->tag = tag_or_default(entry->tag);
    const __android_logger_function function = logger;
    function(entry);
    errno = host_errno;
}

int __android_log_is_loggable(int priority, const char* tag, int default_priority) {
    (void)tag;
    const int32_t minimum = minimum_priority;
    return priority >= (minimum == ANDROID_LOG_DEFAULT ? default_priority : minimum);
}

int __android_log_is_loggable_len(int priority, const char* tag, size_t length,
                                  int default_priority) {
    (void)length;
    return __android_log_is_loggable(priority, tag, default_priority);
}

int __android_log_buf_write(int log, int priority, const char* tag, const char* text) {
    if (!__android_log_is_loggable(priority, tag, ANDROID_LOG_VERBOSE)) return -EPERM;
    struct __android_log_message entry = {sizeof entry, log, priority, tag, NULL, 0, text};
    __android_log_write_log_message(&entry);
    return 1;
}

int __android_log_write(int priority, const char* tag, const char* text) {
    return __android_log_buf_write(LOG_ID_MAIN, priority, tag, text);
}

static int print(int log, int priority, const char* tag, const char* format, va_list arguments) {
    if (!__android_log_is_loggable(priority, tag, ANDROID_LOG_VERBOSE)) return -EPERM;
    const int host_errno = errno;
    char* text;
    if (!format || vasprintf(&text, format, arguments) < 0) text = NULL;
    const int result = __android_log_buf_write(log, priority, tag, text ? text : format);
    free(text);
    errno = host_errno;
    return result;
}

int __android_log_vprint(int priority, const char* tag, const char* format, va_list arguments) {
    return print(LOG_ID_MAIN, priority, tag, format, arguments);
}

int __android_log_print(int priority, const char* tag, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int result = print(LOG_ID_MAIN, priority, tag, format, arguments);
    va_end(arguments);
    return result;
}

int __android_log_buf_print(int log, int priority, const char* tag, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int result = print(log, priority, tag, format, arguments);
    va_end(arguments);
    return result;
}

void __android_log_assert(const char* condition, const char* tag, const char* format, ...) {
    char text[1024];
    if (format) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    } else {
        snprintf(text, sizeof text, "Assertion failed: %s", condition ? condition : "(unnamed)");
    }
    __android_log_write(ANDROID_LOG_FATAL, tag, text);
    __android_log_call_aborter(text);
    abort();
}

int32_t __android_log_set_minimum_priority(int32_t priority) {
    return atomic_exchange(&minimum_priority, priority);
}

int32_t __android_log_get_minimum_priority(void) {
    return minimum_priority;
}

void __android_log_set_default_tag(const char* tag) {
    /* The old tag is never freed, because another thread may be printing it. */
    if (tag && strcmp(tag, tag_or_default(NULL)) != 0) default_tag = strdup(tag);
}

void __android_log_set_logger(__android_logger_function function) {
    logger = function ? function : __android_log_logd_logger;
}

void __android_log_set_aborter(__android_aborter_function function) {
    aborter = function ? function : __android_log_default_aborter;
}

void __android_log_call_aborter(const char* message) {
    const __android_aborter_function function = aborter;
    function(message);
}

void __android_log_default_aborter(const char* message) {
    (void)message;
    abort();
}
