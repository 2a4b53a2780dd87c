"""Turn a .tflite or .circle file into a graph for each of its signatures."""

import functools
import threading
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

import nnapi_py.formats.tflite.operators  # noqa: F401  Fills the tables of converters.
from nnapi_py.builder import Value
from nnapi_py.formats.model_file import ModelFile, Port, Variable
from nnapi_py.formats.tflite.budget import TooLarge
from nnapi_py.formats.tflite.call import NEEDS_TENSORFLOW, convert, missing_converter
from nnapi_py.formats.tflite.initial_state import declare_variables
from nnapi_py.formats.tflite.reader import read
from nnapi_py.formats.tflite.records import Blocked, Damaged, File, FileSignature, Unsupported
from nnapi_py.formats.tflite.scope import GraphUnderway, Importing, Scope, origin_of
from nnapi_py.formats.tflite.variables import reachable
from nnapi_py.ir.errors import NnapiError, bad_data, count_of, one_of
from nnapi_py.ir.graph import Origin
from nnapi_py.ir.operand_type import OperandType

_PLACES_SHOWN = 4
_FLEX_ADVICE = (
    "To do without Flex operators, convert the model again with target_spec.supported_ops = "
    "[tf.lite.OpsSet.TFLITE_BUILTINS], and a fixed batch size if it has recurrent layers."
)


def import_file(content: bytes, format: str, signature: str | None = None) -> ModelFile:
    """Without a signature, the first subgraph is the model."""
    try:
        file = read(content, format)
    except Damaged as error:
        raise _damaged(error) from None
    return _Signatures(file).open(signature)


def _damaged(error: Damaged) -> NnapiError:
    return bad_data(f"the file is truncated or damaged: {error}")


class _Signatures:
    """Each is imported when it is asked for, so that one which cannot be stops no other."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._importing = Importing(file, convert)
        self._variables: Mapping[str, Variable] | None = None
        self._lock = threading.Lock()

    def open(self, name: str | None) -> ModelFile:
        known = self._file.signatures
        if name is None:
            name = next((key for key, each in known.items() if each.subgraph == 0), None)
        elif name not in known:
            choices = f"it must be {one_of(map(repr, known))}" if known else "the file has none"
            raise bad_data(f"there is no signature {name!r}; {choices}")
        signature = FileSignature(0, {}) if name is None else known[name]
        with self._lock, np.errstate(all="ignore"):
            self._importing.begin()
            try:
                return self._import(name, signature)
            except Damaged as error:
                raise _damaged(error) from None
            except TooLarge as error:
                limit = "the limit for a file of its size"
                raise bad_data(f"the model would need {error}, {limit}") from None
            except (Blocked, Unsupported, NnapiError) as error:
                raise _refusal(self._importing, signature.subgraph, error) from None

    def _import(self, name: str | None, signature: FileSignature) -> ModelFile:
        if self._variables is None:
            self._variables = declare_variables(self._importing)
        variables = self._variables
        state_inputs: dict[str, Value] = {}

        def first_value(variable: str) -> Value:
            if variable not in variables:
                raise Unsupported(f"variable {variable!r} is read, but nothing gives it a value")
            if variable not in state_inputs:
                state_inputs[variable] = graph.builder.input(variables[variable].type, variable)
            return state_inputs[variable]

        graph = GraphUnderway(first_value)
        scope = Scope(self._importing, graph, (signature.subgraph,))
        tensors, (_, _, sources, targets) = scope.tensors, scope.subgraph
        inputs = [
            graph.builder.input(_port_type(scope, index, "input"), tensors[index].name)
            for index in sources
        ]
        contents = scope.run(inputs)
        for index in targets:
            _port_type(scope, index, "output")
        outputs = [content for content in contents if isinstance(content, Value)]
        changed = {
            variable: value
            for variable, value in graph.assigned.items()
            if variable in variables and value is not state_inputs.get(variable)
        }
        if not outputs and not changed:
            raise Damaged("it has no outputs")
        port = functools.partial(_port, scope, signature)
        return ModelFile(
            self._file.format,
            graph.builder.finish([*outputs, *changed.values()]),
            tuple(map(port, sources, inputs)),
            tuple(map(port, targets, outputs)),
            notes=tuple(self._importing.notes),
            state_inputs=tuple(variables[each] for each in state_inputs),
            state_outputs=tuple(variables[each] for each in changed),
            signature=name,
            signatures={key: functools.partial(self.open, key) for key in self._file.signatures},
        )


def _port_type(scope: Scope, index: int, side: str) -> OperandType:
    tensor = scope.tensors[index]
    try:
        elements = scope.tensors.elements(index)
    except Unsupported as error:
        raise Unsupported(f"{side} {tensor.name!r}: {error}") from None
    if elements.dtype.name != tensor.dtype:
        raise Unsupported(f"{side} {tensor.name!r} is {tensor.dtype}, which NumPy does not have")
    return elements._replace(dims=tensor.dims)


def _port(scope: Scope, signature: FileSignature, index: int, value: Value) -> Port:
    """Old converters leave the shapes of some outputs blank, so the computed ones come first."""
    tensor, dims = scope.tensors[index], value.type.dims
    usual = tensor.shape if dims is not None and len(dims) == len(tensor.shape) else None
    if dims is not None and usual is not None and None in dims and value.data is None:
        dims = tuple(b if a is None else a for a, b in zip(dims, tensor.dims, strict=True))
    return Port(tensor.name, value.type._replace(dims=dims), usual, signature.names.get(index))


def _refusal(importing: Importing, subgraph: int, error: Exception) -> NnapiError:
    """One message for all that is in the way, reached or not, grouped by operator and cause."""
    obstacles = dict(importing.obstacles)
    for number in reachable(importing.file, subgraph):
        for position, operator in enumerate(importing.file.subgraphs[number].operators):
            if problem := missing_converter(operator):
                obstacles[origin_of(operator, number, position)] = problem
    groups = defaultdict(list)
    for origin, problem in sorted(obstacles.items()):
        groups[origin.name, problem].append(origin)
    lines = [f"{name} ({_show(places)}): {problem}" for (name, problem), places in groups.items()]
    if not lines:
        return bad_data(str(error))
    if error.args and not importing.obstacles:
        lines.append(str(error))
    heading = f"{count_of(len(obstacles), 'operator')} cannot be run:"
    advice = f"\n{_FLEX_ADVICE}" if NEEDS_TENSORFLOW in obstacles.values() else ""
    return bad_data("\n  ".join([heading, *lines]) + advice)


def _show(origins: list[Origin]) -> str:
    shown = ", ".join(origin.place for origin in origins[:_PLACES_SHOWN])
    more = f" and {len(origins) - _PLACES_SHOWN} more" if len(origins) > _PLACES_SHOWN else ""
    return f"operator{'s' if len(origins) > 1 else ''} {shown}{more}"
