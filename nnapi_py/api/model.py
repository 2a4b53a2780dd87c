"""A finished model, and the compiled model that computes it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from nnapi_py.api.devices import find_devices
from nnapi_py.api.errors import reports_out_of_memory
from nnapi_py.api.runner import Runner, describe_inputs, find_names
from nnapi_py.builder.value import converted
from nnapi_py.formats import loading, model_file
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import NnapiError, bad_data, one_of


@dataclass(frozen=True)
class Port:
    """An input or an output of a model. A quantised element q means (q - zero_point) * scale."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None  # None is an unknown size, or an unknown rank.
    scale: float  # 0 unless it is quantised.
    zero_point: int
    signature_name: str | None = None  # Its name in the file's signature. It answers to both.


class Model:
    """A model that can no longer change. `load` and `Builder.finish` make one."""

    def __init__(self, _file: model_file.ModelFile) -> None:
        self._file = _file

    @property
    def inputs(self) -> tuple[Port, ...]:
        return _public(self._file.inputs)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return _public(self._file.outputs)

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names of the file's entry points, of which `load` chooses one."""
        return tuple(self._file.signatures)

    @property
    def recorded_inputs(self) -> tuple[Array | None, ...] | None:
        """Those of the first execution, if this is a capture that has them."""
        return self._file.recorded_inputs

    @property
    def recorded_outputs(self) -> tuple[Array | None, ...] | None:
        """Those of the first execution, if this is a capture that has them."""
        return self._file.recorded_outputs

    @reports_out_of_memory
    def compile(self, devices: str | Iterable[str] | None = None) -> CompiledModel:
        """Prepare the model for the default devices, or for the named ones and no others."""
        return CompiledModel(Runner(self._file, find_devices(devices)))

    def __repr__(self) -> str:
        return f"<Model {_signature(self._file)}>"


class CompiledModel:
    """A model that is ready to run. `Model.compile` makes one; threads may share it."""

    def __init__(self, _runner: Runner, _siblings: dict[str, Runner] | None = None) -> None:
        self._runner = _runner
        # For the last call by name: its count by position and its names, and those in their order.
        self._orders: dict[tuple[object, ...], list[str]] = {}
        self._siblings = _siblings or {_runner.file.signature or "": _runner}

    @reports_out_of_memory
    def signature(self, name: str) -> CompiledModel:
        """Another entry point of the same file, which shares this one's weights and state."""
        runner, choices = self._runner, self._runner.file.signatures
        if name not in choices:
            allowed = (
                f"it must be {one_of(map(repr, choices))}" if choices else "the model has none"
            )
            raise bad_data(f"there is no signature {name!r}; {allowed}")
        if name not in self._siblings:
            self._siblings[name] = Runner(choices[name](), runner.devices, runner)
        return CompiledModel(self._siblings[name], self._siblings)

    def reset(self) -> None:
        """Give every variable and recurrent layer its first state again, for all signatures."""
        self._runner.state.reset()

    def __call__(
        self, /, *inputs: npt.ArrayLike | None, **named: npt.ArrayLike | None
    ) -> tuple[Array, ...]:
        """Compute the outputs, as new arrays. Inputs come by position or by name."""
        given = inputs
        if named and (order := self._orders.get((len(inputs), *named))):
            given, named = (*inputs, *map(named.__getitem__, order)), {}
        try:
            if not named and (results := self._runner.repeat(given)) is not None:
                return results
        except MemoryError:
            pass  # The usual way reports it.
        return self._convert_and_run(given, named)

    @reports_out_of_memory
    def _convert_and_run(
        self, inputs: Sequence[npt.ArrayLike | None], named: dict[str, npt.ArrayLike | None]
    ) -> tuple[Array, ...]:
        ports = self._runner.file.inputs
        form = (len(inputs), *named)
        order = list(filter(None, find_names(ports, named)[len(inputs) :])) if named else []
        given = [*inputs, *map(named.pop, order)]
        if named or len(given) != len(ports):
            got = f"{next(iter(named))!r} is unknown or repeated" if named else f"got {len(given)}"
            raise bad_data(f"the model takes {describe_inputs(ports)}; {got}")
        if order:
            self._orders = {form: order}
        return self._runner.run(list(map(_as_array, ports, given)))

    def __repr__(self) -> str:
        return f"<CompiledModel {_signature(self._runner.file)}>"


@reports_out_of_memory
def load(path: str | os.PathLike[str], signature: str | None = None) -> Model:
    """Read a .tflite file, a .circle file or a capture. `signature` chooses an entry point.

    Where the model departs from the file, a UserWarning says how.
    """
    file = loading.load(path, signature)
    for note in file.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", stacklevel=3)  # Past the decorator.
    return Model(file)


def _as_array(port: model_file.Port, given: npt.ArrayLike | None) -> Array | None:
    """Python's numbers have no dtype, so they take the port's. Arrays keep theirs."""
    if given is None:
        return None
    try:
        if type(given) in (bool, int, float, list, tuple):
            return converted(given, port.dtype)
        return np.asarray(given)
    except (NnapiError, ValueError) as error:
        raise bad_data(f"input {port.name!r}: {error}") from None


def _public(ports: Sequence[model_file.Port]) -> tuple[Port, ...]:
    return tuple(
        Port(p.name, p.dtype, p.dims, p.type.scale, p.type.zero_point, p.signature_name)
        for p in ports
    )


def _signature(file: model_file.ModelFile) -> str:
    sides = (file.inputs, file.outputs)
    return " -> ".join(f"({', '.join(f'{p.name!r}: {p}' for p in side)})" for side in sides)
