/* NNAPI as a "support library": one table of all its functions, which a client such as TensorFlow
 * Lite gets from ANeuralNetworks_getSLDriverImpl. The client declares the table's type itself. */
#include <android/NeuralNetworksExtensions.h>
#include <pthread.h>

#include "errors.h"
#include "feature_level.h"
#include "support_library_functions.h"

typedef void (*any_function)(void);

/* A device's cost as a multiple of the CPU's. No device is rated, so all count as the CPU. */
struct performance {
    float time, power;
};
static const struct performance LIKE_THE_CPU = {1, 1};
enum { PERFORMANCE_KINDS = 4 };

struct operand_performance {
    int32_t type;
    struct performance performance;
};

static int refuse(const char* function, int code, const char* cause) {
    struct nn_refusal refusal;
    nn_refuse(&refusal, "%s", cause);
    refusal.code = code;
    nn_report(function, &refusal);
    return code;
}

static int check_query(const char* function, const ANeuralNetworksDevice* device,
                       bool has_pointers) {
    if (!has_pointers) {
        return refuse(function, ANEURALNETWORKS_UNEXPECTED_NULL, "a required pointer is NULL");
    }
    int32_t type;
    return ANeuralNetworksDevice_getType(device, &type);
}

/* The functions that only a support library has. Android's names have SL_ in front. */

static int ANeuralNetworksCompilation_setCachingFromFds(ANeuralNetworksCompilation* compilation,
                                                        const int* model_files,
                                                        uint32_t model_count, const int* data_files,
                                                        uint32_t data_count, const uint8_t* token) {
    if (!compilation || !token || (model_count && !model_files) || (data_count && !data_files)) {
        return refuse(__func__, ANEURALNETWORKS_UNEXPECTED_NULL, "a required pointer is NULL");
    }
    return ANEURALNETWORKS_NO_ERROR; /* Caching is a hint, and no device asks for such files. */
}

static int ANeuralNetworksDevice_getNumberOfCacheFilesNeeded(const ANeuralNetworksDevice* device,
                                                             uint32_t* model_count,
                                                             uint32_t* data_count) {
    if (model_count) *model_count = 0;
    if (data_count) *data_count = 0;
    return check_query(__func__, device, model_count && data_count);
}

static int ANeuralNetworksDevice_getPerformanceInfo(const ANeuralNetworksDevice* device,
                                                    int32_t kind, struct performance* performance) {
    if (kind < 0 || kind >= PERFORMANCE_KINDS) {
        return refuse(__func__, ANEURALNETWORKS_BAD_DATA, "the kind must be from 0 to 3");
    }
    if (performance) *performance = LIKE_THE_CPU;
    return check_query(__func__, device, performance);
}

static int ANeuralNetworksDevice_forEachOperandPerformanceInfo(
    const ANeuralNetworksDevice* device, void* context,
    void (*callback)(struct operand_performance, void*)) {
    const int result = check_query(__func__, device, callback);
    for (int32_t type = 0; !result && type < ANEURALNETWORKS_MODEL; type++) {
        callback((struct operand_performance){type, LIKE_THE_CPU}, context);
    }
    return result;
}

static int ANeuralNetworksDevice_getVendorExtensionCount(const ANeuralNetworksDevice* device,
                                                         uint32_t* count) {
    if (count) *count = 0;
    return check_query(__func__, device, count);
}

static int ANeuralNetworksDevice_getVendorExtensionName(void) {
    return refuse(__func__, ANEURALNETWORKS_BAD_DATA, "no device has an extension");
}

static int ANeuralNetworksDevice_forEachVendorExtensionOperandTypeInformation(void) {
    return refuse(__func__, ANEURALNETWORKS_BAD_DATA, "no device has an extension");
}

/* No diagnostics are gathered. Callbacks are accepted and never called, so a client never holds a
 * record to pass to a getter. The entries still cannot be NULL, which clients take for damage. */
static int64_t no_diagnostics(void) {
    return 0;
}
enum { DIAGNOSTIC_FUNCTIONS = 11 + 14 + 1 }; /* getters of two records, and registerCallbacks */

#define ENTRY(function) (any_function) function,
#define PLUS_ONE(function) +1

static struct {
    int64_t feature_level;
    any_function api[0 NN_SUPPORT_LIBRARY_FUNCTIONS(PLUS_ONE)];
    any_function additions[7];
    any_function diagnostics[DIAGNOSTIC_FUNCTIONS];
} table = {
    .api = {NN_SUPPORT_LIBRARY_FUNCTIONS(ENTRY)},
    .additions =
        {
            (any_function)ANeuralNetworksCompilation_setCachingFromFds,
            (any_function)ANeuralNetworksDevice_getNumberOfCacheFilesNeeded,
            (any_function)ANeuralNetworksDevice_getPerformanceInfo,
            (any_function)ANeuralNetworksDevice_forEachOperandPerformanceInfo,
            (any_function)ANeuralNetworksDevice_getVendorExtensionCount,
            (any_function)ANeuralNetworksDevice_getVendorExtensionName,
            (any_function)ANeuralNetworksDevice_forEachVendorExtensionOperandTypeInformation,
        },
};

static void complete_table(void) {
    /* Levels 5 to 7 share this layout, and TensorFlow Lite's loader refuses any other. */
    int64_t level = nn_feature_level()->code;
    if (level < ANEURALNETWORKS_FEATURE_LEVEL_5) level = ANEURALNETWORKS_FEATURE_LEVEL_5;
    if (level > ANEURALNETWORKS_FEATURE_LEVEL_7) level = ANEURALNETWORKS_FEATURE_LEVEL_7;
    table.feature_level = level;
    for (int i = 0; i < DIAGNOSTIC_FUNCTIONS; i++) {
        table.diagnostics[i] = (any_function)no_diagnostics;
    }
}

void* ANeuralNetworks_getSLDriverImpl(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, complete_table);
    return &table;
}
