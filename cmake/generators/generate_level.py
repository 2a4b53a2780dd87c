"""Writes the functions and the export list of an older level's library: see older_level.h."""

import sys
from pathlib import Path

from abi import ADDITIONS, FUNCTIONS, PROPERTY_EXPORTS, Function, version_script

_WITHOUT_RUNTIME = {"int": " ANEURALNETWORKS_OP_FAILED", "void": "", "const char*": ' ""'}


def forwarder(function: Function) -> str:
    name = function.name
    arguments = ", ".join(parameter.name for parameter in function.parameters)
    return f"""
{function.prototype} {{
    static _Atomic nn_function found;
    __typeof__(&{name}) whole = (__typeof__(&{name}))nn_whole_function(__func__, &found);
    if (!whole) return{_WITHOUT_RUNTIME.get(function.returns, " 0")};
    {"" if function.returns == "void" else "return "}whole({arguments});
}}
"""


if __name__ == "__main__":
    level, stem = int(sys.argv[1]), Path(sys.argv[2])
    functions = [each for each in FUNCTIONS if each.level and each.level <= level] + ADDITIONS
    headers = ("<android/NeuralNetworksExtensions.h>", "<nnapi_py.h>", '"older_level.h"')
    includes = "".join(f"#include {header}\n" for header in headers)
    stem.with_suffix(".c").write_text(includes + "".join(map(forwarder, functions)))
    stem.with_suffix(".map").write_text(version_script(functions, PROPERTY_EXPORTS))
