"""The further types on which NNAPI's own operations work, under LiteRT's rules."""

from dataclasses import replace

import nnapi_py.operations.families  # noqa: F401  Defines those operations.
from nnapi_py.ir.enums import Op
from nnapi_py.operations.definition import DEFINITIONS
from nnapi_py.operations.signature import (
    ALL_NUMBERS,
    ALL_QUANTIZED,
    ALL_REALS,
    ALL_TENSORS,
    BOOLS,
    COMPLEX,
    QUANT16,
)

_WIDE_TYPES = {
    """BATCH_TO_SPACE_ND CONCATENATION DEPTH_TO_SPACE EMBEDDING_LOOKUP EXPAND_DIMS GATHER MIRROR_PAD
    PACK PAD RESHAPE REVERSE SELECT SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SQUEEZE
    STRIDED_SLICE TILE TRANSPOSE""": ALL_TENSORS,
    """ABS ADD EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MEAN MINIMUM NEG NOT_EQUAL POW
    REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM SUB TOPK_V2""": ALL_NUMBERS,
    "MUL": ALL_NUMBERS | COMPLEX,
    "ARGMAX ARGMIN": ALL_NUMBERS | BOOLS,
    """DIV ELU EXP FLOOR HARD_SWISH LOG LOGISTIC LOG_SOFTMAX PRELU RELU RELU1 RELU6 RSQRT SIN
    SOFTMAX SQRT TANH""": ALL_REALS,
    """AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D GROUPED_CONV_2D MAX_POOL_2D RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV_2D""": QUANT16,
    "DEQUANTIZE": ALL_QUANTIZED,
}

for _names, _types in _WIDE_TYPES.items():
    for _definition in (DEFINITIONS[Op[name]] for name in _names.split()):
        _definition.signatures = [
            replace(each, wide_types=_types) if each.is_nnapi else each
            for each in _definition.signatures
        ]
