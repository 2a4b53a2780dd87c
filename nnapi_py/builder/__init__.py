"""Build a graph from values rather than indices: for files, the Python API and the passes."""

from nnapi_py.builder.builder import Builder
from nnapi_py.builder.value import Out, Value, constant, tensor_type

__all__ = ["Builder", "Out", "Value", "constant", "tensor_type"]
