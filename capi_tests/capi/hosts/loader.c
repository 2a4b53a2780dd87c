/* A host that is not linked to the library. It performs its arguments in order, printing each
 * result code:
 *
 *     open=PATH  close  cd=DIRECTORY       dlopen, dlclose, chdir
 *     create  relax  free  error           calls on one model; nnapi_py_last_error
 *     python=PATH  local-python=PATH       start the host's own Python, from that libpython
 *     link-python=PATH  finalize           only load it; end it
 */
#include <dlfcn.h>
#include <nnapi_py.h>
#include <string.h>

#include "host.h"

static void* library;
static void* python;
static ANeuralNetworksModel* model;

static void* symbol(void* handle, const char* name) {
    void* address = dlsym(handle, name);
    CHECK(address);
    return address;
}

#define API(name) ((__typeof__(&name))symbol(library, #name))

static void* call_python(const char* name) {
    return ((void* (*)(void))symbol(python, name))();
}

static void perform(const char* step, const char* path) {
    static void* python_thread;
    if (strcmp(step, "open") == 0) {
        CHECK(library = dlopen(path, RTLD_LAZY | RTLD_LOCAL));
    } else if (strcmp(step, "close") == 0) {
        CHECK(dlclose(library) == 0);
    } else if (strcmp(step, "cd") == 0) {
        CHECK(chdir(path) == 0);
    } else if (strcmp(step, "create") == 0) {
        printf("%d\n", API(ANeuralNetworksModel_create)(&model));
    } else if (strcmp(step, "relax") == 0) {
        printf("%d\n", API(ANeuralNetworksModel_relaxComputationFloat32toFloat16)(model, true));
    } else if (strcmp(step, "free") == 0) {
        API(ANeuralNetworksModel_free)(model);
    } else if (strcmp(step, "error") == 0) {
        puts(API(nnapi_py_last_error)());
    } else if (strcmp(step, "finalize") == 0) {
        ((void (*)(void*))symbol(python, "PyEval_RestoreThread"))(python_thread);
        call_python("Py_Finalize");
    } else {
        const int scope = strcmp(step, "local-python") == 0 ? RTLD_LOCAL : RTLD_GLOBAL;
        CHECK(python = dlopen(path, RTLD_NOW | scope));
        if (strcmp(step, "link-python") == 0) return;
        call_python("Py_Initialize");
        python_thread = call_python("PyEval_SaveThread");
    }
}

int main(int argc, char** argv) {
    for (int i = 1; i < argc; i++) {
        char* value = argv[i];
        const char* step = strsep(&value, "=");
        perform(step, value);
    }
    return 0;
}
