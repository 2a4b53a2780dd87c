#include "feature_level.h"

#include <android/NeuralNetworksTypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "stderr.h"

static const struct nn_feature_level LEVELS[] = {
    {ANEURALNETWORKS_FEATURE_LEVEL_1, 27, "8.1.0"}, {ANEURALNETWORKS_FEATURE_LEVEL_2, 28, "9"},
    {ANEURALNETWORKS_FEATURE_LEVEL_3, 29, "10"},    {ANEURALNETWORKS_FEATURE_LEVEL_4, 30, "11"},
    {ANEURALNETWORKS_FEATURE_LEVEL_5, 31, "12"},    {ANEURALNETWORKS_FEATURE_LEVEL_6, 33, "13"},
    {ANEURALNETWORKS_FEATURE_LEVEL_7, 33, "13"},    {ANEURALNETWORKS_FEATURE_LEVEL_8, 33, "13"},
};
enum { LEVEL_COUNT = sizeof LEVELS / sizeof *LEVELS };

static atomic_int highest = LEVEL_COUNT;

void nn_limit_feature_level(int level) {
    if (level >= 1 && level < highest) highest = level;
}

int nn_highest_feature_level(void) {
    return highest;
}

const struct nn_feature_level* nn_feature_level(void) {
    const struct nn_feature_level* newest = &LEVELS[highest - 1];
    const char* text = getenv("NNAPI_PY_FEATURE_LEVEL");
    if (!text || !*text) return newest;

    char* rest;
    const long number = strtol(text, &rest, 10);
    const bool is_number = rest[strspn(rest, " \t\r\n")] == '\0';
    for (int i = 0; is_number && i < LEVEL_COUNT; i++) {
        if (number == i + 1 || number == LEVELS[i].code) return i < highest ? &LEVELS[i] : newest;
    }
    static atomic_bool reported;
    if (!atomic_exchange(&reported, true)) {
        nn_log_error(
            "NNAPI_PY_FEATURE_LEVEL is '%s'; it must be a level from 1 to %d, or its code, such as "
            "30",
            text, LEVEL_COUNT);
    }
    return newest;
}
