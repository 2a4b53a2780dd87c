/* NNAPI_PY_FEATURE_LEVEL, for the functions that must answer without starting Python. */
#ifndef NN_FEATURE_LEVEL_H
#define NN_FEATURE_LEVEL_H

#include <stdint.h>

struct nn_feature_level {
    int64_t code;        /* a FeatureLevelCode */
    int api_level;       /* of the first Android that has it */
    const char* release; /* that Android's number */
};

/* A bad value is reported once, and counts as the default. */
const struct nn_feature_level* nn_feature_level(void);

/* The library of an older level makes that the highest, whatever the setting. It is from 1 to 8. */
void nn_limit_feature_level(int level);
int nn_highest_feature_level(void);

#endif
