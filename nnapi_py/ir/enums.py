"""The constants of the C headers, without their prefixes, and the types and operations beyond."""

from enum import IntEnum, auto

_FIRST_WIDE_CODE, _FIRST_ONERT_CODE = 20000, 50000


class _Widened(IntEnum):
    @property
    def is_nnapi(self) -> bool:
        return self < _FIRST_WIDE_CODE


class Type(_Widened):
    """The type of an operand."""

    FLOAT32 = 0
    INT32 = 1
    UINT32 = 2
    TENSOR_FLOAT32 = 3
    TENSOR_INT32 = 4
    TENSOR_QUANT8_ASYMM = 5
    BOOL = 6
    TENSOR_QUANT16_SYMM = 7
    TENSOR_FLOAT16 = 8
    TENSOR_BOOL8 = 9
    FLOAT16 = 10
    TENSOR_QUANT8_SYMM_PER_CHANNEL = 11
    TENSOR_QUANT16_ASYMM = 12
    TENSOR_QUANT8_SYMM = 13
    TENSOR_QUANT8_ASYMM_SIGNED = 14
    MODEL = 15
    # Deprecated and absent from the headers, but Android still accepts them.
    OEM_SCALAR = 10000
    TENSOR_OEM_BYTE = 10001
    # Beyond NNAPI. No C caller can use these numbers, and no file stores them.
    TENSOR_INT16 = _FIRST_WIDE_CODE
    TENSOR_UINT16 = auto()
    TENSOR_UINT32 = auto()
    TENSOR_INT64 = auto()
    TENSOR_UINT64 = auto()
    TENSOR_FLOAT64 = auto()
    TENSOR_COMPLEX64 = auto()
    TENSOR_COMPLEX128 = auto()
    TENSOR_QUANT4_SYMM = auto()
    # With a scale and a zero point for each block, which may be a whole channel.
    TENSOR_BLOCKS_INT8 = auto()
    TENSOR_BLOCKS_UINT8 = auto()
    TENSOR_BLOCKS_INT16 = auto()


