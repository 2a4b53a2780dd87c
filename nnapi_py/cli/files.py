"""Write results whole or not at all, and never over a file that the command reads."""

import contextlib
import os
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import bad_data

_LONGEST_NAME = 200

SaveArray = Callable[[str, Array], None]


def refuse_overwrite(path: Path, options: Namespace) -> None:
    given = vars(options)
    for source in (given["model"], given.get("labels"), *given.get("inputs", ())):
        if source and source.exists() and path.exists() and path.samefile(source):
            raise bad_data(f"{path} is read by this command; write to another file")


@contextlib.contextmanager
def replacing(path: Path, options: Namespace) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has succeeded."""
    refuse_overwrite(path, options)
    if path.exists() and not path.is_file():  # A pipe or /dev/null must stay what it is.
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".nnapi-py-{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def saving_arrays(path: Path | None, options: Namespace) -> Iterator[SaveArray]:
    """Yield a function that adds an array to an .npz file, if there is a path.

    Unlike `np.savez`, it holds no array back in memory, and takes any name.
    """
    if path is None:
        yield lambda name, array: None
        return
    with replacing(path, options) as file, zipfile.ZipFile(file, "w") as archive:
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
