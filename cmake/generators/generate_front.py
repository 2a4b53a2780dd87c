"""Writes the front library's forwarding functions, tables and export list into a directory."""

import sys
from pathlib import Path

from abi import ADDITIONS, FUNCTIONS, PROPERTY_EXPORTS, TABLE, Function, version_script

# The functions that block until an event happens.
_WAITING = {
    "ANeuralNetworksEvent_wait",
    "ANeuralNetworksEvent_free",
    "ANeuralNetworksExecution_free",
}

# The functions that serving.h may answer without Python, and what tries to.
_SERVED = {
    "ANeuralNetworksExecution_compute": "nn_serve",
    "ANeuralNetworksExecution_burstCompute": "nn_serve_in_burst",
}

# The functions that a support library's table leaves out, up to feature level 7.
_NOT_IN_SUPPORT_LIBRARY = {
    "ANeuralNetworksCompilation_addExtensionAttribute",
    "ANeuralNetworksCompilation_create",
    "ANeuralNetworksExecution_addExtensionAttribute",
    "ANeuralNetworksExecution_startCompute",
    "ANeuralNetworksModel_addOperationEx",
}

# The first is in support_library.c. The libraries of older levels call the second.
_OTHER_EXPORTS = ["ANeuralNetworks_getSLDriverImpl", "nn_limit_feature_level", *PROPERTY_EXPORTS]


def forwarder(function: Function) -> str:
    arguments = ", ".join(f"({p.python_type}){p.name}" for p in function.parameters)
    is_void = function.returns == "void"
    traits = {"NN_FREES": is_void, "NN_WAITS": function.name in _WAITING}
    flags = " | ".join(trait for trait, applies in traits.items() if applies) or "0"
    refused = {"int": " call.refusal", "void": ""}.get(function.returns, " 0")
    forward = f"table->{function.name}({arguments})"
    if serve := _SERVED.get(function.name):
        forward = f"{serve}(table, {arguments}) ? ANEURALNETWORKS_NO_ERROR : {forward}"
    return f"""
{function.prototype} {{
    struct nn_call call;
    const struct nn_table* table = nn_call_begin(&call, __func__, {flags});
    if (!table) return{refused};
    {"" if is_void else f"{function.returns} result = "}{forward};
    nn_call_end(&call);
    return{"" if is_void else " result"};
}}
"""


def function_levels() -> str:
    levels = {each.name: each.level for each in FUNCTIONS if each.level}
    return f'"""Generated: the first feature level of each function."""\n\nLEVELS = {levels}\n'


def support_library_functions() -> str:
    """A macro that lists them in the table's order, which is that of their names."""
    names = sorted({function.name for function in FUNCTIONS} - _NOT_IN_SUPPORT_LIBRARY)
    return f"#define NN_SUPPORT_LIBRARY_FUNCTIONS(X) {' '.join(f'X({name})' for name in names)}\n"


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    forwarders = "".join(map(forwarder, FUNCTIONS))
    includes = "".join(f'#include "{name}.h"\n' for name in ("call", "serving", "table"))
    (directory / "forward.c").write_text(includes + forwarders)
    (directory / "table.h").write_text(TABLE)
    (directory / "support_library_functions.h").write_text(support_library_functions())
    (directory / "exports.map").write_text(version_script(FUNCTIONS + ADDITIONS, _OTHER_EXPORTS))
    (directory / "function_levels.py").write_text(function_levels())
