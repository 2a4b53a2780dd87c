/* Buffers that processes and devices share. In -lnativewindow and in -landroid.
 *
 * Only the BLOB format, which is plain bytes, can be allocated. Unless a comment says otherwise, a
 * function that returns int returns 0 or a negated errno, and says on stderr why it failed. */
#ifndef ANDROID_HARDWARE_BUFFER_H
#define ANDROID_HARDWARE_BUFFER_H

#include <inttypes.h>

#include "api-level.h"
#include "rect.h"

#ifdef __cplusplus
extern "C" {
#endif

enum AHardwareBuffer_Format {
    AHARDWAREBUFFER_FORMAT_BLOB = 0x21,

    /* Images. They are named so that programs compile. */
    AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM = 1,
    AHARDWAREBUFFER_FORMAT_R8G8B8X8_UNORM = 2,
    AHARDWAREBUFFER_FORMAT_R8G8B8_UNORM = 3,
    AHARDWAREBUFFER_FORMAT_R5G6B5_UNORM = 4,
    AHARDWAREBUFFER_FORMAT_R16G16B16A16_FLOAT = 0x16,
    AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420 = 0x23,
    AHARDWAREBUFFER_FORMAT_R10G10B10A2_UNORM = 0x2b,
    AHARDWAREBUFFER_FORMAT_D16_UNORM = 0x30,
    AHARDWAREBUFFER_FORMAT_D24_UNORM = 0x31,
    AHARDWAREBUFFER_FORMAT_D24_UNORM_S8_UINT = 0x32,
    AHARDWAREBUFFER_FORMAT_D32_FLOAT = 0x33,
    AHARDWAREBUFFER_FORMAT_D32_FLOAT_S8_UINT = 0x34,
    AHARDWAREBUFFER_FORMAT_S8_UINT = 0x35,
    AHARDWAREBUFFER_FORMAT_YCbCr_P010 = 0x36,
    AHARDWAREBUFFER_FORMAT_R8_UNORM = 0x38,
    AHARDWAREBUFFER_FORMAT_R16_UINT = 0x39,
    AHARDWAREBUFFER_FORMAT_R16G16_UINT = 0x3a,
    AHARDWAREBUFFER_FORMAT_R10G10B10A10_UNORM = 0x3b
};

/* How a buffer will be used. Here every buffer is ordinary memory, whatever these say.
 * __extension__, because ISO C keeps the values of an enum within int. */
__extension__ enum AHardwareBuffer_UsageFlags {
    AHARDWAREBUFFER_USAGE_CPU_READ_NEVER = 0,
    AHARDWAREBUFFER_USAGE_CPU_READ_RARELY = 0x2,
    AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN = 0x3,
    AHARDWAREBUFFER_USAGE_CPU_READ_MASK = 0xf,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_NEVER = 0,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_RARELY = 0x20,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN = 0x30,
    AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK = 0xf0,
    AHARDWAREBUFFER_USAGE_GPU_SAMPLED_IMAGE = 1 << 8,
    AHARDWAREBUFFER_USAGE_GPU_FRAMEBUFFER = 1 << 9,
    AHARDWAREBUFFER_USAGE_GPU_COLOR_OUTPUT = 1 << 9,
    AHARDWAREBUFFER_USAGE_COMPOSER_OVERLAY = 1 << 11,
    AHARDWAREBUFFER_USAGE_PROTECTED_CONTENT = 1 << 14,
    AHARDWAREBUFFER_USAGE_VIDEO_ENCODE = 1 << 16,
    AHARDWAREBUFFER_USAGE_SENSOR_DIRECT_DATA = 1 << 23,
    AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER = 1 << 24,
    AHARDWAREBUFFER_USAGE_GPU_CUBE_MAP = 1 << 25,
    AHARDWAREBUFFER_USAGE_GPU_MIPMAP_COMPLETE = 1 << 26,
    AHARDWAREBUFFER_USAGE_FRONT_BUFFER = 1ULL << 32,
    AHARDWAREBUFFER_USAGE_VENDOR_0 = 1ULL << 28,
    AHARDWAREBUFFER_USAGE_VENDOR_1 = 1ULL << 29,
    AHARDWAREBUFFER_USAGE_VENDOR_2 = 1ULL << 30,
    AHARDWAREBUFFER_USAGE_VENDOR_3 = 1ULL << 31,
    AHARDWAREBUFFER_USAGE_VENDOR_4 = 1ULL << 48,
    AHARDWAREBUFFER_USAGE_VENDOR_5 = 1ULL << 49,
    AHARDWAREBUFFER_USAGE_VENDOR_6 = 1ULL << 50,
    AHARDWAREBUFFER_USAGE_VENDOR_7 = 1ULL << 51,
    AHARDWAREBUFFER_USAGE_VENDOR_8 = 1ULL << 52,
    AHARDWAREBUFFER_USAGE_VENDOR_9 = 1ULL << 53,
    AHARDWAREBUFFER_USAGE_VENDOR_10 = 1ULL << 54,
    AHARDWAREBUFFER_USAGE_VENDOR_11 = 1ULL << 55,
    AHARDWAREBUFFER_USAGE_VENDOR_12 = 1ULL << 56,
    AHARDWAREBUFFER_USAGE_VENDOR_13 = 1ULL << 57,
    AHARDWAREBUFFER_USAGE_VENDOR_14 = 1ULL << 58,
    AHARDWAREBUFFER_USAGE_VENDOR_15 = 1ULL << 59,
    AHARDWAREBUFFER_USAGE_VENDOR_16 = 1ULL << 60,
    AHARDWAREBUFFER_USAGE_VENDOR_17 = 1ULL << 61,
    AHARDWAREBUFFER_USAGE_VENDOR_18 = 1ULL << 62,
    AHARDWAREBUFFER_USAGE_VENDOR_19 = 1ULL << 63
};

typedef struct AHardwareBuffer_Desc {
    uint32_t width;  /* for a BLOB, its size in bytes */
    uint32_t height; /* for a BLOB, 1 */
    uint32_t layers; /* likewise */
    uint32_t format; /* an AHardwareBuffer_Format */
    uint64_t usage;  /* AHardwareBuffer_UsageFlags */
    uint32_t stride; /* filled in by AHardwareBuffer_describe */
    uint32_t rfu0;   /* both must be 0 */
    uint64_t rfu1;
} AHardwareBuffer_Desc;

typedef struct AHardwareBuffer_Plane {
    void* data;
    uint32_t pixelStride; /* both in bytes */
    uint32_t rowStride;
} AHardwareBuffer_Plane;

typedef struct AHardwareBuffer_Planes {
    uint32_t planeCount;
    AHardwareBuffer_Plane planes[4];
} AHardwareBuffer_Planes;

typedef struct AHardwareBuffer AHardwareBuffer;

/* Returns 1 if such a buffer can be allocated, and otherwise 0. */
int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc* desc);

