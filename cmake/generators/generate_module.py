"""Writes the source of nnapi_py_native.capi: an `extern "Python"` twin of each API function."""

import sys

from abi import BRIDGE, FUNCTIONS, TABLE, TYPES
from cffi import FFI

# The twins are static C functions, which cannot have the names that the header declares.
_PREFIX = "py_"


def module() -> FFI:
    twins = "".join(f"{f.returns} {_PREFIX}{f.name}({f.python_parameters});\n" for f in FUNCTIONS)
    static_twins = "".join(f"static {line}\n" for line in twins.splitlines())
    table = ", ".join(_PREFIX + function.name for function in FUNCTIONS)
    ffi = FFI()
    ffi.cdef(f"""
        {TYPES}
        {BRIDGE}
        extern "Python" {{ {twins} }}
        static const uint32_t NN_CHECKSUM;
        const struct nn_table* nn_table(void);
    """)
    source = f"""{TABLE}
#include "bridge.h"
{static_twins}
static const struct nn_table* nn_table(void) {{
    static const struct nn_table table = {{{table}}};
    return &table;
}}
"""
    ffi.set_source("nnapi_py_native.capi", source)
    return ffi


if __name__ == "__main__":
    module().emit_c_code(sys.argv[1])
