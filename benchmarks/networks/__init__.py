"""Public architectures with seeded random weights, as .tflite files.

A name ends in its kind: `float`; `int8`, with calibrated activations; or `w8`, with int8 weights
under float activations, which is the converters' default.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.engines import litert_interpreter
from benchmarks.networks import architectures, detector, sequences
from benchmarks.networks.layers import Layers, Ranges, Value
from nnapi_py.host.files import replacing

Architecture = Callable[[Layers], Value]


def _named(kinds: str, *networks: Architecture) -> dict[str, Architecture]:
    return {f"{each.__name__}_{kind}": each for kind in kinds.split() for each in networks}


CONVOLUTIONAL = _named(
    "float int8",
    architectures.mobilenet_v3,
    architectures.efficientnet_lite0,
    architectures.inception_v1,
    architectures.squeezenet,
    architectures.resnet50,
    architectures.shufflenet_v2,
    architectures.unet,
    architectures.tiny_yolo,
    architectures.espcn,
)
TRANSFORMERS = _named(
    "float w8", sequences.text_encoder, sequences.decoder_step, sequences.vision_transformer
) | _named("int8", sequences.vision_transformer)
RECURRENT = _named("float w8", sequences.lstm, sequences.gru)
DETECTORS = _named("float", detector.ssd_lite)
NAMES = CONVOLUTIONAL | TRANSFORMERS | RECURRENT | DETECTORS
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
    layers = Layers(int8_weights=name.endswith("_w8"))
    if name == ONE_ADD:
        x = layers.input(1, 4)
        return layers.file(layers.add(x, x))
    content = layers.file(NAMES[name](layers))
    if not name.endswith("_int8"):
        return content
    layers = Layers(_widened(_calibrate(content), layers.ties))
    return layers.file(NAMES[name](layers))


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
