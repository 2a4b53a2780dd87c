/* No trace is ever recorded, so marks are dropped, as Android drops them between recordings. */
#include <android/trace.h>

#define UNUSED __attribute__((unused))

bool ATrace_isEnabled(void) {
    return false;
}

void ATrace_beginSection(UNUSED const char* name) {}
void ATrace_endSection(void) {}
void ATrace_beginAsyncSection(UNUSED const char* name, UNUSED int32_t cookie) {}
void ATrace_endAsyncSection(UNUSED const char* name, UNUSED int32_t cookie) {}
void ATrace_setCounter(UNUSED const char* name, UNUSED int64_t value) {}
