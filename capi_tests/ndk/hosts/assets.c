#include <android/asset_manager_jni.h>
#include <string.h>

#include "descriptors.h"
#include "host.h"

static AAsset* open_asset(const char* name) {
    return AAssetManager_open(AAssetManager_fromJava(NULL, NULL), name, AASSET_MODE_RANDOM);
}

/* Prints the asset NNAPI_PY_NAME, or "absent". */
static void print(void) {
    const int before = count_descriptors();
    AAsset* asset = open_asset(getenv("NNAPI_PY_NAME"));
    fputs(asset ? AAsset_getBuffer(asset) : "absent", stdout);
    AAsset_close(asset);
    CHECK(count_descriptors() == before);
}

/* Prints the directory NNAPI_PY_NAME, twice. */
static void list(void) {
    const int before = count_descriptors();
    AAssetDir* directory =
        AAssetManager_openDir(AAssetManager_fromJava(NULL, NULL), getenv("NNAPI_PY_NAME"));
    for (int round = 0; round < 2; round++) {
        for (const char* name; (name = AAssetDir_getNextFileName(directory));) {
            puts(name);
        }
        AAssetDir_rewind(directory);
    }
    AAssetDir_close(directory);
    CHECK(count_descriptors() == before);
}

static void read_and_seek(void) {
    char text[16];
    off_t start, length;
    AAsset* asset = open_asset("digits");
    CHECK(AAsset_read(asset, text, 4) == 4 && memcmp(text, "0123", 4) == 0);
    CHECK(AAsset_getLength(asset) == 10 && AAsset_getRemainingLength(asset) == 6);
    CHECK(AAsset_seek(asset, 7, SEEK_CUR) == -1 && AAsset_seek(asset, -1, SEEK_SET) == -1);
    CHECK(AAsset_seek64(asset, INT64_MAX, SEEK_END) == -1);

    for (int i = 0; i < 2; i++) {
        const int fd = AAsset_openFileDescriptor(asset, &start, &length);
        CHECK(start == 0 && length == 10 && read(fd, text, sizeof text) == 10);
    }
    CHECK(AAsset_seek(asset, -2, SEEK_END) == 8);
    CHECK(AAsset_read(asset, text, sizeof text) == 2 && memcmp(text, "89", 2) == 0);
    CHECK(AAsset_read(asset, text, sizeof text) == 0);

    CHECK(chdir(getenv("NNAPI_PY_ASSETS")) == 0 && truncate("digits", 3) == 0);
    CHECK(!AAsset_getBuffer(asset));
}

const struct scenario scenarios[] = {
    {"print", print},
    {"list", list},
    {"read_and_seek", read_and_seek},
    {0},
};
