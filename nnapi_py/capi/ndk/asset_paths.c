#include "asset_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "descriptors.h"
#include "stderr.h"

#define SETTING "NNAPI_PY_ASSETS"

static bool has_parent_step(const char* name) {
    for (const char* dots = name; (dots = strstr(dots, "..")); dots++) {
        if ((dots == name || dots[-1] == '/') && (dots[2] == '/' || dots[2] == '\0')) return true;
    }
    return false;
}

/* Returns what follows `root` in `path`, or NULL if the path lies elsewhere. Both are resolved. */
static char* part_below(const char* root, char* path) {
    const size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    const bool below = strncmp(root, path, length) == 0 && (path[length] == '/' || !path[length]);
    return below ? path + length : NULL;
}

/* Follows no link, so one that appears after the path was resolved cannot lead outside. */
static int open_step_by_step(const char* root, char* steps) {
    /* O_NONBLOCK, or a FIFO would hang the caller. */
    const int for_reading = O_RDONLY | O_NONBLOCK | O_NOCTTY;
    char* rest;
    const char* step = strtok_r(steps, "/", &rest);
    int fd = open(root, O_CLOEXEC | (step ? O_PATH : for_reading));
    while (fd >= 0 && step) {
        const char* next = strtok_r(NULL, "/", &rest);
        const int parent = fd;
        fd = openat(parent, step, O_CLOEXEC | O_NOFOLLOW | (next ? O_PATH : for_reading));
        nn_close_quietly(parent);
        step = next;
    }
    return nn_above_stderr(fd);
}

/* Returns NULL after setting *fd, or else the cause of the failure. */
static const char* open_below(const char* directory, const char* name, mode_t kind, int* fd) {
    if (*name == '/' || has_parent_step(name)) return "a name must be relative, and without '..'";

    char root[PATH_MAX], joined[PATH_MAX], resolved[PATH_MAX];
    struct stat status;
    if (!realpath(directory, root) || stat(root, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return SETTING " must name a directory";
    }
    if (snprintf(joined, sizeof joined, "%s/%s", root, name) >= (int)sizeof joined) {
        return strerror(ENAMETOOLONG);
    }
    if (!realpath(joined, resolved)) return strerror(errno);
    char* steps = part_below(root, resolved);
    if (!steps) return "a symbolic link leads out of " SETTING;

    *fd = open_step_by_step(root, steps);
    if (*fd < 0) return strerror(errno);
    if (fstat(*fd, &status) == 0 && (status.st_mode & S_IFMT) == kind) return NULL;
    nn_close_quietly(*fd);
    return kind == S_IFDIR ? "it is not a directory" : "it is not a regular file";
}

int nn_open_asset_path(const char* function, const char* name, mode_t kind) {
    const char* directory = getenv(SETTING);
    if (!directory || !*directory) {
        if (function) {
            nn_log_error("%s: cannot open '%s': set " SETTING " to the directory of the assets",
                         function, name);
        }
        return -1;
    }
    int fd = -1;
    const char* cause = open_below(directory, name, kind, &fd);
    if (!cause) return fd;
    if (function) nn_log_error("%s: cannot open '%s' in %s: %s", function, name, directory, cause);
    return -1;
}
