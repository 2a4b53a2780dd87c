"""Run by the build: writes the C source of the module nnapi_py_native.cpu.

The arguments are the file to write, and the headers to declare, each after those that it needs.
"""

import sys
from pathlib import Path

from cffi import FFI

if __name__ == "__main__":
    ffi, declarations = FFI(), "".join(Path(header).read_text() for header in sys.argv[2:])
    ffi.cdef(declarations)
    includes = "#include <stdbool.h>\n#include <stdint.h>\n"
    ffi.set_source("nnapi_py_native.cpu", includes + declarations)
    ffi.emit_c_code(sys.argv[1])
