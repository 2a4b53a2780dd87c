/* The log, the properties and the support library's table. */
#include <android/log.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/system_properties.h>

#include "host.h"

static void to_stdout(const struct __android_log_message* entry) {
    printf("%d %s %s", entry->priority, entry->tag, entry->message);
}

static void write_log(void) {
    errno = EDOM;
    CHECK(__android_log_print(ANDROID_LOG_INFO, "tag", "%d%%\nnext\n", 5) == 1 && errno == EDOM);
    __android_log_write(ANDROID_LOG_VERBOSE, NULL, "100%s");
    __android_log_print(ANDROID_LOG_ERROR, "long", "%5000d", 1);
    __android_log_set_minimum_priority(ANDROID_LOG_WARN);
    CHECK(__android_log_write(ANDROID_LOG_INFO, "tag", "dropped") == -EPERM);
    __android_log_set_default_tag("mine");
    __android_log_set_logger(to_stdout);
    __android_log_write(ANDROID_LOG_WARN, NULL, "diverted");
}

static void log_to_a_broken_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    __android_log_write(ANDROID_LOG_INFO, "tag", "text");
    printf("alive");
}

static void fail_an_assertion(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    __android_log_assert("x > 0", "tag", NULL);
}

static void print_versions(void) {
    char sdk[PROP_VALUE_MAX], release[PROP_VALUE_MAX], unknown[PROP_VALUE_MAX] = "stale";
    CHECK(__system_property_get("ro.build.version.sdk", sdk) == 2);
    CHECK(__system_property_get("no.such", unknown) == 0 && !*unknown);
    __system_property_read(__system_property_find("ro.build.version.release"), NULL, release);
    CHECK(atoi(sdk) == android_get_device_api_level());
    const int64_t* (*get_table)(void) = dlsym(RTLD_DEFAULT, "ANeuralNetworks_getSLDriverImpl");
    printf("%s %s %d %ld", sdk, release, __builtin_available(android 30, *), (long)*get_table());
    CHECK(!dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
}

static void use_the_support_library(void) {
    const struct {
        int64_t level;
        void* entries[104];
    }* (*get_table)(void) = dlsym(RTLD_DEFAULT, "ANeuralNetworks_getSLDriverImpl");
    void* const* entries = get_table()->entries;
    for (int i = 0; i < 104; i++) {
        CHECK(entries[i]);
    }
    /* The positions are those of Android's NnApiSLDriverImplFL5. */
    CHECK(entries[0] == ANeuralNetworksBurst_create);
    CHECK(entries[24] == ANeuralNetworksExecution_compute);
    CHECK(entries[53] == ANeuralNetworksModel_create);
    CHECK(entries[70] == ANeuralNetworks_getRuntimeFeatureLevel);

    int (*count_extensions)(const ANeuralNetworksDevice*, uint32_t*) = entries[75];
    uint32_t count = 1;
    CHECK(count_extensions(find_device("nnapi-cpu"), &count) == 0 && count == 0);
    CHECK(count_extensions(find_device("nnapi-cpu"), NULL) == ANEURALNETWORKS_UNEXPECTED_NULL);
}

const struct scenario scenarios[] = {
    {"write_log", write_log},
    {"log_to_a_broken_pipe", log_to_a_broken_pipe},
    {"fail_an_assertion", fail_an_assertion},
    {"print_versions", print_versions},
    {"use_the_support_library", use_the_support_library},
    {0},
};
