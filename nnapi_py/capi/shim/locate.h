/* Finds the Python that this library was installed in, from the library's own path:
 *
 *     PREFIX/lib/pythonX.Y/site-packages/nnapi_py_native/lib/libneuralnetworks.so
 *     PREFIX/bin/pythonX.Y  --(a link, or pyvenv.cfg)-->  BASE/bin/pythonX.Y
 *                                                         BASE/lib/libpythonX.Y.so.1.0
 */
#ifndef NN_LOCATE_H
#define NN_LOCATE_H

#include <limits.h>
#include <patchlevel.h>

#include "refusal.h"

#define NN_TEXT(x) #x
#define NN_DOTTED(major, minor) NN_TEXT(major) "." NN_TEXT(minor)
#define NN_PYTHON_VERSION NN_DOTTED(PY_MAJOR_VERSION, PY_MINOR_VERSION)

struct nn_path {
    char text[PATH_MAX];
};

/* The directory that holds the nnapi_py_native package. */
bool nn_locate_site(struct nn_path* site, struct nn_refusal* refusal);

/* The interpreter whose environment holds `site`. Links stay unresolved: they select the venv. */
bool nn_locate_python(const struct nn_path* site, struct nn_path* python,
                      struct nn_refusal* refusal);

/* Loads that interpreter's shared library, and returns its dlopen handle or NULL. */
void* nn_open_libpython(const struct nn_path* python, struct nn_refusal* refusal);

#endif
