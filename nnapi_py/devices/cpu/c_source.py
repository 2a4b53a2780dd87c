"""An image as C source, for a program that has no Python to load it.

The records become constant initialisers, which suit any size of pointer and can stay in flash.
The program compiles them with kernels/plan.c and the kernels' files, for the instruction set that
the image was compiled for, and calls `run_plan`, which kernels/runner.h describes.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.image import Image, Record, split_reference
from nnapi_py_native.cpu import ffi


def definitions(image: Image, plan: str, constants: str) -> str:
    """Defines the macro `plan` as the address of a `struct plan`.

    `constants` is an array that holds `image.constant_bytes()`. The source needs runner.h, FOR_ISA
    and the headers in parameters/.
    """
    offsets, _ = image.constant_offsets()

    def pointer(reference: int) -> str:
        number, offset = split_reference(reference)
        if isinstance(part := image.parts[number], str):
            return f"FOR_ISA({part})"
        if isinstance(part, np.ndarray):
            return f"(const void*)({constants} + {offsets[number] + offset})"
        return f"{plan.lower()}_{number}"

    lines = [f"kernel_function FOR_ISA({name});" for name in image.kernels]
    for number, record in image.records.items():
        rows = "".join(f"    {row},\n" for row in _rows(record, pointer))
        lines.append(f"static const {record.ctype} {plan.lower()}_{number}[] = {{\n{rows}}};")
    return "\n".join([*lines, f"#define {plan} {plan.lower()}_{image.entry}\n"])


def _rows(record: Record, pointer: Callable[[int], str]) -> list[str]:
    structs = ffi.from_buffer(f"{record.ctype}[]", record.data)
    return [_initializer(each, pointer) or "{0}" for each in structs]


def _initializer(value: Any, pointer: Callable[[int], str]) -> str:
    """Empty for a value that is all zeros."""
    if isinstance(value, float):
        return _float(value)
    if isinstance(value, int):
        return "" if not value else f"{value:d}{'u' * (value >= 2**63)}"
    ctype = ffi.typeof(value)
    if ctype.kind in ("pointer", "function"):
        return pointer(int(ffi.cast("uintptr_t", value))) if value else ""
    if ctype.kind == "array":
        members = {f"[{index}]": each for index, each in enumerate(value)}
    else:
        members = {f".{name}": getattr(value, name) for name, _ in ctype.fields}
    texts = {name: _initializer(member, pointer) for name, member in members.items()}
    listed = ", ".join(f"{name} = {text}" for name, text in texts.items() if text)
    return listed and f"{{{listed}}}"


def _float(value: float) -> str:
    sign = "-" * (math.copysign(1, value) < 0)
    if math.isfinite(value):
        return value.hex() if value or sign else ""
    return sign + ("__builtin_inff()" if math.isinf(value) else '__builtin_nanf("")')
