#include <android/asset_manager.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "asset_paths.h"
#include "descriptors.h"
#include "stderr.h"

struct AAssetManager {
    char unused; /* The setting is all the state that there is. */
};

struct AAsset {
    int fd;
    off64_t length, position;
    char* contents; /* A copy, since a mapping would kill the host if the file shrank. */
};

struct AAssetDir {
    struct dirent** entries;
    int count, next;
};

/* Declared without JNI's types, so that building needs no JDK. */
AAssetManager* AAssetManager_fromJava(void* env, void* java_manager) {
    (void)env, (void)java_manager;
    static AAssetManager manager;
    return &manager;
}

static bool has_arguments(const char* function, const AAssetManager* manager, const char* name) {
    if (!manager) nn_log_error("%s: the manager is NULL; use AAssetManager_fromJava", function);
    if (!name) nn_log_error("%s: the name is NULL", function);
    return manager && name;
}

AAsset* AAssetManager_open(AAssetManager* manager, const char* name, int mode) {
    (void)mode;
    if (!has_arguments(__func__, manager, name)) return NULL;
    const int fd = nn_open_asset_path(__func__, name, S_IFREG);
    if (fd < 0) return NULL;
    const off64_t length = lseek64(fd, 0, SEEK_END);
    AAsset* asset = length < 0 ? NULL : malloc(sizeof *asset);
    if (!asset) {
        nn_log_error("%s: cannot open '%s': %m", __func__, name);
        close(fd);
        return NULL;
    }
    *asset = (AAsset){.fd = fd, .length = length};
    return asset;
}

void AAsset_close(AAsset* asset) {
    if (!asset) return;
    close(asset->fd);
    free(asset->contents);
    free(asset);
}

static bool read_exactly(const char* function, int fd, char* buffer, size_t count, off64_t start) {
    for (size_t done = 0; done < count;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread64(fd, buffer + done, count - done, start + done));
        if (got <= 0) {
            nn_log_error("%s: %s", function, got ? strerror(errno) : "the file has become shorter");
            return false;
        }
        done += got;
    }
    return true;
}

int AAsset_read(AAsset* asset, void* buffer, size_t count) {
    if (!asset) return -1;
    const uint64_t remaining = asset->length - asset->position;
    if (count > remaining) count = remaining;
    if (count > INT_MAX) count = INT_MAX;
    if (!read_exactly(__func__, asset->fd, buffer, count, asset->position)) return -1;
    asset->position += count;
    return (int)count;
}

const void* AAsset_getBuffer(AAsset* asset) {
    if (!asset) return NULL;
    if (asset->contents) return asset->contents;
    /* With a final zero, for the many programs that read a text asset as a string. */
    char* contents = calloc(asset->length + 1, 1);
    if (!contents) {
        nn_log_error("%s: %m", __func__);
    } else if (read_exactly(__func__, asset->fd, contents, asset->length, 0)) {
        asset->contents = contents;
    } else {
        free(contents);
    }
    return asset->contents;
}

int AAsset_isAllocated(AAsset* asset) {
    return asset && asset->contents;
}

off64_t AAsset_seek64(AAsset* asset, off64_t offset, int whence) {
    if (!asset || (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END)) return -1;
    const off64_t base = whence == SEEK_SET   ? 0
                         : whence == SEEK_CUR ? asset->position
                                              : asset->length;
    if (offset < -base || offset > asset->length - base) return -1;
    return asset->position = base + offset;
}

off_t AAsset_seek(AAsset* asset, off_t offset, int whence) {
    return AAsset_seek64(asset, offset, whence);
}

off64_t AAsset_getLength64(AAsset* asset) {
    return asset ? asset->length : 0;
}

off_t AAsset_getLength(AAsset* asset) {
    return AAsset_getLength64(asset);
}

off64_t AAsset_getRemainingLength64(AAsset* asset) {
    return asset ? asset->length - asset->position : 0;
}

off_t AAsset_getRemainingLength(AAsset* asset) {
    return AAsset_getRemainingLength64(asset);
}

int AAsset_openFileDescriptor64(AAsset* asset, off64_t* start, off64_t* length) {
    if (!asset || !start || !length) return -1;
    /* Not dup, whose results would share one position. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", asset->fd);
    const int fd = nn_above_stderr(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0) nn_log_error("%s: %s: %m", __func__, path);
    *start = 0;
    *length = asset->length;
    return fd;
}

int AAsset_openFileDescriptor(AAsset* asset, off_t* start, off_t* length) {
    if (!asset || !start || !length) return -1;
    off64_t wide_start, wide_length;
    const int fd = AAsset_openFileDescriptor64(asset, &wide_start, &wide_length);
    *start = wide_start;
    *length = wide_length;
    return fd;
}

/* By bytes, whatever the host's locale. */
static int compare_names(const struct dirent** a, const struct dirent** b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_asset(const char* directory, const struct dirent* entry) {
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) return entry->d_type == DT_REG;
    char name[PATH_MAX];
    if (snprintf(name, sizeof name, "./%s/%s", directory, entry->d_name) >= (int)sizeof name) {
        return false;
    }
    const int fd = nn_open_asset_path(NULL, name, S_IFREG);
    if (fd >= 0) close(fd);
    return fd >= 0;
}

AAssetDir* AAssetManager_openDir(AAssetManager* manager, const char* name) {
    if (!has_arguments(__func__, manager, name)) return NULL;
    AAssetDir* listing = calloc(1, sizeof *listing);
    const int fd = listing ? nn_open_asset_path(__func__, name, S_IFDIR) : -1;
    if (fd < 0) return listing;
    const int found = scandirat(fd, ".", &listing->entries, NULL, compare_names);
    if (found < 0) nn_log_error("%s: cannot list '%s': %m", __func__, name);
    close(fd);
    for (int i = 0; i < found; i++) {
        struct dirent* entry = listing->entries[i];
        if (is_asset(name, entry)) {
            listing->entries[listing->count++] = entry;
        } else {
            free(entry);
        }
    }
    return listing;
}

const char* AAssetDir_getNextFileName(AAssetDir* listing) {
    if (!listing || listing->next == listing->count) return NULL;
    return listing->entries[listing->next++]->d_name;
}

void AAssetDir_rewind(AAssetDir* listing) {
    if (listing) listing->next = 0;
}

void AAssetDir_close(AAssetDir* listing) {
    if (!listing) return;
    for (int i = 0; i < listing->count; i++) {
        free(listing->entries[i]);
    }
    free(listing->entries);
    free(listing);
}
