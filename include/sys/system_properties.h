/* Android's system properties. There are a few, all read-only; ro.build.version.sdk follows
 * NNAPI_PY_FEATURE_LEVEL. Android has these functions in its C library, so here each of the four
 * libraries has them. */
#ifndef SYS_SYSTEM_PROPERTIES_H
#define SYS_SYSTEM_PROPERTIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../android/api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The sizes of buffers for a value and a name, with the final zero. */
#define PROP_VALUE_MAX 92
#define PROP_NAME_MAX 32

typedef struct prop_info prop_info;
struct timespec;

/* Copies the value, which is "" for an unknown name, and returns its length. */
int __system_property_get(const char* name, char* value);

/* Returns -1, as it does for an app on Android. */
int __system_property_set(const char* name, const char* value);

/* These two return NULL if there is no such property. */
const prop_info* __system_property_find(const char* name);
const prop_info* __system_property_find_nth(unsigned n);

/* Copies the name, unless that is NULL, and the value. Returns the value's length. */
int __system_property_read(const prop_info* pi, char* name, char* value);

void __system_property_read_callback(const prop_info* pi,
                                     void (*callback)(void* cookie, const char* name,
                                                      const char* value, uint32_t serial),
                                     void* cookie);

int __system_property_foreach(void (*callback)(const prop_info* pi, void* cookie), void* cookie);

/* Returns true if the property's serial number is not old_serial. Properties never change, so
 * otherwise it returns false after the timeout, or at once if that is NULL. */
bool __system_property_wait(const prop_info* pi, uint32_t old_serial, uint32_t* new_serial_ptr,
                            const struct timespec* relative_timeout);

#ifdef __cplusplus
}
#endif

#endif
