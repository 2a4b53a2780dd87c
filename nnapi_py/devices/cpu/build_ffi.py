"""Run by the build: writes the C source of the module nnapi_py_native.cpu."""

import sys
from pathlib import Path

from cffi import FFI

if __name__ == "__main__":
    ffi = FFI()
    for header in ("steps.h", "plan.h"):
        ffi.cdef((Path(__file__).parent / "kernels" / header).read_text())
    ffi.set_source("nnapi_py_native.cpu", '#include "kernels/kernel.h"')
    ffi.emit_c_code(sys.argv[1])
