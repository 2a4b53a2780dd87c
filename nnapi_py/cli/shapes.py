"""The option --shape. Nothing here needs an extra."""

from collections.abc import Sequence

from nnapi_py.api.runner import describe_inputs, find_names
from nnapi_py.formats.model_file import Port
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import bad_data, show_shape
from nnapi_py.ir.operand_type import check_size


def with_shapes(ports: Sequence[Port], shapes: Sequence[tuple[str | None, Shape]]) -> list[Port]:
    """Apply --shape. One without a name goes to the next input that has an unknown size."""
    ports = list(ports)
    for name, shape in sorted(shapes, key=lambda pair: pair[0] is None):
        if name is None:
            fitting = [port.dims is None or None in port.dims for port in ports]
            problem = "no input with an unknown size is left for it"
        else:
            fitting = [bool(found) for found in find_names(ports, [name])]
            problem = f"no input is named {name!r}"
        where = f"--shape {show_shape(shape)}"
        if not any(fitting):
            raise bad_data(f"{where}: {problem}; the model takes {describe_inputs(ports)}")
        position = fitting.index(True)
        port = ports[position]
        if not port.type._replace(dims=port.dims).admits(shape):
            raise bad_data(f"{where} does not fit input {port.name!r}, which is {port}")
        ports[position] = port._replace(type=port.type._replace(dims=shape), default_shape=shape)
        check_size(ports[position].type)
    return ports
