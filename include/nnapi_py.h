/* What nnapi-py adds to the Neural Networks API. None of it exists on Android. */
#ifndef NNAPI_PY_H
#define NNAPI_PY_H

#ifdef __cplusplus
extern "C" {
#endif

/* Why the calling thread's latest failed call failed, or "" if none has. A call that succeeds
 * leaves it as it is. The text is UTF-8, and is valid until the thread's next failure. */
const char* nnapi_py_last_error(void);

/* The version of nnapi-py, such as "0.1.0". */
const char* nnapi_py_version(void);

#ifdef __cplusplus
}
#endif

#endif
