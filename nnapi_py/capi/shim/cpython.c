#include "cpython.h"

#include <dlfcn.h>
#include <signal.h>

#ifdef Py_GIL_DISABLED
#define FREE_THREADED true
#else
#define FREE_THREADED false
#endif

struct nn_cpython py;

static bool ask(void* library, const char* name) {
    int (*question)(void) = dlsym(library, name);
    return question && question();
}

bool nn_cpython_is_loaded(void) {
    return dlsym(RTLD_DEFAULT, "Py_IsInitialized") != NULL;
}

bool nn_cpython_has_ended(void) {
    /* The underscore went in 3.13. */
    return ask(RTLD_DEFAULT, "Py_IsFinalizing") || ask(RTLD_DEFAULT, "_Py_IsFinalizing");
}

bool nn_cpython_is_running(void* library) {
    return ask(library, "Py_IsInitialized");
}

bool nn_cpython_bind(void* library, struct nn_refusal* refusal) {
    const char* (*get_version)(void) = dlsym(library, "Py_GetVersion");
    const char* version = get_version ? get_version() : "of an unknown version";
    if (strncmp(version, NN_PYTHON_VERSION ".", strlen(NN_PYTHON_VERSION ".")) != 0) {
        return nn_refuse(refusal,
                         "this library is for Python " NN_PYTHON_VERSION
                         " but the process has Python %.*s; install nnapi-py in that Python",
                         (int)strcspn(version, " "), version);
    }
    /* The two builds of one version lay their objects out differently. */
    if ((strstr(version, "free-threading") != NULL) != FREE_THREADED) {
        return nn_refuse(refusal,
                         "this library is for Python " NN_PYTHON_VERSION
                         " %s the GIL, unlike the process's; install nnapi-py in that Python",
                         FREE_THREADED ? "without" : "with");
    }
#define BIND(name) \
    if (!(py.name = dlsym(library, #name))) return nn_refuse(refusal, "Python lacks " #name);
    NN_CPYTHON_SYMBOLS(BIND)
    return true;
}

static PyStatus initialize(const struct nn_path* python) {
    PyPreConfig preconfig;
    py.PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = py.Py_PreInitialize(&preconfig);
    if (py.PyStatus_Exception(status)) return status;

    PyConfig config;
    py.PyConfig_InitIsolatedConfig(&config);
#ifdef Py_GIL_DISABLED
    config.enable_gil = 1; /* process.c stops other threads at exit by holding it. */
#endif
    status = py.PyConfig_SetBytesString(&config, &config.program_name, python->text);
    if (!py.PyStatus_Exception(status)) status = py.Py_InitializeFromConfig(&config);
    py.PyConfig_Clear(&config);
    return status;
}

static bool python_handles(int signal) {
    struct sigaction action;
    Dl_info handler, python;
    sigaction(signal, NULL, &action);
    return dladdr(action.sa_handler, &handler) && dladdr(py.Py_IsInitialized, &python) &&
           handler.dli_fbase == python.dli_fbase;
}

bool nn_cpython_start(const struct nn_path* python, struct nn_refusal* refusal) {
    struct sigaction host_sigint;
    sigaction(SIGINT, NULL, &host_sigint);
    const PyStatus status = initialize(python);
    if (py.PyStatus_Exception(status)) {
        return nn_refuse(refusal, "cannot start %s: %s", python->text,
                         status.err_msg ? status.err_msg : "it exited");
    }
    /* The first import of _signal takes over Ctrl-C, whatever the configuration says. */
    py.Py_DecRef(py.PyImport_ImportModule("_signal"));
    py.PyErr_Clear();
    /* Another of the host's threads may have set a handler of its own meanwhile. */
    if (python_handles(SIGINT)) sigaction(SIGINT, &host_sigint, NULL);
    return true;
}

bool nn_cpython_call(const char* module, const char* function) {
    PyObject* imported = py.PyImport_ImportModule(module);
    PyObject* result = imported ? py.PyObject_CallMethod(imported, function, NULL) : NULL;
    py.Py_DecRef(imported);
    py.Py_DecRef(result);
    return result != NULL;
}

void nn_cpython_explain(const char* context, struct nn_refusal* refusal) {
    PyObject *type, *value, *traceback;
    py.PyErr_Fetch(&type, &value, &traceback);
    py.PyErr_NormalizeException(&type, &value, &traceback);
    PyObject* description = py.PyUnicode_FromFormat("%s: %S", Py_TYPE(value)->tp_name, value);
    const char* text = description ? py.PyUnicode_AsUTF8(description) : NULL;
    nn_refuse(refusal, "%s: %s", context, text ? text : "an unprintable exception");
    py.PyErr_Clear();
    py.Py_DecRef(description);
    py.Py_DecRef(type);
    py.Py_DecRef(value);
    py.Py_DecRef(traceback);
}
