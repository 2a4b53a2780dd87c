/* The types and constants of Android's Neural Networks API, at feature level 8. */
#ifndef ANDROID_NEURAL_NETWORKS_TYPES_H
#define ANDROID_NEURAL_NETWORKS_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api-level.h"
#include "hardware_buffer.h"

/* The type of an operand. Tensors are dense and row-major. A quantised integer q stands for (q -
 * zeroPoint) * scale. */
typedef enum {
    ANEURALNETWORKS_FLOAT32 = 0,
    ANEURALNETWORKS_INT32 = 1,
    ANEURALNETWORKS_UINT32 = 2,
    ANEURALNETWORKS_TENSOR_FLOAT32 = 3,
    ANEURALNETWORKS_TENSOR_INT32 = 4,        /* also the bias of quantised operations */
    ANEURALNETWORKS_TENSOR_QUANT8_ASYMM = 5, /* uint8_t; zeroPoint 0 to 255 */
    ANEURALNETWORKS_BOOL = 6,                /* one byte; any value but 0 is true */
    ANEURALNETWORKS_TENSOR_QUANT16_SYMM = 7, /* int16_t; zeroPoint 0 */
    ANEURALNETWORKS_TENSOR_FLOAT16 = 8,      /* IEEE 754 binary16 */
    ANEURALNETWORKS_TENSOR_BOOL8 = 9,        /* one byte each, like BOOL */
    ANEURALNETWORKS_FLOAT16 = 10,
    ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL = 11, /* int8_t; a scale for each channel */
    ANEURALNETWORKS_TENSOR_QUANT16_ASYMM = 12,           /* uint16_t; zeroPoint 0 to 65535 */
    ANEURALNETWORKS_TENSOR_QUANT8_SYMM = 13,             /* int8_t; zeroPoint 0 */
    ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED = 14,     /* int8_t; zeroPoint -128 to 127 */
    ANEURALNETWORKS_MODEL = 15,                          /* another model, for IF and WHILE */
} OperandCode;

/* The type of an operation. nnapi-py's docs/operations.md lists each one's inputs, outputs and
 * types. */
