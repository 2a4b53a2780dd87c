"""Turn a picture into the tensor that a model's input takes."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from nnapi_py.cli.pixels import WHITE, depth_of, in_eight_bits, in_mode
from nnapi_py.cli.text import note
from nnapi_py.formats.model_file import Metadata, Port
from nnapi_py.ir.dtypes import QUANTIZED_TYPES, Array
from nnapi_py.ir.errors import bad_data, count_of
from nnapi_py.operations.tensor import Tensor

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # By the number of channels.
_FLOAT_SPAN = (-1.0, 1.0)


class _Layout(NamedTuple):
    height: int | None  # None leaves it to the picture.
    width: int | None
    channels: int
    planar: bool  # Whether the channels come first.


def read(
    path: Path, data: bytes, port: Port, span: Sequence[float] | None, metadata: Metadata
) -> Array | None:
    """None if the file is not a picture. `span` is the real values of black and white."""
    try:
        stored = Image.open(io.BytesIO(data))
        depth = depth_of(stored, data)
        upright = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        if path.suffix.lower() not in Image.registered_extensions():
            return None  # Raw data may well start with the two bytes that mark some format.
        if isinstance(error, UnidentifiedImageError):
            raise bad_data(
                f"{path} is damaged, or is not an image that Pillow reads, such as one of floats "
                "or signed numbers; save it as an 8-bit PNG, or the tensor as .npy"
            ) from None
        raise bad_data(f"{path} cannot be read as an image: {error}") from None
    layout = _layout(path, port)
    try:
        picture = in_mode(in_eight_bits(upright, depth), _MODES[layout.channels])
    except ValueError as error:
        raise bad_data(f"{path} cannot be read as an image: {error}") from None
    size = (layout.width or picture.width, layout.height or picture.height)
    pixels = np.atleast_3d(np.asarray(picture.resize(size, Image.Resampling.BILINEAR)))
    pixels = _as_elements(pixels, port, span or _packed_span(port, layout, metadata))
    if layout.planar:
        pixels = pixels.transpose(2, 0, 1)
    rank = len(port.dims or ())
    shape = {2: pixels.shape[1:], 3: pixels.shape, 4: (1, *pixels.shape)}[rank]
    return pixels.reshape(shape)


def _packed_span(port: Port, layout: _Layout, metadata: Metadata) -> Sequence[Array] | None:
    """Black and white by the file's metadata. As in TFLite's libraries, uint8 takes the pixels."""
    if port.dtype == np.uint8:
        return None
    if metadata.normalizations is None:
        note(f"warning: the image may need --range, since the model cannot say: {metadata.problem}")
        return None
    if port.name not in metadata.normalizations:
        return None
    mean, std = map(np.array, metadata.normalizations[port.name])
    if not {mean.size, std.size} <= {1, layout.channels}:
        raise bad_data(
            f"the model's metadata has {count_of(max(mean.size, std.size), 'value')} to normalise "
            f"input {port.name!r} ({port}); give --range instead"
        )
    return -mean / std, (WHITE - mean) / std


def _layout(path: Path, port: Port) -> _Layout:
    match port.dims:
        case (1 | None, height, width, 1 | 3 | 4 as channels) | (
            height,
            width,
            1 | 3 | 4 as channels,
        ):
            return _Layout(height, width, channels, planar=False)
        case (1 | None, 1 | 3 | 4 as channels, height, width) | (
            1 | 3 | 4 as channels,
            height,
            width,
        ):
            return _Layout(height, width, channels, planar=True)
        case (None, int(height), int(width)) | (int(height), int(width)) if height > 1:
            return _Layout(height, width, 1, planar=True)
    raise bad_data(
        f"{path} is an image, but input {port.name!r} is {port}; an image needs [1,H,W,C] or "
        "[1,C,H,W], with 1, 3 or 4 channels"
    )


def _as_elements(pixels: Array, port: Port, span: Sequence[float | Array] | None) -> Array:
    if span is None and port.dtype.kind != "f":
        if port.type.code not in QUANTIZED_TYPES:
            return pixels.astype(port.dtype)
        bounds = np.iinfo(port.dtype)
        step = (bounds.max - bounds.min) // WHITE
        return (pixels.astype(np.int32) * step + bounds.min).astype(port.dtype)
    low, high = span or _FLOAT_SPAN
    real = pixels * ((high - low) / WHITE) + low
    if port.dtype.kind != "f" and port.type.code not in QUANTIZED_TYPES:
        real = np.rint(real)
    with np.errstate(all="ignore"):
        return Tensor(0, port.type, None).store(real).astype(port.dtype)
