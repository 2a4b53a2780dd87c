"""A .tflite or .circle file as plain data. In a shape, -1 is an unknown size."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from nnapi_py.ir.dtypes import Array, Shape

UNKNOWN = -1


class Unsupported(Exception):
    """Why an operator cannot be expressed in NNAPI."""


class Blocked(Exception):
    """An operator is sound, but something in its subgraphs is in the way."""


class Damaged(Exception):
    """How the file contradicts itself. This ends the import."""


class SparseLevel(NamedTuple):
    """One axis in the order of storage: dense, or compressed as the rows of a CSR matrix are."""

    dense_size: int
    segments: Array | None
    indices: Array | None


class Sparsity(NamedTuple):
    traversal_order: Shape
    block_map: Shape
    levels: list[SparseLevel]


class FileTensor(NamedTuple):
    name: str
    dtype: str  # The schema's name in lower case, which is NumPy's where NumPy has the type.
    shape: Shape
    signature: Shape  # The shape, with the sizes that may change unknown.
    content: Array | None  # The bytes of a constant.
    scales: Array  # Empty unless the tensor is quantised.
    zero_points: Array
    quantized_axis: int
    variable: bool
    sparsity: Sparsity | None
    oddity: str  # A feature of its storage that the importer lacks, if it has one.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class FileOperator(NamedTuple):
    name: str
    custom: bool
    inputs: Shape  # -1 for one that is omitted.
    outputs: Shape
    intermediates: Shape
    options: Mapping[str, Any]  # By the names that the bindings give them.
    custom_options: Array | None


class Subgraph(NamedTuple):
    tensors: list[FileTensor]
    operators: list[FileOperator]
    inputs: Shape
    outputs: Shape


class File(NamedTuple):
    format: str
    size: int
    subgraphs: list[Subgraph]