typedef enum {
    /* Since feature level 1. */
    ANEURALNETWORKS_ADD = 0,
    ANEURALNETWORKS_AVERAGE_POOL_2D = 1,
    ANEURALNETWORKS_CONCATENATION = 2,
    ANEURALNETWORKS_CONV_2D = 3,
    ANEURALNETWORKS_DEPTHWISE_CONV_2D = 4,
    ANEURALNETWORKS_DEPTH_TO_SPACE = 5,
    ANEURALNETWORKS_DEQUANTIZE = 6,
    ANEURALNETWORKS_EMBEDDING_LOOKUP = 7,
    ANEURALNETWORKS_FLOOR = 8,
    ANEURALNETWORKS_FULLY_CONNECTED = 9,
    ANEURALNETWORKS_HASHTABLE_LOOKUP = 10,
    ANEURALNETWORKS_L2_NORMALIZATION = 11,
    ANEURALNETWORKS_L2_POOL_2D = 12,
    ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION = 13,
    ANEURALNETWORKS_LOGISTIC = 14,
    ANEURALNETWORKS_LSH_PROJECTION = 15,
    ANEURALNETWORKS_LSTM = 16,
    ANEURALNETWORKS_MAX_POOL_2D = 17,
    ANEURALNETWORKS_MUL = 18,
    ANEURALNETWORKS_RELU = 19,
    ANEURALNETWORKS_RELU1 = 20,
    ANEURALNETWORKS_RELU6 = 21,
    ANEURALNETWORKS_RESHAPE = 22,
    ANEURALNETWORKS_RESIZE_BILINEAR = 23,
    ANEURALNETWORKS_RNN = 24,
    ANEURALNETWORKS_SOFTMAX = 25,
    ANEURALNETWORKS_SPACE_TO_DEPTH = 26,
    ANEURALNETWORKS_SVDF = 27,
    ANEURALNETWORKS_TANH = 28,

    /* Since feature level 2. */
    ANEURALNETWORKS_BATCH_TO_SPACE_ND = 29,
    ANEURALNETWORKS_DIV = 30,
    ANEURALNETWORKS_MEAN = 31,
    ANEURALNETWORKS_PAD = 32,
    ANEURALNETWORKS_SPACE_TO_BATCH_ND = 33,
    ANEURALNETWORKS_SQUEEZE = 34,
    ANEURALNETWORKS_STRIDED_SLICE = 35,
    ANEURALNETWORKS_SUB = 36,
    ANEURALNETWORKS_TRANSPOSE = 37,

    /* Since feature level 3. */
    ANEURALNETWORKS_ABS = 38,
    ANEURALNETWORKS_ARGMAX = 39,
    ANEURALNETWORKS_ARGMIN = 40,
    ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM = 41,
    ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM = 42,
    ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN = 43,
    ANEURALNETWORKS_BOX_WITH_NMS_LIMIT = 44,
    ANEURALNETWORKS_CAST = 45,
    ANEURALNETWORKS_CHANNEL_SHUFFLE = 46,
    ANEURALNETWORKS_DETECTION_POSTPROCESSING = 47,
    ANEURALNETWORKS_EQUAL = 48,
    ANEURALNETWORKS_EXP = 49,
    ANEURALNETWORKS_EXPAND_DIMS = 50,
    ANEURALNETWORKS_GATHER = 51,
    ANEURALNETWORKS_GENERATE_PROPOSALS = 52,
    ANEURALNETWORKS_GREATER = 53,
    ANEURALNETWORKS_GREATER_EQUAL = 54,
    ANEURALNETWORKS_GROUPED_CONV_2D = 55,
    ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT = 56,
    ANEURALNETWORKS_INSTANCE_NORMALIZATION = 57,
    ANEURALNETWORKS_LESS = 58,
    ANEURALNETWORKS_LESS_EQUAL = 59,
    ANEURALNETWORKS_LOG = 60,
    ANEURALNETWORKS_LOGICAL_AND = 61,
    ANEURALNETWORKS_LOGICAL_NOT = 62,
    ANEURALNETWORKS_LOGICAL_OR = 63,
    ANEURALNETWORKS_LOG_SOFTMAX = 64,
    ANEURALNETWORKS_MAXIMUM = 65,
    ANEURALNETWORKS_MINIMUM = 66,
    ANEURALNETWORKS_NEG = 67,
    ANEURALNETWORKS_NOT_EQUAL = 68,
    ANEURALNETWORKS_PAD_V2 = 69,
    ANEURALNETWORKS_POW = 70,
    ANEURALNETWORKS_PRELU = 71,
    ANEURALNETWORKS_QUANTIZE = 72,
    ANEURALNETWORKS_QUANTIZED_16BIT_LSTM = 73,
    ANEURALNETWORKS_RANDOM_MULTINOMIAL = 74,
    ANEURALNETWORKS_REDUCE_ALL = 75,
    ANEURALNETWORKS_REDUCE_ANY = 76,
    ANEURALNETWORKS_REDUCE_MAX = 77,
    ANEURALNETWORKS_REDUCE_MIN = 78,
    ANEURALNETWORKS_REDUCE_PROD = 79,
    ANEURALNETWORKS_REDUCE_SUM = 80,
    ANEURALNETWORKS_ROI_ALIGN = 81,
    ANEURALNETWORKS_ROI_POOLING = 82,
    ANEURALNETWORKS_RSQRT = 83,
    ANEURALNETWORKS_SELECT = 84,
    ANEURALNETWORKS_SIN = 85,
    ANEURALNETWORKS_SLICE = 86,
    ANEURALNETWORKS_SPLIT = 87,
    ANEURALNETWORKS_SQRT = 88,
    ANEURALNETWORKS_TILE = 89,
    ANEURALNETWORKS_TOPK_V2 = 90,
    ANEURALNETWORKS_TRANSPOSE_CONV_2D = 91,
    ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM = 92,
    ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN = 93,
    ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR = 94,

    /* Since feature level 4. */
    ANEURALNETWORKS_QUANTIZED_LSTM = 95,
    ANEURALNETWORKS_IF = 96,
    ANEURALNETWORKS_WHILE = 97,
    ANEURALNETWORKS_ELU = 98,
    ANEURALNETWORKS_HARD_SWISH = 99,
    ANEURALNETWORKS_FILL = 100,
    ANEURALNETWORKS_RANK = 101,

    /* Since feature level 6. */
    ANEURALNETWORKS_BATCH_MATMUL = 102,
    ANEURALNETWORKS_PACK = 103,

    /* Since feature level 7. */
    ANEURALNETWORKS_MIRROR_PAD = 104,
    ANEURALNETWORKS_REVERSE = 105,
} OperationCode;

/* The activation that an operation applies to its result. */
typedef enum {
    ANEURALNETWORKS_FUSED_NONE = 0,
    ANEURALNETWORKS_FUSED_RELU = 1,  /* at least 0 */
    ANEURALNETWORKS_FUSED_RELU1 = 2, /* -1 to 1 */
    ANEURALNETWORKS_FUSED_RELU6 = 3, /* 0 to 6 */
} FuseCode;

/* Padding that follows from the sizes of the input and the filter. */
typedef enum {
    ANEURALNETWORKS_PADDING_SAME = 1,  /* the output has ceil(input / stride) positions */
    ANEURALNETWORKS_PADDING_VALID = 2, /* none */
} PaddingCode;

/* What a compilation should favour. */
typedef enum {
    ANEURALNETWORKS_PREFER_LOW_POWER = 0,
    ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER = 1, /* the default */
    ANEURALNETWORKS_PREFER_SUSTAINED_SPEED = 2,
} PreferenceCode;

/* The kind of hardware behind a device. */
typedef enum {
    ANEURALNETWORKS_DEVICE_UNKNOWN = 0,
    ANEURALNETWORKS_DEVICE_OTHER = 1,
    ANEURALNETWORKS_DEVICE_CPU = 2,
    ANEURALNETWORKS_DEVICE_GPU = 3,
    ANEURALNETWORKS_DEVICE_ACCELERATOR = 4,
} DeviceTypeCode;

