/* A rectangle of pixels. */
#ifndef ANDROID_RECT_H
#define ANDROID_RECT_H

#include <stdint.h>

/* It holds its left and top edges, but not the other two. */
typedef struct ARect {
#ifdef __cplusplus
    typedef int32_t value_type;
#endif
    int32_t left;
    int32_t top;
    int32_t right;
    int32_t bottom;
} ARect;

#endif