/* The new buffer holds zeros, and has one reference. */
int AHardwareBuffer_allocate(const AHardwareBuffer_Desc* desc, AHardwareBuffer** outBuffer);

/* These two add and drop a reference. The buffer ends with its last. */
void AHardwareBuffer_acquire(AHardwareBuffer* buffer);
void AHardwareBuffer_release(AHardwareBuffer* buffer);

void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* outDesc);

/* Gives a number that is the same in every process that has the buffer. */
int AHardwareBuffer_getId(const AHardwareBuffer* buffer, uint64_t* outId);

/* Gives the address of the first byte. usage takes only CPU flags, and rect may be NULL. A fence
 * that is not negative is waited for, and then closed. */
int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t fence, const ARect* rect,
                         void** outVirtualAddress);

/* These two do the same, and also give the layout: one row of one-byte pixels. */
int AHardwareBuffer_lockPlanes(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                               const ARect* rect, AHardwareBuffer_Planes* outPlanes);
int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                                   const ARect* rect, void** outVirtualAddress,
                                   int32_t* outBytesPerPixel, int32_t* outBytesPerStride);

/* Nothing is left to wait for, so *fence becomes -1. fence may be NULL. */
int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* fence);

/* These two share a buffer over an AF_UNIX socket. The receiver gets a reference of its own. */
int AHardwareBuffer_sendHandleToUnixSocket(const AHardwareBuffer* buffer, int socketFd);
int AHardwareBuffer_recvHandleFromUnixSocket(int socketFd, AHardwareBuffer** outBuffer);

#ifdef __cplusplus
}
#endif

#endif
