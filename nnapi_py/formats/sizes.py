"""Sizes to use where a model leaves them open and nobody has given any."""

from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import NnapiError
from nnapi_py.operations.resolution import resolve_graph

_IMAGE_SIDE, _SIGNAL_LENGTH = 256, 16_000


def usual_shapes(file: ModelFile) -> list[Shape | None]:
    """One for each input of the graph, or None where even the rank is unknown.

    Converters write 1 for an unknown size, and few networks work on an image of one pixel.
    """
    ports = file.with_state_as_ports().inputs
    defaults = [port.default_shape or _filled(port, 1) for port in ports]
    open_axes = max(((port.dims or ())[1:].count(None) for port in file.inputs), default=0)
    if not open_axes or None in defaults or _works(file, defaults):
        return defaults
    for size in (_IMAGE_SIDE, _SIGNAL_LENGTH)[: 2 if open_axes == 1 else 1]:
        shapes = [*(_filled(port, size) for port in file.inputs), *defaults[len(file.inputs) :]]
        if _works(file, shapes):
            return shapes
    return defaults


def realistic_shapes(file: ModelFile) -> list[Shape | None]:
    """The same, for timing and checking: an image is not left at one pixel, even if that works."""
    usual = usual_shapes(file)
    shapes = list(usual)
    for position, port in enumerate(file.inputs):
        sizes = list(zip(port.dims or (), usual[position] or (), strict=False))
        if len(sizes) == 4 and sizes[1:].count((None, 1)) == 2:
            shapes[position] = _filled(port, _IMAGE_SIDE)
    return shapes if shapes != usual and _works(file, shapes) else usual


def _filled(port: Port, size: int) -> Shape | None:
    """An unknown batch is always 1."""
    if port.dims is None:
        return None
    return tuple((size if axis else 1) if n is None else n for axis, n in enumerate(port.dims))


def _works(file: ModelFile, shapes: list[Shape | None]) -> bool:
    try:
        return not any(node.error for node in resolve_graph(file.graph, shapes).nodes)
    except NnapiError:
        return False
