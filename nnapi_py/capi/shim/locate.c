#include "locate.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ABI_FLAGS is "t" for a free-threaded Python, and usually empty. */
#define PYTHON "python" NN_PYTHON_VERSION ABI_FLAGS
#define LIBPYTHON "lib" PYTHON ".so.1.0"
#define COUNT(array) (sizeof(array) / sizeof *(array))

static struct nn_path library;

/* Sets `path` to directory/name, and says whether that exists. */
static bool join(struct nn_path* path, const char* directory, const char* name) {
    const int length = snprintf(path->text, sizeof path->text, "%s/%s", directory, name);
    return length < (int)sizeof path->text && access(path->text, F_OK) == 0;
}

static void go_up(struct nn_path* path, int levels) {
    for (char* slash; levels > 0 && (slash = strrchr(path->text, '/')); levels--) {
        *slash = '\0';
    }
}

/* At load time, because the path may be relative and the host may change directory. Only the
 * directory is resolved: some installers fill an environment with links into their cache. */
__attribute__((constructor)) static void record_library_path(void) {
    Dl_info self;
    if (!dladdr(&library, &self)) return;
    struct nn_path directory, resolved;
    snprintf(directory.text, sizeof directory.text, "%s", self.dli_fname);
    go_up(&directory, 1);
    const char* name = strrchr(self.dli_fname, '/');
    if (name && realpath(directory.text, resolved.text)) {
        join(&library, resolved.text, name + 1);
    } else if (!realpath(self.dli_fname, library.text)) {
        library.text[0] = '\0';
    }
}

static bool climb_to_site(struct nn_path* path) {
    struct nn_path package;
    go_up(path, 3);
    return join(&package, path->text, "nnapi_py_native/__init__.py");
}

bool nn_locate_site(struct nn_path* site, struct nn_refusal* refusal) {
    *site = library;
    if (climb_to_site(site)) return true;
    if (realpath(library.text, site->text) && climb_to_site(site)) return true;
    return nn_refuse(refusal,
                     "%s is outside its Python package; use it where pip installed it, or make a "
                     "symbolic link to it instead of a copy",
                     library.text);
}

bool nn_locate_python(const struct nn_path* site, struct nn_path* python,
                      struct nn_refusal* refusal) {
    struct nn_path prefix = *site;
    go_up(&prefix, 3);
    if (join(python, prefix.text, "bin/" PYTHON)) return true;
    if (join(python, prefix.text, "pyvenv.cfg") && join(python, prefix.text, "bin/python")) {
        return true;
    }
    /* `pip install --user` and `--target` leave no interpreter beside the package. */
    const char* const elsewhere[] = {BUILD_PYTHON, "/usr/local/bin/" PYTHON, "/usr/bin/" PYTHON};
    for (size_t i = 0; i < COUNT(elsewhere); i++) {
        if (join(python, "", elsewhere[i] + 1)) return true;
    }
    return nn_refuse(refusal, "cannot start Python: there is no %s/bin/" PYTHON, prefix.text);
}

/* Reads the base installation's bin directory from the pyvenv.cfg of a virtual environment. */
static bool read_home(const struct nn_path* python, struct nn_path* home) {
    struct nn_path prefix = *python, config;
    go_up(&prefix, 2);
    FILE* file = join(&config, prefix.text, "pyvenv.cfg") ? fopen(config.text, "re") : NULL;
    if (!file) return false;
    char line[sizeof home->text];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = sscanf(line, "home = %[^\r\n]", home->text) == 1;
    }
    fclose(file);
    return found;
}

static void find_base(const struct nn_path* python, struct nn_path* base) {
    struct nn_path home, executable;
    if (!read_home(python, &home) || !join(&executable, home.text, PYTHON)) executable = *python;
    if (!realpath(executable.text, base->text)) *base = executable;
    go_up(base, 2);
}

void* nn_open_libpython(const struct nn_path* python, struct nn_refusal* refusal) {
    struct nn_path base, path;
    find_base(python, &base);
    const bool in_base = join(&path, base.text, "lib/" LIBPYTHON) ||
                         join(&path, base.text, "lib64/" LIBPYTHON) ||
                         join(&path, base.text, "lib/" MULTIARCH "/" LIBPYTHON);
    /* No search by bare name: another build's library would not suit this one's modules. */
    if (!in_base) {
        nn_refuse(refusal,
                  "cannot start Python: %s has no " LIBPYTHON
                  "; on Debian or Ubuntu install lib" PYTHON
                  ", elsewhere use a Python built with --enable-shared",
                  base.text);
        return NULL;
    }
    /* Global, because extension modules expect to find Python's symbols there. */
    void* handle = dlopen(path.text, RTLD_NOW | RTLD_GLOBAL);
    if (!handle) nn_refuse(refusal, "cannot start Python: %s", dlerror());
    return handle;
}
