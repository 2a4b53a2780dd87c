"""Writes nnapi_py_native/declarations.py: the headers' contents, for nnapi_py.native."""

import sys
from pathlib import Path

from abi import ADDITIONS, CONSTANTS, FUNCTIONS, STRUCTS, Function, Parameter

_TYPES: dict[str, str] = {
    "void": "None",
    "char*": "ctypes.c_char_p",
    "uint8_t*": "ctypes.c_void_p",  # The cache token, for which `bytes` should do.
    "uintptr_t": "ctypes.c_void_p",
    "size_t": "ctypes.c_size_t",
    "ANeuralNetworksOperationType": "ctypes.c_int32",
    "ANeuralNetworksOperationTypeEx": "ctypes.c_int32",
    **{name: name for name in STRUCTS},
}


def ctype(c_type: str) -> str:
    plain = c_type.replace("const", "").replace(" ", "")
    if plain in _TYPES:
        return _TYPES[plain]
    if plain.endswith("*"):
        return f"ctypes.POINTER({ctype(plain[:-1])})"
    return f"ctypes.c_{plain.removesuffix('_t')}"


def struct(name: str, fields: tuple[Parameter, ...]) -> str:
    lines = "".join(f'        ("{field.name}", {ctype(field.type)}),\n' for field in fields)
    return f"\n\nclass {name}(ctypes.Structure):\n    _fields_ = [\n{lines}    ]\n"


def prototype(function: Function) -> str:
    parameters = ", ".join(ctype(parameter.python_type) for parameter in function.parameters)
    return f'    "{function.name}": ({ctype(function.returns)}, [{parameters}]),\n'


def module() -> str:
    return "".join(
        [
            '"""Generated from the C headers."""\n\nimport ctypes\n\n',
            f"__all__ = {[*CONSTANTS, *STRUCTS]}\n\n",
            *(f"{name} = {value}\n" for name, value in CONSTANTS.items()),
            *(struct(name, fields) for name, fields in STRUCTS.items()),
            "\n\nPROTOTYPES = {\n",
            *map(prototype, FUNCTIONS + ADDITIONS),
            "}\n",
        ]
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(module())