/* A version of this API. Levels 1 to 5 equal Android's API levels; the codes always rise. */
typedef enum {
    ANEURALNETWORKS_FEATURE_LEVEL_1 = 27,
    ANEURALNETWORKS_FEATURE_LEVEL_2 = 28,
    ANEURALNETWORKS_FEATURE_LEVEL_3 = 29,
    ANEURALNETWORKS_FEATURE_LEVEL_4 = 30,
    ANEURALNETWORKS_FEATURE_LEVEL_5 = 31,
    ANEURALNETWORKS_FEATURE_LEVEL_6 = 1000006,
    ANEURALNETWORKS_FEATURE_LEVEL_7 = 1000007,
    ANEURALNETWORKS_FEATURE_LEVEL_8 = 1000008,
} FeatureLevelCode;

/* What the functions return. A transient failure may go away if the call is tried again later. */
typedef enum {
    ANEURALNETWORKS_NO_ERROR = 0,
    ANEURALNETWORKS_OUT_OF_MEMORY = 1,
    ANEURALNETWORKS_INCOMPLETE = 2,               /* unused */
    ANEURALNETWORKS_UNEXPECTED_NULL = 3,          /* a required pointer is NULL */
    ANEURALNETWORKS_BAD_DATA = 4,                 /* an argument or the model is invalid */
    ANEURALNETWORKS_OP_FAILED = 5,                /* the work itself failed */
    ANEURALNETWORKS_BAD_STATE = 6,                /* the call came at the wrong time */
    ANEURALNETWORKS_UNMAPPABLE = 7,               /* a descriptor could not be mapped */
    ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE = 8, /* an output buffer is too small */
    ANEURALNETWORKS_UNAVAILABLE_DEVICE = 9,
    ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT = 10,
    ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT = 11,
    ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT = 12,
    ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT = 13,
    ANEURALNETWORKS_DEAD_OBJECT = 14, /* the device or the runtime is gone */
} ResultCode;

/* The part of an execution that a measured time covers. */
typedef enum {
    ANEURALNETWORKS_DURATION_ON_HARDWARE = 0,        /* computing alone */
    ANEURALNETWORKS_DURATION_IN_DRIVER = 1,          /* with the device's overhead */
    ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE = 2, /* the same two, counted from the moment */
    ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER = 3,   /* when all dependencies had signalled */
} DurationCode;

/* How a compilation's executions rank among those of the same program. */
typedef enum {
    ANEURALNETWORKS_PRIORITY_LOW = 90,
    ANEURALNETWORKS_PRIORITY_MEDIUM = 100,
    ANEURALNETWORKS_PRIORITY_HIGH = 110,
    ANEURALNETWORKS_PRIORITY_DEFAULT = 100,
} PriorityCode;

/* ANeuralNetworksModel_setOperandValue copies up to this many bytes, and borrows more. */
enum { ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES = 128 };

/* The length of the token of ANeuralNetworksCompilation_setCaching. */
enum { ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN = 32 };

/* An OperationCode, or the code of an extension's operation. */
typedef int32_t ANeuralNetworksOperationType;

/* A graph of operands and operations. */
typedef struct ANeuralNetworksModel ANeuralNetworksModel;

/* A model prepared for some devices. Once finished, any number of threads may share it. */
typedef struct ANeuralNetworksCompilation ANeuralNetworksCompilation;

/* A run of a compilation on given buffers. One thread at a time may use it. */
typedef struct ANeuralNetworksExecution ANeuralNetworksExecution;

/* A series of executions of one compilation, in quick succession. */
typedef struct ANeuralNetworksBurst ANeuralNetworksBurst;

/* Something that will happen: the end of an execution, or the signal of a descriptor. */
typedef struct ANeuralNetworksEvent ANeuralNetworksEvent;

/* Something that runs operations. The runtime owns it, so it is never freed. */
typedef struct ANeuralNetworksDevice ANeuralNetworksDevice;

/* Bytes for constants, inputs or outputs, from a descriptor or allocated by the runtime. */
typedef struct ANeuralNetworksMemory ANeuralNetworksMemory;

/* The uses that a memory will have, from which the runtime chooses where to allocate it. */
typedef struct ANeuralNetworksMemoryDesc ANeuralNetworksMemoryDesc;

/* The scales of a TENSOR_QUANT8_SYMM_PER_CHANNEL operand. */
typedef struct ANeuralNetworksSymmPerChannelQuantParams {
    uint32_t channelDim; /* the axis along which the scale varies */
    uint32_t scaleCount; /* the size of that axis */
    const float* scales; /* each above 0 */
} ANeuralNetworksSymmPerChannelQuantParams;

/* The type, shape and quantisation of an operand. */
typedef struct ANeuralNetworksOperandType {
    int32_t type;               /* an OperandCode */
    uint32_t dimensionCount;    /* 0 for a scalar, and for a tensor of unknown rank */
    const uint32_t* dimensions; /* 0 for a size that is unknown; NULL if there are none */
    float scale;                /* 0 where the type has none */
    int32_t zeroPoint;          /* likewise */
} ANeuralNetworksOperandType;

#endif
