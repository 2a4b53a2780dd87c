"""Public architectures with seeded random weights, as .tflite files in float and in int8."""

from pathlib import Path

import numpy as np

from benchmarks.engines import litert_interpreter
from benchmarks.networks.architectures import ARCHITECTURES
from benchmarks.networks.layers import Layers, Ranges
from nnapi_py.host.files import replacing

NAMES = tuple(f"{name}_{kind}" for kind in ("float", "int8") for name in ARCHITECTURES)
ONE_ADD = "one_add"


def written(name: str, directory: Path) -> Path:
    """The file of this network. One that is newer than this package's source is kept."""
    path = directory / f"{name}.tflite"
    source_time = max(each.stat().st_mtime for each in Path(__file__).parent.glob("*.py"))
    if not path.exists() or path.stat().st_mtime < source_time:
        with replacing(path) as file:
            file.write(_content(name))
    return path


def _content(name: str) -> bytes:
    layers = Layers()
    if name == ONE_ADD:
        x = layers.input(1, 4)
        return layers.file(layers.add(x, x))
    architecture, kind = name.rsplit("_", 1)
    content = layers.file(ARCHITECTURES[architecture](layers))
    if kind == "float":
        return content
    layers = Layers(_widened(_calibrate(content), layers.ties))
    return layers.file(ARCHITECTURES[architecture](layers))


def _widened(ranges: Ranges, ties: list[list[str]]) -> Ranges:
    """Tied tensors get one range, which covers them all."""
    groups = {name: {name} for name in ranges}
    for tie in ties:
        merged = set().union(*(groups[name] for name in tie))
        groups |= dict.fromkeys(merged, merged)
    return {
        name: (min(ranges[each][0] for each in group), max(ranges[each][1] for each in group))
        for name, group in groups.items()
    }


def _calibrate(content: bytes) -> Ranges:
    """The range of every tensor of the float network, on noise."""
    from ai_edge_litert.interpreter import OpResolverType

    interpreter = litert_interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    (port,) = interpreter.get_input_details()
    noise = np.random.default_rng(1).uniform(-1, 1, port["shape"]).astype("f4")
    interpreter.set_tensor(port["index"], noise)
    interpreter.invoke()
    details = [each for each in interpreter.get_tensor_details() if each["name"].isdigit()]
    values = {each["name"]: interpreter.get_tensor(each["index"]) for each in details}
    return {name: (float(x.min()), float(x.max())) for name, x in values.items()}
