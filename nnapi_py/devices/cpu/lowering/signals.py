"""The Fourier transform, and the audio features that are built on it."""

import math
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import any_type, layouts
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.wide.signals import cosine_basis
from nnapi_py_native.cpu import lib

REAL_FOURIER = Kernel("real_fourier", "struct fourier", exact=True)
COMPLEX_FOURIER = Kernel("complex_fourier", "struct fourier", exact=True)
CEPSTRUM = Kernel("cepstrum", "struct cepstrum", exact=True)

_FLOAT32 = frozenset({Type.TENSOR_FLOAT32})
_COMPLEX = np.dtype(np.complex64)
_DOUBLE_BYTES = 8


def _tables(program: Program, length: int) -> dict[str, Any]:
    """A `struct fourier_tables`."""

    def make() -> dict[str, View]:
        reversal, angles = np.zeros(1, np.int32), [np.zeros(2)]
        while (count := len(reversal)) < length:
            reversal = np.concatenate([2 * reversal, 2 * reversal + 1])
            angles.append(np.arange(2 * count) * -math.pi / (2 * count))
        turns = np.concatenate([*angles, [-math.pi]])
        tables = {"bit_reversal": reversal, "cosines": np.cos(turns), "sines": np.sin(turns)}
        return {name: program.constant(table) for name, table in tables.items()}

    views = program.packed([], ("fourier", length), make)
    return {"length": length, **{name: program.pointer(view) for name, view in views.items()}}


def _transform(
    program: Program, kernel: Kernel, rows: View, length: int, result: View, **fields: Any
) -> None:
    """Both views are [matrix, row, element]. A row is cut or padded with zeros to the length."""
    points = length // 2 if kernel is REAL_FOURIER else length
    fields |= {
        "tables": _tables(program, points),
        "rows": rows.shape[1],
        "input": rows.strides,
        "output": result.strides,
        "samples": min(rows.shape[2], length),
        "bins": result.shape[2],
    }
    tasks = rows.shape[0] * rows.shape[1]
    work = Work(tasks, tasks * points * (10 + 2 * math.log2(points)), 2 * points * _DOUBLE_BYTES)
    program.emit(kernel, fields, work, input=rows, output=result)


def _lengths_limitation(node: Node) -> str | None:
    if node.params[1] < 2 or any(length & (length - 1) for length in node.params):
        return "its lengths must be powers of two, the last at least 2"
    return None


@lowers(Op.RFFT2D, _FLOAT32, unless=_lengths_limitation)
def real_transform(values: Values, unit: Unit) -> View:
    program, (height, width) = values.program, unit.params
    view = any_type.strided(program, values[unit.args["input"]])
    matrices, bins = math.prod(view.shape[:-2]), unit.output.shape[-1]
    view = layouts.reshaped(program, view, (matrices, *view.shape[-2:]))
    view = view.sliced(1, 0, min(view.shape[1], height))
    by_rows = program.plain((matrices, view.shape[1], bins), _COMPLEX)
    _transform(program, REAL_FOURIER, view, width, by_rows)
    if height == 1:
        return by_rows
    result = program.plain((matrices, height, bins), _COMPLEX)
    columns = (0, 2, 1)
    _transform(
        program, COMPLEX_FOURIER, by_rows.transposed(columns), height, result.transposed(columns)
    )
    return result


@lowers(Op.AUDIO_SPECTROGRAM, _FLOAT32)
def spectrogram(values: Values, unit: Unit) -> View:
    program, size, (channels, frames, bins) = (
        values.program,
        unit.args["window_size"],
        unit.output.shape,
    )
    view = any_type.strided(program, values[unit.args["input"]])
    sample, channel = view.strides
    strides = (channel, sample * unit.args["stride"], sample)
    rows = view._replace(shape=(channels, frames, size), strides=strides)
    periodic_hann: Array = np.hanning(size + 1)[:-1]
    result = program.plain(unit.output.shape, FLOAT)
    spectrum = lib.SPECTRUM_POWER if unit.args["squared"] else lib.SPECTRUM_MAGNITUDE
    fields = {"window": program.pointer(periodic_hann), "spectrum": spectrum}
    _transform(program, REAL_FOURIER, rows, 2 * (bins - 1), result, **fields)
    return result


@lowers(Op.MFCC, _FLOAT32)
def cepstrum(values: Values, unit: Unit) -> View:
    program, args = values.program, unit.args
    powers, rate = (layouts.as_dense(program, values[args[n]]) for n in ("input", "sample_rate"))
    bins, bands, coefficients = powers.shape[2], args["bands"], args["coefficients"]
    names = ("bands", "coefficients", "lowest_frequency", "highest_frequency")
    fields = {name: args[name] for name in names}
    fields |= {"bins": bins, "basis": program.pointer(cosine_basis(bands, coefficients))}
    result, rows = program.plain(unit.output.shape, FLOAT), powers.size // bins
    scratch = (bins + bands + 2 + coefficients) * _DOUBLE_BYTES
    work = Work(rows, rows * (10 * bins + bands * (40 + coefficients)), scratch)
    failure = unit.failure("sample_rate", "is {}; it must be greater than 0")
    program.emit(CEPSTRUM, fields, work, failure, input=powers, second=rate, output=result)
    return result
