/* The annotations with which NDK code says what needs which version of Android. */
#ifndef ANDROID_VERSIONING_H
#define ANDROID_VERSIONING_H

#include "api-level.h"

/* Every function is always there, so these say nothing. */
#ifndef __INTRODUCED_IN
#define __INTRODUCED_IN(level)
#endif
#ifndef __DEPRECATED_IN
#define __DEPRECATED_IN(...)
#endif
#ifndef __REMOVED_IN
#define __REMOVED_IN(...)
#endif
#ifndef __NNAPI_INTRODUCED_IN
#define __NNAPI_INTRODUCED_IN(level)
#endif
#ifndef __NNAPI_DEPRECATED_IN
#define __NNAPI_DEPRECATED_IN(level)
#endif

/* The first API level that has NNAPI's feature level 5. */
#ifndef __NNAPI_FL5_MIN_ANDROID_API__
#define __NNAPI_FL5_MIN_ANDROID_API__ __ANDROID_API_S__
#endif

/* The NDK's compiler is Clang, which has these as keywords. */
#if !defined(__clang__) && !defined(_Nonnull) && !defined(_Nullable)
#define _Nonnull
#define _Nullable
#define _Null_unspecified
#endif

/* Turns __builtin_available(android 31, *) into (android_get_device_api_level() >= 31). GCC lacks
 * the builtin, and on Linux Clang's is always true, whichever phone the library stands in for. */
#ifndef __builtin_available
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define __builtin_available(platform_and_level, ...) (NNAPI_PY_AVAILABLE_##platform_and_level)
#define NNAPI_PY_AVAILABLE_android android_get_device_api_level() >=
#define NNAPI_PY_AVAILABLE_Android NNAPI_PY_AVAILABLE_android
#ifdef __clang__
#pragma clang diagnostic pop
#endif
#endif

#endif
