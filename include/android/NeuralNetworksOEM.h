#ifndef ANDROID_NEURAL_NETWORKS_OEM_H
#define ANDROID_NEURAL_NETWORKS_OEM_H

#include "NeuralNetworksTypes.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    ANEURALNETWORKS_OEM_SCALAR = 10000,
    ANEURALNETWORKS_TENSOR_OEM_BYTE = 10001,
    ANEURALNETWORKS_OEM_OPERATION = 10000,
};

#ifdef __cplusplus
}
#endif

#endif
