"""Turn a .tflite or .circle file into a graph and its ports."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nnapi_py.formats.model_file import Dims, ModelFile, Port
from nnapi_py.formats.tflite import algebra, weights
from nnapi_py.formats.tflite.elements import INT32, converted_to, to_float
from nnapi_py.formats.tflite.frame import Frame, Place, Progress, missing_converter
from nnapi_py.formats.tflite.reader import read
from nnapi_py.formats.tflite.records import UNKNOWN, Damaged, File, FileTensor, Unsupported
from nnapi_py.formats.tflite.term import Scope, Term, TooLarge
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import NnapiError, bad_data, count_of
from nnapi_py.ir.operand_type import OperandType

_PLACES_SHOWN = 4
_IMAGE_SIDE, _SIGNAL_LENGTH = 256, 16_000


def import_file(content: bytes, format: str) -> ModelFile:
    try:
        return _import_at_default_sizes(read(content, format))
    except Damaged as error:
        raise bad_data(f"the file is truncated or damaged: {error}") from None


def _import_at_default_sizes(file: File) -> ModelFile:
    """Converters write 1 for an unknown size, and few networks work on an image of one pixel."""
    try:
        return _import(file, None)
    except NnapiError:
        main = file.subgraphs[0]
        signatures = [main.tensors[index].signature for index in main.inputs]
        open_axes = max((dims[1:].count(UNKNOWN) for dims in signatures), default=0)
        for size in {0: (), 1: (_IMAGE_SIDE, _SIGNAL_LENGTH)}.get(open_axes, (_IMAGE_SIDE,)):
            with contextlib.suppress(NnapiError):
                return _import(file, [_roomy(dims, size) for dims in signatures])
        raise


def _roomy(dims: Shape, room: int) -> Shape:
    sizes = (1, *[room] * len(dims))  # The batch stays 1.
    return tuple(new if size == UNKNOWN else size for size, new in zip(dims, sizes, strict=False))


def _import(file: File, sizes: Sequence[Dims] | None) -> ModelFile:
    progress = Progress(file)
    try:
        with np.errstate(all="ignore"):
            return _import_main(progress, sizes)
    except TooLarge as error:
        raise bad_data(f"the model would need {error}, the limit for a file of its size") from None
    except (Unsupported, NnapiError) as error:
        raise _refusal(progress, error) from None


def _import_main(progress: Progress, sizes: Sequence[Dims] | None) -> ModelFile:
    file, scope = progress.file, progress.main
    frame = Frame(progress, scope, (0,))
    sources = [frame.tensors[index] for index in frame.subgraph.inputs]
    targets = [frame.tensors[index] for index in frame.subgraph.outputs]
    if not targets:
        raise Damaged("it has no outputs")
    shapes = [tensor.shape for tensor in sources]
    if sizes is not None:
        shapes = [tuple(UNKNOWN if size is None else size for size in dims) for dims in sizes]
    inputs = [_input(scope, *pair) for pair in zip(sources, shapes, strict=True)]
    results = frame.run([_real_input(*pair) for pair in zip(inputs, sources, strict=True)])
    if progress.obstacles:
        raise Unsupported
    outputs = [_stored_output(*pair) for pair in zip(results, targets, strict=True)]
    return ModelFile(
        file.format,
        scope.builder.finish([term.value for term in outputs]),
        tuple(map(_port, sources, inputs)),
        tuple(map(_port, targets, outputs)),
        notes=tuple(progress.notes),
        reimport=functools.partial(_import, file),
    )


def _port_elements(tensor: FileTensor, side: str) -> OperandType:
    try:
        elements = weights.element_type(tensor)
    except Unsupported as error:
        raise Unsupported(f"{side} {tensor.name!r}: {error}") from None
    if tensor.dtype in ("int4", "bfloat16") or tensor.scales.size > 1:
        raise Unsupported(f"{side} {tensor.name!r} has a type that only weights can have")
    return INT32 if weights.is_held_as_real(tensor) else elements


def _input(scope: Scope, tensor: FileTensor, shape: Shape) -> Term:
    return scope.input(_port_elements(tensor, "input"), shape)


def _real_input(term: Term, tensor: FileTensor) -> Term:
    if not weights.is_held_as_real(tensor):
        return term
    scale, zero_point = weights.scale_and_zero_point(tensor)
    return algebra.multiply(algebra.subtract(to_float(term), zero_point), scale)


def _stored_output(term: Term, tensor: FileTensor) -> Term:
    _port_elements(tensor, "output")
    if 0 in term.shape:
        raise Unsupported(f"output {tensor.name!r} is always empty")
    if not weights.is_held_as_real(tensor):
        return term
    scale, zero_point = weights.scale_and_zero_point(tensor)
    steps = algebra.round_half_up(algebra.add(algebra.divide(term, scale), zero_point))
    bounds = np.iinfo(tensor.dtype)
    return converted_to(algebra.clamp(steps, bounds.min, bounds.max), INT32)


def _port(tensor: FileTensor, term: Term) -> Port:
    sizes = tuple(None if size == UNKNOWN else size for size in term.shape)
    dims = sizes
    # Old converters leave the shapes of some outputs blank, so the computed ones count.
    if len(tensor.signature) == len(sizes):
        pairs = zip(tensor.signature, sizes, strict=True)
        dims = tuple(None if declared == UNKNOWN else size for declared, size in pairs)
    return Port(tensor.name, np.dtype(tensor.dtype), dims, sizes, term.value.type)


def _refusal(progress: Progress, error: Exception) -> NnapiError:
    """One message for all that is in the way, reached or not, grouped by operator and cause."""
    obstacles = dict(progress.obstacles)
    for number, subgraph in enumerate(progress.file.subgraphs):
        for position, operator in enumerate(subgraph.operators):
            if problem := missing_converter(operator):
                obstacles[Place(number, position)] = problem
    groups = defaultdict(list)
    for place, problem in sorted(obstacles.items()):
        operator = progress.file.subgraphs[place.subgraph].operators[place.operator]
        groups[repr(operator.name) if operator.custom else operator.name, problem].append(place)
    lines = [f"{name} ({_show(places)}): {problem}" for (name, problem), places in groups.items()]
    if not lines:
        return bad_data(str(error))
    if error.args and not progress.obstacles:
        lines.append(str(error))
    heading = f"{count_of(len(obstacles), 'operator')} cannot be expressed in NNAPI:"
    return bad_data("\n  ".join([heading, *lines]))


def _show(places: list[Place]) -> str:
    names = [
        f"{operator}" + (f" of subgraph {subgraph}" if subgraph else "")
        for subgraph, operator in places[:_PLACES_SHOWN]
    ]
    more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
    return f"operator{'s' if len(places) > 1 else ''} {', '.join(names)}{more}"
