// A program as it would be written for the NDK: its weights are an asset, its input is in shared
// memory, its output is an AHardwareBuffer, and it reports through Android's log.
//
//     cc ndk_style.c $(nnapi-py config --cflags --libs) -o ndk_style
//     NNAPI_PY_ASSETS=assets ./ndk_style
#include <android/api-level.h>
#include <android/asset_manager_jni.h>
#include <android/hardware_buffer.h>
#include <android/log.h>
#include <android/sharedmem.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/system_properties.h>
#include <unistd.h>

#include "builder.h"

#define TAG "ndk_style"
#define REQUIRE(condition) ((condition) ? (void)0 : __android_log_assert(#condition, TAG, NULL))

enum { LENGTH = 4, BYTES = LENGTH * sizeof(float) };

static ANeuralNetworksMemory* share(const float* values) {
    const int fd = ASharedMemory_create("input", BYTES);
    REQUIRE(fd >= 0);
    void* mapping = mmap(NULL, BYTES, PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(mapping != MAP_FAILED);
    memcpy(mapping, values, BYTES);
    munmap(mapping, BYTES);

    ANeuralNetworksMemory* memory;
    CHECK(ANeuralNetworksMemory_createFromFd(BYTES, PROT_READ, fd, 0, &memory));
    close(fd);
    return memory;
}

// output = input * weights
static ANeuralNetworksModel* build_model(AAsset* asset) {
    char text[256] = "";
    float weights[LENGTH];
    REQUIRE(AAsset_read(asset, text, sizeof text - 1) > 0);
    REQUIRE(sscanf(text, "%f %f %f %f", weights, weights + 1, weights + 2, weights + 3) == LENGTH);

    Builder builder = {0};
    const int32_t type = ANEURALNETWORKS_TENSOR_FLOAT32;
    CHECK(ANeuralNetworksModel_create(&builder.model));
    const uint32_t input = add_operand(&builder, type, LIST(LENGTH));
    const uint32_t factors = add_constant(&builder, type, LIST(LENGTH), weights, BYTES);
    const uint32_t none = add_integer(&builder, ANEURALNETWORKS_FUSED_NONE);
    const uint32_t output = add_operation(&builder, ANEURALNETWORKS_MUL, LIST(input, factors, none),
                                          type, LIST(LENGTH));
    finish_model(&builder, LIST(input), LIST(output));
    return builder.model;
}

static void compute(ANeuralNetworksModel* model, AHardwareBuffer* buffer) {
    ANeuralNetworksCompilation* compilation;
    CHECK(ANeuralNetworksCompilation_create(model, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation));

    ANeuralNetworksMemory *input = share((float[]){1, 2, 3, 4}), *output;
    CHECK(ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, &output));

    ANeuralNetworksExecution* execution;
    CHECK(ANeuralNetworksExecution_create(compilation, &execution));
    if (__builtin_available(android __NNAPI_FL5_MIN_ANDROID_API__, *)) {
        __android_log_write(ANDROID_LOG_DEBUG, TAG, "executions are reusable");
        CHECK(ANeuralNetworksExecution_setReusable(execution, true));
    }
    CHECK(ANeuralNetworksExecution_setInputFromMemory(execution, 0, NULL, input, 0, BYTES));
    CHECK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, output, 0, BYTES));
    CHECK(ANeuralNetworksExecution_compute(execution));

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksMemory_free(output);
    ANeuralNetworksMemory_free(input);
    ANeuralNetworksCompilation_free(compilation);
}

// What an app's JNI function would call.
static int run(AAssetManager* assets) {
    char release[PROP_VALUE_MAX];
    __system_property_get("ro.build.version.release", release);
    __android_log_print(ANDROID_LOG_INFO, TAG, "Android %s, API level %d", release,
                        android_get_device_api_level());

    AAsset* asset = AAssetManager_open(assets, "weights.txt", AASSET_MODE_STREAMING);
    if (!asset) return EXIT_FAILURE;
    ANeuralNetworksModel* model = build_model(asset);
    AAsset_close(asset);

    const AHardwareBuffer_Desc blob = {
        .width = BYTES,
        .height = 1,
        .layers = 1,
        .format = AHARDWAREBUFFER_FORMAT_BLOB,
        .usage = AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN | AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN,
    };
    AHardwareBuffer* buffer;
    REQUIRE(AHardwareBuffer_allocate(&blob, &buffer) == 0);
    compute(model, buffer);

    void* bytes;
    REQUIRE(AHardwareBuffer_lock(buffer, AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN, -1, NULL, &bytes) ==
            0);
    const float* result = bytes;
    __android_log_print(ANDROID_LOG_INFO, TAG, "result: %g %g %g %g", result[0], result[1],
                        result[2], result[3]);
    AHardwareBuffer_unlock(buffer, NULL);

    AHardwareBuffer_release(buffer);
    ANeuralNetworksModel_free(model);
    return EXIT_SUCCESS;
}

int main(void) {
    // An app passes its JNIEnv and Java's AssetManager. Here neither is needed.
    return run(AAssetManager_fromJava(NULL, NULL));
}
