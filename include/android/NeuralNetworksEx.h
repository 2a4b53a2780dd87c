/* The operations that onert, the runtime of Samsung's ONE, adds to NNAPI. Android has none of them.
 *
 * Each comment lists the inputs. Those in brackets may be left off. Where an input is one number,
 * it may be a scalar or a tensor with one element. */
#ifndef ANDROID_NEURAL_NETWORKS_EX_H
#define ANDROID_NEURAL_NETWORKS_EX_H

#include "NeuralNetworks.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    ANEURALNETWORKS_SQUARED_DIFFERENCE_EX = 50006, /* input, other */
    /* output_shape, filter, input, padding, stride_width, stride_height */
    ANEURALNETWORKS_TRANSPOSE_CONV_EX = 50010,
    ANEURALNETWORKS_PACK_EX = 50013,       /* values..., count, axis */
    ANEURALNETWORKS_UNPACK_EX = 50014,     /* input, num_splits, axis */
    ANEURALNETWORKS_ONE_HOT_EX = 50023,    /* indices, depth, on, off, [axis] */
    ANEURALNETWORKS_SHAPE_EX = 50026,      /* input */
    ANEURALNETWORKS_ROUND_EX = 50027,      /* input */
    ANEURALNETWORKS_REVERSE_EX = 50028,    /* input, axes */
    ANEURALNETWORKS_FILL_EX = 50029,       /* shape, value */
    ANEURALNETWORKS_SELECT_V2_EX = 50030,  /* condition, input, other */
    ANEURALNETWORKS_ZEROS_LIKE_EX = 50031, /* input */
    ANEURALNETWORKS_COS_EX = 50032,        /* input */
    ANEURALNETWORKS_RANGE_EX = 50033,      /* start, limit, step */
    /* input, gamma, beta, mean, variance, training, format, epsilon. The format is the four bytes
     * "NHWC" or "NCHW", in a TENSOR_QUANT8_ASYMM. */
    ANEURALNETWORKS_FUSED_BATCH_NORM_V3_EX = 50034,
    ANEURALNETWORKS_BATCH_MATMUL_EX = 50035, /* input, other, transpose_input, transpose_other */
    ANEURALNETWORKS_MATRIX_BAND_PART_EX = 50036, /* input, below, above */
    /* values..., equation. The equation is text such as "ik,kj->ij", in a TENSOR_QUANT8_ASYMM. */
    ANEURALNETWORKS_EINSUM_EX = 50037,
    ANEURALNETWORKS_BROADCAST_TO_EX = 50038,             /* input, shape */
    ANEURALNETWORKS_ADDV2_EX = 50039,                    /* input, other, activation */
    ANEURALNETWORKS_STATELESS_RANDOM_UNIFORM_EX = 50040, /* shape, seeds */
    ANEURALNETWORKS_SPLIT_V_EX = 50041,                  /* input, sizes, axis, [num_splits] */

    /* Deprecated, since NNAPI now has them. Each takes the operands of its namesake without _EX. */
    ANEURALNETWORKS_CAST_EX = 50000,
    ANEURALNETWORKS_GATHER_EX = 50001, /* Or: input, indices, axis. */
    ANEURALNETWORKS_TOPK_V2_EX = 50002,
    ANEURALNETWORKS_REDUCE_MAX_EX = 50003,
    ANEURALNETWORKS_SPLIT_EX = 50004,
    ANEURALNETWORKS_RSQRT_EX = 50005,
    ANEURALNETWORKS_NEG_EX = 50007,
    ANEURALNETWORKS_EXP_EX = 50008,
    ANEURALNETWORKS_REDUCE_SUM_EX = 50009,
    ANEURALNETWORKS_EQUAL_EX = 50011,
    ANEURALNETWORKS_ABS_EX = 50012,
    ANEURALNETWORKS_ARGMAX_EX = 50015,
    ANEURALNETWORKS_SQRT_EX = 50016,
    ANEURALNETWORKS_NOT_EQUAL_EX = 50017,
    ANEURALNETWORKS_LOGICAL_NOT_EX = 50018,
    ANEURALNETWORKS_LOGICAL_AND_EX = 50019,
    ANEURALNETWORKS_LOGICAL_OR_EX = 50020,
    ANEURALNETWORKS_REDUCE_MIN_EX = 50021,
    ANEURALNETWORKS_PRELU_EX = 50022,
    ANEURALNETWORKS_GREATER_EQUAL_EX = 50024,
    ANEURALNETWORKS_LESS_EX = 50025,
} OperationCodeEx;

typedef int32_t ANeuralNetworksOperationTypeEx; /* An OperationCodeEx. */

/* As ANeuralNetworksModel_addOperation, for the codes above. Both kinds are numbered together, in
 * the order in which they are added. */
int ANeuralNetworksModel_addOperationEx(ANeuralNetworksModel* model,
                                        ANeuralNetworksOperationTypeEx type, uint32_t inputCount,
                                        const uint32_t* inputs, uint32_t outputCount,
                                        const uint32_t* outputs);

#ifdef __cplusplus
}
#endif

#endif
