#include "older_level.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "feature_level.h"
#include "locate.h"
#include "stderr.h"

static void* whole_library;

/* The system properties that this library answers must agree with it. */
__attribute__((constructor)) static void limit_own_level(void) {
    nn_limit_feature_level(NN_LEVEL);
}

static void open_whole_library(void) {
    struct nn_path site;
    struct nn_refusal refusal;
    if (!nn_locate_site(&site, &refusal)) {
        nn_log_error("%s", refusal.cause);
        return;
    }
    static const char inside[] = "nnapi_py_native/lib/libneuralnetworks.so";
    char path[sizeof site.text + sizeof inside];
    snprintf(path, sizeof path, "%s/%s", site.text, inside);
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void (*limit)(int) = library ? (void (*)(int))dlsym(library, "nn_limit_feature_level") : NULL;
    if (!limit) {
        nn_log_error("cannot load the runtime: %s", dlerror());
        return;
    }
    limit(NN_LEVEL);
    whole_library = library;
}

nn_function nn_whole_function(const char* name, _Atomic nn_function* found) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!*found) {
        pthread_once(&once, open_whole_library);
        if (whole_library) *found = (nn_function)dlsym(whole_library, name);
    }
    return *found;
}
