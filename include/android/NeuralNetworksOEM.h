/* The deprecated codes that vendors used before extensions. A model may contain them, but no
 * device here can compile it. */
#ifndef ANDROID_NEURAL_NETWORKS_OEM_H
#define ANDROID_NEURAL_NETWORKS_OEM_H

#include "NeuralNetworksTypes.h"

enum {
    ANEURALNETWORKS_OEM_SCALAR = 10000,
    ANEURALNETWORKS_TENSOR_OEM_BYTE = 10001,
};

enum { ANEURALNETWORKS_OEM_OPERATION = 10000 };

#endif
