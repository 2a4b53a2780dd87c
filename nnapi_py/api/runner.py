"""Run a model file on arrays, through the runtime's own objects. The commands share this."""

from collections.abc import Collection, Sequence

import numpy as np

from nnapi_py.api.shortcut import Shortcut
from nnapi_py.api.state import StateStore
from nnapi_py.devices.interface import MAXIMUM_LOOP_TIMEOUT, Device
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.formats.sizes import usual_shapes
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.ir.errors import bad_data, count_of, show_shape
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.validation import validate_graph
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.execution import Execution
from nnapi_py.runtime.model import Model
from nnapi_py.runtime.recent import RecentlyUsed
from nnapi_py.settings import FEATURE_LEVEL

Inputs = Sequence[Array | None]  # None omits an optional one.


def describe_inputs(ports: Sequence[Port]) -> str:
    """2 inputs ('a' float32 [1,3], 'b' int32 [1])."""

    def names(port: Port) -> str:
        other = port.signature_name not in (None, port.name)
        return f"{port.signature_name!r} or {port.name!r}" if other else repr(port.name)

    listing = ", ".join(f"{names(port)} {port}" for port in ports)
    return count_of(len(ports), "input") + (f" ({listing})" if ports else "")


def find_names(ports: Sequence[Port], given: Collection[str]) -> list[str | None]:
    """For each port, its name among those given: its tensor's or its signature's, or None."""
    found = []
    for port in ports:
        mine = [name for name in dict.fromkeys((port.name, port.signature_name)) if name in given]
        found.append(mine[0] if mine else None)
        for name in filter(None, mine):
            if sum(name in (other.name, other.signature_name) for other in ports) > 1:
                raise bad_data(
                    f"{name!r} names several of {describe_inputs(ports)}; give them by position"
                )
    return found


def check_inputs(ports: Sequence[Port], arrays: Inputs) -> None:
    if len(arrays) != len(ports):
        raise bad_data(f"the model takes {describe_inputs(ports)}, not {len(arrays)}")
    for port, array in zip(ports, arrays, strict=True):
        if array is None:
            continue
        shape = show_shape(array.shape)
        if not array.size and port.default_shape != array.shape:
            raise bad_data(f"input {port.name!r} has shape {shape}; it must have elements")
        if not port.type._replace(dims=port.dims).admits(array.shape):
            raise bad_data(f"input {port.name!r} has shape {shape}; it must be {port}")
        if array.dtype.newbyteorder("=") != port.dtype:
            given = f"{array.dtype.name} {shape}"
            raise bad_data(f"input {port.name!r} is {given}; it must be {port}")


def finished_model(file: ModelFile) -> Model:
    """The runtime's model of a file, held to NNAPI_PY_FEATURE_LEVEL."""
    graph = file.graph
    if file.format == "capture":  # Nothing has validated it yet.
        if graph.dialect is Dialect.ANDROID:
            return Model.from_graph(graph)
        validate_graph(graph)
    if not graph.is_nnapi and (level := FEATURE_LEVEL.read()) < FeatureLevel.L8:
        from nnapi_py.passes.legalize import legalize  # Slow to import, and seldom needed.

        legalize(graph, usual_shapes(file), level)
    return Model.from_validated(graph)


class Job:
    """A reusable execution, bound to buffers of its own. One thread uses it at a time."""

    def __init__(
        self, file: ModelFile, compilation: Compilation, arrays: Inputs, in_place: bool = False
    ) -> None:
        """With `in_place`, a run may overwrite the inputs that it updates, such as caches."""
        self._file = file
        self.execution = Execution(compilation)
        self.execution.set_reusable(True)
        self.bindings = bindings = self.execution.bindings
        self._inputs: list[tuple[int, Array]] = []
        for index, (array, declared) in enumerate(
            zip(arrays, compilation.input_types, strict=True)
        ):
            if array is None:
                bindings.set_input(index, None, None)
                continue
            buffer = np.array(array, declared.dtype, order="C")
            bindings.set_array(index, buffer)
            self._inputs.append((index, buffer))
        shared = self._updated_buffers() if in_place else {}
        for index in range(len(compilation.output_types)):
            if index in shared:
                bindings.set_output(index, None, shared[index])
            else:
                bindings.allocate_output(index)
        # For each output, the storage and the shape that it last had, and a view of it.
        self._outputs: dict[int, tuple[object, Array]] = {}
        self.shortcut: Shortcut | None = None

    def _updated_buffers(self) -> dict[int, Buffer]:
        """By output. A variable shares its buffer only with its own next value."""
        file, sources = self._file, self.bindings.sources
        read = [*(None for _ in file.inputs), *(each.name for each in file.state_inputs)]
        written = [*(None for _ in file.outputs), *(each.name for each in file.state_outputs)]
        return {
            after: source.storage
            for before, after in self.execution.compilation.executable.pipeline(sources).updates
            if read[before] == written[after]
            and (source := sources[before])
            and isinstance(source.storage, Buffer)
        }

    def load(self, arrays: Inputs) -> None:
        """Take other inputs, of the dtypes and shapes that the first had."""
        for index, buffer in self._inputs:
            buffer[...] = arrays[index]

    def run(self) -> tuple[Array, ...]:
        self.execution.compute()
        return tuple(self._view(index).copy() for index in range(len(self.bindings.sinks)))

    def find_shortcut(self) -> Shortcut | None:
        """Ask after a run. None if an input is omitted, or the next run may give other shapes."""
        file, run = self._file, self.execution.bare_run()
        if run is None or None in self.bindings.sources:
            return None
        inputs = [buffer for _, buffer in self._inputs]
        outputs = list(map(self._view, range(len(self.bindings.sinks))))
        given, returned = len(file.inputs), len(file.outputs)
        read = {v.name: buffer for v, buffer in zip(file.state_inputs, inputs[given:], strict=True)}
        variables = {}
        for variable, following in zip(file.state_outputs, outputs[returned:], strict=True):
            value = read[variable.name] if variable.name in read else np.empty_like(following)
            if (value.dtype, value.shape) != (following.dtype, following.shape):
                return None
            variables[variable.name] = value, following
        return Shortcut(run, inputs[:given], outputs[:returned], variables)

    def _view(self, index: int) -> Array:
        sink = self.bindings.sinks[index]
        place, seen = (sink.storage, sink.shape), self._outputs.get(index)
        if seen is None or seen[0] != place:
            source = sink.as_source()
            elements = source.host_bytes().view(source.type.dtype).reshape(source.shape)
            seen = self._outputs[index] = (place, elements)
        return seen[1]