class Op(_Widened):
    """The type of an operation."""

    ADD = 0
    AVERAGE_POOL_2D = 1
    CONCATENATION = 2
    CONV_2D = 3
    DEPTHWISE_CONV_2D = 4
    DEPTH_TO_SPACE = 5
    DEQUANTIZE = 6
    EMBEDDING_LOOKUP = 7
    FLOOR = 8
    FULLY_CONNECTED = 9
    HASHTABLE_LOOKUP = 10
    L2_NORMALIZATION = 11
    L2_POOL_2D = 12
    LOCAL_RESPONSE_NORMALIZATION = 13
    LOGISTIC = 14
    LSH_PROJECTION = 15
    LSTM = 16
    MAX_POOL_2D = 17
    MUL = 18
    RELU = 19
    RELU1 = 20
    RELU6 = 21
    RESHAPE = 22
    RESIZE_BILINEAR = 23
    RNN = 24
    SOFTMAX = 25
    SPACE_TO_DEPTH = 26
    SVDF = 27
    TANH = 28
    BATCH_TO_SPACE_ND = 29
    DIV = 30
    MEAN = 31
    PAD = 32
    SPACE_TO_BATCH_ND = 33
    SQUEEZE = 34
    STRIDED_SLICE = 35
    SUB = 36
    TRANSPOSE = 37
    ABS = 38
    ARGMAX = 39
    ARGMIN = 40
    AXIS_ALIGNED_BBOX_TRANSFORM = 41
    BIDIRECTIONAL_SEQUENCE_LSTM = 42
    BIDIRECTIONAL_SEQUENCE_RNN = 43
    BOX_WITH_NMS_LIMIT = 44
    CAST = 45
    CHANNEL_SHUFFLE = 46
    DETECTION_POSTPROCESSING = 47
    EQUAL = 48
    EXP = 49
    EXPAND_DIMS = 50
    GATHER = 51
    GENERATE_PROPOSALS = 52
    GREATER = 53
    GREATER_EQUAL = 54
    GROUPED_CONV_2D = 55
    HEATMAP_MAX_KEYPOINT = 56
    INSTANCE_NORMALIZATION = 57
    LESS = 58
    LESS_EQUAL = 59
    LOG = 60
    LOGICAL_AND = 61
    LOGICAL_NOT = 62
    LOGICAL_OR = 63
    LOG_SOFTMAX = 64
    MAXIMUM = 65
    MINIMUM = 66
    NEG = 67
    NOT_EQUAL = 68
    PAD_V2 = 69
    POW = 70
    PRELU = 71
    QUANTIZE = 72
    QUANTIZED_16BIT_LSTM = 73
    RANDOM_MULTINOMIAL = 74
    REDUCE_ALL = 75
    REDUCE_ANY = 76
    REDUCE_MAX = 77
    REDUCE_MIN = 78
    REDUCE_PROD = 79
    REDUCE_SUM = 80
    ROI_ALIGN = 81
    ROI_POOLING = 82
    RSQRT = 83
    SELECT = 84
    SIN = 85
    SLICE = 86
    SPLIT = 87
    SQRT = 88
    TILE = 89
    TOPK_V2 = 90
    TRANSPOSE_CONV_2D = 91
    UNIDIRECTIONAL_SEQUENCE_LSTM = 92
    UNIDIRECTIONAL_SEQUENCE_RNN = 93
    RESIZE_NEAREST_NEIGHBOR = 94
    QUANTIZED_LSTM = 95
    IF = 96
    WHILE = 97
    ELU = 98
    HARD_SWISH = 99
    FILL = 100
    RANK = 101
    BATCH_MATMUL = 102
    PACK = 103
    MIRROR_PAD = 104
    REVERSE = 105
    # Deprecated and absent from the headers, but Android still accepts it.
    OEM_OPERATION = 10000
    # Beyond NNAPI. No C caller can use these numbers, and no file stores them.
    ATAN2 = _FIRST_WIDE_CODE
    ATTENTION = auto()
    AUDIO_SPECTROGRAM = auto()
    BATCH_GATHER = auto()
    BITCAST = auto()
    BITWISE_AND = auto()
    BITWISE_XOR = auto()
    BROADCAST_ARGS = auto()
    BROADCAST_TO = auto()
    BUCKETIZE = auto()
    CEIL = auto()
    CLAMP = auto()
    COMPLEX_ABS = auto()
    CONVERT = auto()
    CONV_3D = auto()
    CONV_3D_TRANSPOSE = auto()
    COS = auto()
    CUMSUM = auto()
    DILATE = auto()
    DYNAMIC_UPDATE_SLICE = auto()
    EINSUM = auto()
    FAKE_QUANT = auto()
    FLOOR_DIV = auto()
    FLOOR_MOD = auto()
    FUSED_BATCH_NORM = auto()
    GATHER_ND = auto()
    GATHER_SLICES = auto()
    GELU = auto()
    IMAG = auto()
    LAYER_NORM = auto()
    LEFT_SHIFT = auto()
    MATRIX_BAND_PART = auto()
    MAX_POOL_WITH_ARGMAX = auto()
    MAX_UNPOOL = auto()
    MFCC = auto()
    NON_MAX_SUPPRESSION = auto()
    ONE_HOT = auto()
    QUANTIZED_SEQUENCE_LSTM = auto()
    RANDOM_BITS = auto()
    RANDOM_CLASSES = auto()
    RANDOM_NUMBERS = auto()
    RANGE = auto()
    REAL = auto()
    REDUCE_WINDOW = auto()
    REVERSE_SEQUENCE = auto()
    RFFT2D = auto()
    RIGHT_SHIFT = auto()
    RMS_NORM = auto()
    ROUND = auto()
    ROUND_TO_BFLOAT16 = auto()
    SCATTER_ND = auto()
    SCATTER_SLICES = auto()
    SEGMENT_REDUCE = auto()
    SELECT_V2 = auto()
    SHAPE = auto()
    SIGN = auto()
    SPARSE_TO_DENSE = auto()
    SPLIT_V = auto()
    SQUARED_DIFFERENCE = auto()
    STATELESS_RANDOM_UNIFORM = auto()
    TO_SCALAR = auto()
    TRUNCATE_DIV = auto()
    UNIQUE = auto()
    UNPACK = auto()
    WHERE = auto()
    # Those of NeuralNetworksEx.h, which only `addOperationEx` takes.
    CAST_EX = 50000
    GATHER_EX = 50001
    TOPK_V2_EX = 50002
    REDUCE_MAX_EX = 50003
    SPLIT_EX = 50004
    RSQRT_EX = 50005
    SQUARED_DIFFERENCE_EX = 50006
    NEG_EX = 50007
    EXP_EX = 50008
    REDUCE_SUM_EX = 50009
    TRANSPOSE_CONV_EX = 50010
    EQUAL_EX = 50011
    ABS_EX = 50012
    PACK_EX = 50013
    UNPACK_EX = 50014
    ARGMAX_EX = 50015
    SQRT_EX = 50016
    NOT_EQUAL_EX = 50017
    LOGICAL_NOT_EX = 50018
    LOGICAL_AND_EX = 50019
    LOGICAL_OR_EX = 50020
    REDUCE_MIN_EX = 50021
    PRELU_EX = 50022
    ONE_HOT_EX = 50023
    GREATER_EQUAL_EX = 50024
    LESS_EX = 50025
    SHAPE_EX = 50026
    ROUND_EX = 50027
    REVERSE_EX = 50028
    FILL_EX = 50029
    SELECT_V2_EX = 50030
    ZEROS_LIKE_EX = 50031
    COS_EX = 50032
    RANGE_EX = 50033
    FUSED_BATCH_NORM_V3_EX = 50034
    BATCH_MATMUL_EX = 50035
    MATRIX_BAND_PART_EX = 50036
    EINSUM_EX = 50037
    BROADCAST_TO_EX = 50038
    ADDV2_EX = 50039
    STATELESS_RANDOM_UNIFORM_EX = 50040
    SPLIT_V_EX = 50041

    @property
    def is_onert(self) -> bool:
        return self >= _FIRST_ONERT_CODE


