/* What Android's C library says about the phone: its API level and its system properties. */
#include <stdio.h>
#include <string.h>
#include <sys/system_properties.h>
#include <time.h>

#include "feature_level.h"

#if defined(__x86_64__)
#define ABI "x86_64"
#elif defined(__aarch64__)
#define ABI "arm64-v8a"
#else
#define ABI "unknown"
#endif

struct prop_info {
    const char* name;
    enum { FIXED, API_LEVEL, RELEASE } source;
    const char* fixed_value;
};

static const prop_info PROPERTIES[] = {
    {"ro.build.version.sdk", API_LEVEL, NULL},
    {"ro.build.version.release", RELEASE, NULL},
    {"ro.build.version.codename", FIXED, "REL"},
    {"ro.build.version.preview_sdk", FIXED, "0"},
    {"ro.product.cpu.abi", FIXED, ABI},
    {"ro.product.cpu.abilist", FIXED, ABI},
    {"ro.product.manufacturer", FIXED, "nnapi-py"},
    {"ro.product.model", FIXED, "nnapi-py"},
};
enum { PROPERTY_COUNT = sizeof PROPERTIES / sizeof *PROPERTIES };

/* A serial number counts a property's changes. 0 is what a caller passes who has seen none. */
enum { SERIAL = 1 };

int android_get_device_api_level(void) {
    return nn_feature_level()->api_level;
}

int android_get_application_target_sdk_version(void) {
    return android_get_device_api_level();
}

const prop_info* __system_property_find_nth(unsigned n) {
    return n < PROPERTY_COUNT ? &PROPERTIES[n] : NULL;
}

const prop_info* __system_property_find(const char* name) {
    for (int i = 0; name && i < PROPERTY_COUNT; i++) {
        if (strcmp(name, PROPERTIES[i].name) == 0) return &PROPERTIES[i];
    }
    return NULL;
}

int __system_property_read(const prop_info* property, char* name, char* value) {
    if (name) strcpy(name, property ? property->name : "");
    if (!property) return *value = '\0';
    if (property->source == API_LEVEL) return sprintf(value, "%d", android_get_device_api_level());
    strcpy(value,
           property->source == RELEASE ? nn_feature_level()->release : property->fixed_value);
    return (int)strlen(value);
}

int __system_property_get(const char* name, char* value) {
    return __system_property_read(__system_property_find(name), NULL, value);
}

int __system_property_set(const char* name, const char* value) {
    (void)name, (void)value;
    return -1;
}

void __system_property_read_callback(const prop_info* property,
                                     void (*callback)(void*, const char*, const char*, uint32_t),
                                     void* cookie) {
    char name[PROP_NAME_MAX], value[PROP_VALUE_MAX];
    __system_property_read(property, name, value);
    callback(cookie, name, value, SERIAL);
}

int __system_property_foreach(void (*callback)(const prop_info*, void*), void* cookie) {
    for (int i = 0; i < PROPERTY_COUNT; i++) {
        callback(&PROPERTIES[i], cookie);
    }
    return 0;
}

bool __system_property_wait(const prop_info* property, uint32_t old_serial, uint32_t* new_serial,
                            const struct timespec* timeout) {
    (void)property;
    if (new_serial) *new_serial = SERIAL;
    if (old_serial != SERIAL) return true;
    if (timeout) nanosleep(timeout, NULL);
    return false;
}