class Runner:
    """One signature of a file, compiled. It shares the weights and the state of a `sibling`."""

    def __init__(
        self,
        file: ModelFile,
        devices: Sequence[Device] | None = None,
        sibling: "Runner | None" = None,
    ) -> None:
        self.file = file
        self.devices = devices
        self.state: StateStore = sibling.state if sibling else StateStore()
        weights = sibling.compilation.weights if sibling else None
        self.compilation: Compilation = Compilation(finished_model(file), devices, weights)
        self.compilation.finish()
        self._stateful = bool(file.state_inputs or file.state_outputs)
        self._loops = any(step.op in (Op.IF, Op.WHILE) for step in file.graph.operations)
        self._idle_jobs: RecentlyUsed[list[Job]] = RecentlyUsed()
        self._recent: list[Job] = []  # The idle jobs for the dtypes and shapes of the last call.
        self._entrusted: Shortcut | None = None  # The last of ours that kept the state.

    def run(self, arrays: Inputs) -> tuple[Array, ...]:
        """Thread-safe. A call that fails leaves the state as it was."""
        if (results := self.repeat(arrays)) is not None:
            return results
        if not self._stateful:
            return self._run(arrays)[0]
        file, state = self.file, self.state
        with state.lock:
            results, shortcut = self._run([*arrays, *state.read(file.state_inputs)])
            state.store(file.state_outputs, results[len(file.outputs) :])
            if shortcut:
                state.entrust(shortcut)
                self._entrusted = shortcut
        return results[: len(file.outputs)]

    def repeat(self, arrays: Sequence[object]) -> tuple[Array, ...] | None:
        """As `run`, if these are arrays like the last call's and it has a shortcut. Else None."""
        if self._stateful:
            state = self.state
            with state.lock:
                keeper = state.keeper
                return keeper.call(arrays) if keeper and keeper is self._entrusted else None
        idle = self._recent
        try:
            job = idle.pop()
        except IndexError:
            return None
        shortcut = job.shortcut
        results = shortcut.call(arrays) if shortcut else None
        idle.append(job)
        return results

    def job(self, arrays: Inputs) -> Job:
        """One that starts from the present state every time, and does not change it."""
        with self.state.lock:
            return self._new_job([*arrays, *self.state.read(self.file.state_inputs)])

    def _run(self, operands: Inputs) -> tuple[tuple[Array, ...], Shortcut | None]:
        """Jobs are kept, since binding one takes longer than a small model."""
        key = tuple([None if a is None else (a.dtype, a.shape) for a in operands])
        idle = self._idle_jobs.get(key)
        try:
            job = (idle or []).pop()
        except IndexError:
            job = self._new_job(operands, in_place=True)
        else:
            job.load(operands)
        results = job.run()
        job.shortcut = shortcut = job.shortcut or job.find_shortcut()
        if idle is None:
            # A job keeps its plans, even when the compilation has let them go.
            plans = self.compilation.executable.pipeline(job.bindings.sources)
            size = sum(array.nbytes for array in (*operands, *results) if array is not None)
            self._idle_jobs.add(key, idle := [], size + plans.own_bytes)
        idle.append(job)
        self._recent = idle
        return results, shortcut

    def _new_job(self, operands: Inputs, in_place: bool = False) -> Job:
        check_inputs(self.file.inputs, operands[: len(operands) - len(self.file.state_inputs)])
        job = Job(self.file, self.compilation, operands, in_place)
        if self._loops:
            job.execution.set_loop_timeout(MAXIMUM_LOOP_TIMEOUT)
        return job
