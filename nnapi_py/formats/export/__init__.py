"""Export a model as a C program that uses NNAPI alone.

The generated part is data: `tables` writes the operands and the operations, and the fixed sources
in `program/` make the calls and handle the files.
"""

from nnapi_py.formats.export.directory import export_c

__all__ = ["export_c"]
