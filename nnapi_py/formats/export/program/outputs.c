#define _XOPEN_SOURCE 700

#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// An output is written to `partial`, which is renamed to `target` once all are complete.
typedef struct {
    char* target;  // NULL for a pipe or a device, which is written directly.
    char* partial;
    bool created;
} Draft;

void keep_as_private_as(const char* source) {
    struct stat status;
    if (stat(source, &status) == 0 && S_ISREG(status.st_mode)) {
        const mode_t group = status.st_mode & S_IRGRP ? 0 : S_IRWXG;
        const mode_t others = status.st_mode & S_IROTH ? 0 : S_IRWXO;
        umask(umask(S_IRWXG | S_IRWXO) | group | others);
    }
}

void require_different_files(const char* input, const char* output) {
    struct stat in, out;
    if (stat(input, &in) == 0 && stat(output, &out) == 0 && S_ISREG(in.st_mode) &&
        in.st_dev == out.st_dev && in.st_ino == out.st_ino) {
        fail("%s is an input too; write to another file", output);
    }
}

static Draft plan_draft(const char* path) {
    Draft draft = {0};
    struct stat status;
    if (lstat(path, &status) != 0) {
        draft.target = strcpy(allocate(strlen(path) + 1).data, path);
    } else if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        draft.target = realpath(path, NULL);
    }
    if (draft.target) {
        const Buffer name = allocate(strlen(draft.target) + 32);
        snprintf(name.data, name.size, "%s.%ld.partial", draft.target, (long)getpid());
        draft.partial = name.data;
    }
    return draft;
}

static bool write_and_close(FILE* file, Buffer contents) {
    return file && fwrite(contents.data, 1, contents.size, file) == contents.size && !fclose(file);
}

// The draft gets the access rights of the file that it is to replace.
static bool write_draft(Draft* draft, Buffer contents) {
    struct stat earlier;
    const bool replaces = stat(draft->target, &earlier) == 0;
    if (replaces && access(draft->target, W_OK) != 0) {
        return false;
    }
    const int descriptor =
        open(draft->partial, O_WRONLY | O_CREAT | O_EXCL, replaces ? 0600 : 0666);
    draft->created = descriptor >= 0;
    if (draft->created && replaces) {
        const bool same_group = fchown(descriptor, earlier.st_uid, earlier.st_gid) == 0 ||
                                fchown(descriptor, (uid_t)-1, earlier.st_gid) == 0;
        fchmod(descriptor, earlier.st_mode & (same_group ? 0777 : 0707));
    }
    return draft->created && write_and_close(fdopen(descriptor, "wb"), contents);
}

static _Noreturn void give_up(const char* path, const Draft* drafts, size_t count) {
    const char* cause = errno == EEXIST ? "it is named for two outputs" : strerror(errno);
    for (size_t i = 0; i < count; i++) {
        if (drafts[i].created) {
            unlink(drafts[i].partial);
        }
    }
    fail("cannot write %s: %s", path, cause);
}

void write_outputs(const Output* outputs, size_t count) {
    Draft* drafts = allocate(count * sizeof(Draft)).data;
    for (size_t i = 0; i < count; i++) {
        const char* path = outputs[i].path;
        drafts[i] = plan_draft(path);
        if (!drafts[i].target && !write_and_close(fopen(path, "wb"), outputs[i].contents)) {
            give_up(path, drafts, i);
        }
    }
    // A signal waits until no partial file is left.
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    for (size_t i = 0; i < count; i++) {
        if (drafts[i].target && !write_draft(&drafts[i], outputs[i].contents)) {
            give_up(outputs[i].path, drafts, count);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (drafts[i].target && rename(drafts[i].partial, drafts[i].target) != 0) {
            give_up(outputs[i].path, drafts + i, count - i);
        }
        free(drafts[i].target);
        free(drafts[i].partial);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(drafts);
}
