"""A model's inputs: from files, from a capture, or at random."""

import dataclasses
import io
import math
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from nnapi_py.api.runner import Inputs, check_inputs, describe_inputs, find_names
from nnapi_py.cli import images
from nnapi_py.cli.shapes import with_shapes
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.formats.sizes import realistic_shapes
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.errors import bad_data, count_of, show_shape

_NUMPY_MAGICS = (b"\x93NUMPY", b"PK\x03\x04")
_NUMPY_SUFFIXES = (".npy", ".npz")
_RAW_SUFFIXES = (".raw", ".bin")
_DAMAGE = (EOFError, OSError, RuntimeError, TokenError, ValueError, zipfile.BadZipFile, zlib.error)


class Feed(NamedTuple):
    file: ModelFile
    arrays: Inputs
    origin: str  # Continues "on ...".
    recorded: bool = False
    has_image: bool = False


def gather(file: ModelFile, options: Namespace) -> Feed:
    """Random inputs are the last resort, and only for a command that has a seed."""
    ports = with_shapes(file.inputs, options.shapes)
    if options.inputs:
        feed = _read_files(file, ports, options.inputs, options.range)
    elif file.recorded_inputs is not None and not options.shapes:
        feed = Feed(file, file.recorded_inputs, "the capture's inputs", recorded=True)
    elif not ports:
        feed = Feed(file, [], "no inputs")
    elif "seed" in options:
        feed = _random_feed(file, ports, options.seed)
    else:
        raise bad_data(f"the model takes {describe_inputs(ports)}; name a file for each")
    if options.range and not feed.has_image:
        raise bad_data("--range is for images, and no input is one")
    check_inputs(ports, feed.arrays)  # Report a wrong one before the work of compiling.
    return feed


def _random_feed(file: ModelFile, ports: Sequence[Port], seed: int) -> Feed:
    generator = np.random.default_rng(seed)
    shapes = realistic_shapes(dataclasses.replace(file, inputs=tuple(ports)))
    arrays = [_random(port, shape, generator) for port, shape in zip(ports, shapes, strict=False)]
    origin = f"random inputs (seed {seed})"
    if sizes := [
        f"{port.name!r} as {show_shape(array.shape)}"
        for port, array in zip(file.inputs, arrays, strict=True)
        if port.dims != array.shape
    ]:
        origin += f", with {', '.join(sizes)}"
    if any(port.dims != array.shape for port, array in zip(ports, arrays, strict=True)):
        origin += "; --shape sets the sizes that the model leaves open"
    return Feed(file, arrays, origin)


def _read_files(
    file: ModelFile, ports: Sequence[Port], paths: Sequence[Path], span: Sequence[float] | None
) -> Feed:
    arrays: list[Array] = []
    has_image = False
    for path in paths:
        data, suffix = path.read_bytes(), path.suffix.lower()
        is_raw = suffix in _RAW_SUFFIXES
        if suffix in _NUMPY_SUFFIXES or (data.startswith(_NUMPY_MAGICS) and not is_raw):
            arrays += _read_numpy(path, data, ports[len(arrays) :])
            continue
        if len(arrays) >= len(ports):
            raise bad_data(f"{path} is one file too many: the model takes {describe_inputs(ports)}")
        port = ports[len(arrays)]
        image = None if is_raw else images.read(path, data, port, span, file.metadata)
        has_image |= image is not None
        arrays.append(_read_raw(path, data, port) if image is None else image)
    return Feed(file, arrays, ", ".join(map(str, paths)), has_image=has_image)


def _read_numpy(path: Path, data: bytes, ports: Sequence[Port]) -> list[Array]:
    """The arrays of an .npz go by name if theirs are the inputs' names, and otherwise in order."""
    if not data.startswith(_NUMPY_MAGICS):
        raise bad_data(f"{path} is not a NumPy file; for bare elements, name it .raw")
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [loaded]
        members = dict(loaded)
    except _DAMAGE as error:
        raise bad_data(f"{path} cannot be read as a NumPy file: {error}") from None
    if not all(isinstance(member, np.ndarray) for member in members.values()):
        raise bad_data(f"{path} is a ZIP archive, but not one of NumPy arrays")
    names = find_names(ports, members)
    if names and None not in names:
        return [members[name] for name in filter(None, names)]
    in_order = names[: len(members)] == list(members)
    # Names of the user's own say nothing of the order, where a signature has others.
    numbered = all(key == f"arr_{n}" for n, key in enumerate(members))
    unnamed = len(members) == 1 or all(port.signature_name is None for port in ports)
    if not (in_order or numbered or (unnamed and not any(names))):
        raise bad_data(
            f"{path} holds {list(members)}, but the model takes {describe_inputs(ports)}; use all "
            "their names, or none"
        )
    return list(members.values())


def _read_raw(path: Path, data: bytes, port: Port) -> Array:
    """One size that the model leaves open follows from the length of the file."""
    dims = port.dims
    if dims is None or dims.count(None) > 1:
        raise bad_data(f"{path} is raw, so it has no shape; input {port.name!r} ({port}) needs one")
    unit = math.prod(size or 1 for size in dims) * port.dtype.itemsize
    count, rest = divmod(len(data), unit)
    if rest or not count or (count > 1 and None not in dims):
        kind = " is not an .npy file or an image that Pillow reads, and"
        kind = "" if path.suffix.lower() in _RAW_SUFFIXES else kind
        raise bad_data(
            f"{path}{kind} has {count_of(len(data), 'byte')}; as raw data, input {port.name!r} "
            f"({port}) takes {'a multiple of ' if None in dims else ''}{unit}"
        )
    flat = (
        np.frombuffer(data, np.uint8) != 0
        if port.dtype == bool
        else np.frombuffer(data, port.dtype)
    )
    return flat.reshape([size or count for size in dims])


def _random(port: Port, shape: Shape | None, generator: np.random.Generator) -> Array:
    """Floats from -1 to 1, any quantised value, and integers 0 or 1, which suit as indices."""
    if shape is None:
        raise bad_data(f"input {port.name!r} has an unknown rank; give it in a .npy file")
    if port.dtype.kind == "f":
        return np.asarray(generator.uniform(-1, 1, shape), port.dtype)
    low, high = 0, 1
    if port.dtype.kind != "b" and port.dtype.itemsize <= 2:
        low, high = np.iinfo(port.dtype).min, np.iinfo(port.dtype).max
    return np.asarray(generator.integers(low, high, shape, endpoint=True), port.dtype)
