/* Where a program gets its AAssetManager. In -landroid. */
#ifndef ANDROID_ASSET_MANAGER_JNI_H
#define ANDROID_ASSET_MANAGER_JNI_H

#include "asset_manager.h"

/* <jni.h> comes with a JDK. A program without Java does not need it. */
#if __has_include(<jni.h>)
#include <jni.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the one manager. It ignores its arguments, which may be NULL. */
#if __has_include(<jni.h>)
AAssetManager* AAssetManager_fromJava(JNIEnv* env, jobject assetManager);
#else
AAssetManager* AAssetManager_fromJava(void* env, void* assetManager);
#endif

#ifdef __cplusplus
}
#endif

#endif
