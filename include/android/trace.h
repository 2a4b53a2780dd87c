/* Marks for Android's system trace. They act as on a phone that records none. In -landroid. */
#ifndef ANDROID_NATIVE_TRACE_H
#define ANDROID_NATIVE_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

bool ATrace_isEnabled(void);
void ATrace_beginSection(const char* sectionName);
void ATrace_endSection(void);
void ATrace_beginAsyncSection(const char* sectionName, int32_t cookie);
void ATrace_endAsyncSection(const char* sectionName, int32_t cookie);
void ATrace_setCounter(const char* counterName, int64_t counterValue);

#ifdef __cplusplus
}
#endif

#endif
