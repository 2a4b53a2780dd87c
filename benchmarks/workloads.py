"""The model files, their inputs, and the work that they take."""

import math
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import networks
from benchmarks.results import SkippedError
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Graph

MOBILENETS_V2 = (
    "mobilenet_v2_1.0_224_quant",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "mobilenet_v2_1.0_224_float",
)
LARGE_RESNETS = ("pretrainedResnet_large_int8", "pretrainedResnet_large_float")
ELEVEN = (
    *MOBILENETS_V2,
    "mobilenet_v1_0.25_128_quant",
    "vww_96_int8",
    "vww_96_float",
    "kws_ref_model",
    "pretrainedResnet_quant",
    "pretrainedResnet",
    *LARGE_RESNETS,
)
OTHERS = (
    "deeplabv3_mnv2_dm05_pascal_quant",
    "face_detection_short_range",
    "ad01_fp32",
    "ad01_int8",
)
PHOTO = "grace_hopper.bmp"


@dataclass(frozen=True)
class Workloads:
    models: Path
    work: Path  # For generated networks and compiled programs.
    patterns: tuple[str, ...]
    seconds: float
    files: tuple[Path, ...] = ()  # The user's own.

    def chosen(self, names: tuple[str, ...]) -> list[str]:
        matches = [name for name in names if any(fnmatch(name, each) for each in self.patterns)]
        if not matches:
            raise SkippedError(f"--only matches none of {', '.join(names)}")
        return matches

    def path(self, name: str) -> Path:
        if name in networks.NAMES or name == networks.ONE_ADD:
            return networks.written(name, self.work)
        own = {path.stem: path for path in self.files}
        return own.get(name, self.models / f"{name}.tflite")

    def original(self, name: str) -> Path | None:
        """The float form of a generated network that has int8 weights."""
        if name in networks.NAMES and name.endswith("_w8"):
            return self.path(name.removesuffix("w8") + "float")
        return None

    def inputs(self, name: str, file: ModelFile) -> list[Array]:
        """A trained network gets a photo, on which a wrong answer shows. The rest get noise."""
        random = np.random.default_rng(0)
        arrays = []
        for port in file.inputs:
            shape = port.default_shape or ()
            pixels = random.integers(0, 256, shape, np.uint8)
            if len(shape) == 4 and shape[3] == 3 and name not in networks.NAMES:
                with Image.open(self.models / PHOTO) as photo:
                    pixels[:] = np.asarray(photo.convert("RGB").resize((shape[2], shape[1])))
            arrays.append(_from_pixels(pixels, port))
        return arrays


def _from_pixels(pixels: Array, port: Port) -> Array:
    if port.dtype.kind == "f":
        return np.array(pixels / 127.5 - 1, port.dtype)
    if port.dtype.kind == "b" or (port.dtype.itemsize > 1 and not port.type.scale):
        return np.array(pixels % 8, port.dtype)  # Tokens, positions and masks.
    return np.array(pixels.astype(int) + np.iinfo(port.dtype).min, port.dtype)


def multiply_adds(graph: Graph) -> dict[str, int]:
    """Of the convolutions and matrix products, by the plain formula, for each kind."""
    counts = {"float": 0, "int8": 0}
    for op, inputs, outputs in graph.operations:
        x, *others = (graph.operands[index].type for index in inputs)
        output = graph.operands[outputs[0]].type.dims
        if op in (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.GROUPED_CONV_2D, Op.FULLY_CONNECTED):
            count = math.prod((*output[:-1], *others[0].dims))
        elif op is Op.TRANSPOSE_CONV_2D:
            count = math.prod((*x.dims[:-1], *others[0].dims))
        elif op is Op.BATCH_MATMUL:
            count = math.prod((*x.dims, output[-1]))
        else:
            continue
        counts["float" if x.code is Type.TENSOR_FLOAT32 else "int8"] += count
    return counts
