"""Write a command's results, but never over a file that it reads or a file of another kind."""

import contextlib
import os
import re
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from nnapi_py.host.files import mode_like, replacing
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import bad_data

_LONGEST_NAME = 200
_TRACE_START = re.compile(rb'\s*\{\s*"traceEvents"')

SaveArray = Callable[[str, Array], None]


class Kind(NamedTuple):
    name: str
    recognises: Callable[[IO[bytes]], bool]


def _is_npz(file: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


NPZ = Kind("an .npz archive", _is_npz)
TRACE = Kind("a trace", lambda file: bool(_TRACE_START.match(file.read(256))))


def writing(path: Path, kind: Kind, options: Namespace) -> AbstractContextManager[IO[bytes]]:
    """A file that takes the place of `path` once the block has succeeded."""
    given = vars(options)
    data = [given["model"], *given.get("inputs", ())]
    if saved_run := given.get("against"):
        data += saved_run.glob("*.raw")
    for source in (*data, given.get("labels")):
        if source and source.exists() and path.exists() and path.samefile(source):
            raise bad_data(f"{path} is read by this command; write to another file")
    if path.is_fifo() or path.is_char_device():  # A pipe or /dev/null must stay what it is.
        return path.open("wb")
    with contextlib.suppress(FileNotFoundError), path.open("rb") as earlier:
        if earlier.peek(1) and not (path.is_file() and kind.recognises(earlier)):
            raise bad_data(
                f"{path} exists and is not {kind.name}, so it is kept; write to another file, or "
                "remove it first"
            )
    return replacing(Path(os.path.realpath(path)) if path.is_symlink() else path, mode_like(data))


@contextlib.contextmanager
def saving_arrays(path: Path | None, options: Namespace) -> Iterator[SaveArray]:
    """Yield a function that adds an array to an .npz file, if there is a path.

    Unlike `np.savez`, it holds no array back in memory, and takes any name.
    """
    if path is None:
        yield lambda name, array: None
        return
    with writing(path, NPZ, options) as file, zipfile.ZipFile(file, "w") as archive:
        taken: set[str] = set()

        def save(name: str, array: Array) -> None:
            if not _suits_archive(name):
                name = f"arr_{len(taken)}"
            while name in taken:
                name += "_"
            taken.add(name)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)

        yield save


def _suits_archive(name: str) -> bool:
    """Whether unpacking the archive would keep a member of this name inside its folder."""
    parts = name.replace("\\", "/").split("/")
    return name.isprintable() and len(name) <= _LONGEST_NAME and not {"", ".."} & set(parts)
