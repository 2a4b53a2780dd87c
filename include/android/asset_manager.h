/* An app's assets, which here are the files under the directory NNAPI_PY_ASSETS. In -landroid.
 *
 * A name is relative to that directory, and can leave it neither by ".." nor by a symbolic link.
 * Threads may share the manager, but not an AAsset or an AAssetDir. */
#ifndef ANDROID_ASSET_MANAGER_H
#define ANDROID_ASSET_MANAGER_H

#include <stddef.h>
#include <sys/types.h>

#include "api-level.h"

/* Android always has this type, and glibc only on request. */
#if defined(__GLIBC__) && !defined(__off64_t_defined)
typedef __off64_t off64_t;
#define __off64_t_defined
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* AAssetManager_fromJava, in <android/asset_manager_jni.h>, gives one, even without Java. */
typedef struct AAssetManager AAssetManager;
typedef struct AAssetDir AAssetDir;
typedef struct AAsset AAsset;

/* Hints at how an asset will be read. They change nothing. */
enum {
    AASSET_MODE_UNKNOWN = 0,
    AASSET_MODE_RANDOM = 1,
    AASSET_MODE_STREAMING = 2,
    AASSET_MODE_BUFFER = 3
};

/* Returns NULL, and says why on stderr, if there is no such asset. */
AAsset* AAssetManager_open(AAssetManager* mgr, const char* filename, int mode);
void AAsset_close(AAsset* asset);

/* Returns the number of bytes read, 0 at the end, or -1. */
int AAsset_read(AAsset* asset, void* buf, size_t count);

/* As lseek, but a position past the end gives -1. */
off_t AAsset_seek(AAsset* asset, off_t offset, int whence);
off64_t AAsset_seek64(AAsset* asset, off64_t offset, int whence);

off_t AAsset_getLength(AAsset* asset);
off64_t AAsset_getLength64(AAsset* asset);
off_t AAsset_getRemainingLength(AAsset* asset);
off64_t AAsset_getRemainingLength64(AAsset* asset);

/* Returns all the bytes, which last until the asset is closed, or NULL. */
const void* AAsset_getBuffer(AAsset* asset);

/* Says whether the bytes are on the heap, as they are after AAsset_getBuffer. */
int AAsset_isAllocated(AAsset* asset);

/* These two return a new descriptor, which the caller closes, or -1. They give the part of its
 * file that is the asset. */
int AAsset_openFileDescriptor(AAsset* asset, off_t* outStart, off_t* outLength);
int AAsset_openFileDescriptor64(AAsset* asset, off64_t* outStart, off64_t* outLength);

/* Lists the files, but not the directories, of dirName; "" is the top. A directory that does not
 * exist lists as empty. */
AAssetDir* AAssetManager_openDir(AAssetManager* mgr, const char* dirName);

/* Returns the names in order, without their directory, and then NULL. */
const char* AAssetDir_getNextFileName(AAssetDir* assetDir);
void AAssetDir_rewind(AAssetDir* assetDir);
void AAssetDir_close(AAssetDir* assetDir);

#ifdef __cplusplus
}
#endif

#endif
