"""A .tflite or .circle file as plain data."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from nnapi_py.ir.dtypes import Array, Dims, Shape


class Unsupported(Exception):
    """Why an operator cannot be imported."""


class Blocked(Exception):
    """An operator cannot be tried, because another one is in the way."""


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


class FileBlocks(NamedTuple):
    """Each run of `size` elements along the last axis has a scale of its own."""

    scales: int  # The tensor that holds them.
    zero_points: int  # -1 if they are all 0.
    size: int


class FileTensor(NamedTuple):
    name: str
    dtype: str  # The schema's name in lower case, which is NumPy's where NumPy has the type.
    shape: Shape  # With a default, mostly 1, for each size that may change.
    dims: Dims  # With None for those.
    has_rank: bool  # Without it, the shape () may mean that the converter did not know.
    buffer: int
    content: Array | None  # The bytes of a constant.
    scales: Array  # Empty unless the tensor is quantised.
    zero_points: Array
    quantized_axis: int
    blocks: FileBlocks | None
    variable: bool
    sparsity: Sparsity | None
    oddity: str  # A feature of its storage that the importer lacks, if it has one.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class FileOperator(NamedTuple):
    name: str
    custom: bool
    version: int
    inputs: Shape  # -1 for one that is omitted.
    outputs: Shape
    intermediates: Shape
    options: Mapping[str, Any]  # By the names that the bindings give them.
    changed_options: frozenset[str]  # Those that differ from their defaults.
    has_newer_options: bool  # Ones that the bindings lack, so cannot be read.
    custom_options: Array | None


class Subgraph(NamedTuple):
    tensors: list[FileTensor]
    operators: list[FileOperator]
    inputs: Shape
    outputs: Shape


class FileSignature(NamedTuple):
    """A named entry point, with names of its own for the tensors that go in and out."""

    subgraph: int
    names: Mapping[int, str]


class File(NamedTuple):
    format: str
    size: int
    subgraphs: list[Subgraph]
    signatures: Mapping[str, FileSignature]