class Fuse(IntEnum):
    """An activation applied to the result of an operation."""

    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3


class Padding(IntEnum):
    """Padding that follows from the sizes of the input and the filter."""

    SAME = 1
    VALID = 2


class Preference(IntEnum):
    """What a compilation should favour."""

    LOW_POWER = 0
    FAST_SINGLE_ANSWER = 1
    SUSTAINED_SPEED = 2


class Priority(IntEnum):
    """How a compilation ranks among those of one program."""

    LOW = 90
    MEDIUM = 100
    HIGH = 110
    DEFAULT = 100


class DeviceType(IntEnum):
    """The kind of hardware behind a device."""

    UNKNOWN = 0
    OTHER = 1
    CPU = 2
    GPU = 3
    ACCELERATOR = 4


class FeatureLevel(IntEnum):
    """A version of the NNAPI specification."""

    L1 = 27
    L2 = 28
    L3 = 29
    L4 = 30
    L5 = 31
    L6 = 1000006
    L7 = 1000007
    L8 = 1000008

    @property
    def number(self) -> int:
        """The level as people count it: 1 to 8."""
        return int(self.name[1:])

    @property
    def android(self) -> str:
        """The first Android release that always has this level."""
        return {1: "8.1", 2: "9", 3: "10", 4: "11", 5: "12"}.get(self.number, "13")


class Duration(IntEnum):
    """Which part of an execution a measured time covers."""

    ON_HARDWARE = 0
    IN_DRIVER = 1
    FENCED_ON_HARDWARE = 2
    FENCED_IN_DRIVER = 3


class Result(IntEnum):
    """What a C function returns."""

    NO_ERROR = 0
    OUT_OF_MEMORY = 1
    INCOMPLETE = 2
    UNEXPECTED_NULL = 3
    BAD_DATA = 4
    OP_FAILED = 5
    BAD_STATE = 6
    UNMAPPABLE = 7
    OUTPUT_INSUFFICIENT_SIZE = 8
    UNAVAILABLE_DEVICE = 9
    MISSED_DEADLINE_TRANSIENT = 10
    MISSED_DEADLINE_PERSISTENT = 11
    RESOURCE_EXHAUSTED_TRANSIENT = 12
    RESOURCE_EXHAUSTED_PERSISTENT = 13
    DEAD_OBJECT = 14
