"""Put an export in its directory, without losing anything that a user made or changed there.

A manifest, in the format of sha256sum, records each file as it was written. Its comments name the
files that the export's Makefile builds.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from nnapi_py.host.files import make_directory, replacing
from nnapi_py.ir.errors import bad_data

_MANIFEST = "export.sha256"
_HEADING = b"# Written by nnapi-py export. The next export replaces the files that still match.\n"
_BUILT = "# make builds"  # In the place of a checksum.
_BUILT_MAGIC = (b"\x7fELF", b"!<arch>")


def write_export(
    directory: Path, contents: dict[str, bytes], built: Collection[str], mode: int, force: bool
) -> None:
    """`mode` is that of new files. `force` replaces whatever has the name of one.

    A name may lead through folders, as in kernels/plan.c. `built` names what `make` will replace.
    """
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    listing = "".join(f"{digest}  {name}\n" for name, digest in digests.items())
    listing += "".join(f"{_BUILT}  {name}\n" for name in built)
    contents = {_MANIFEST: _HEADING + listing.encode(), **contents}
    folders = sorted({folder for name in contents for folder in _folders_of(name)})
    for folder in (directory / folder for folder in folders):
        if folder.is_symlink() or folder.is_file():
            raise bad_data(f"{folder} must be a directory; move it, or export to another one")
    untouched = _untouched(directory, digests)
    present = {name for name in (*contents, *built) if os.path.lexists(directory / name)}
    in_the_way = sorted(present - untouched)
    if in_the_way and not force:
        raise bad_data(
            f"{directory} holds {', '.join(in_the_way)}, which no export wrote or which changed "
            "since; export to another directory, or add --force to replace what is there"
        )
    for folder in (directory, *(directory / folder for folder in folders)):
        make_directory(folder, mode)
    # No file takes its place until all are written, so a full disk cannot mix two exports.
    with contextlib.ExitStack() as unfinished:
        for name, content in contents.items():
            file = unfinished.enter_context(replacing(directory / name, mode))
            file.write(content)
            file.flush()
    for name in untouched.union(in_the_way) - contents.keys():
        (directory / name).unlink()
        for emptied in _folders_of(name):
            with contextlib.suppress(OSError):
                (directory / emptied).rmdir()


def _folders_of(name: str) -> list[Path]:
    """From the innermost outwards."""
    return list(Path(name).parents)[:-1]


def _lies_inside(directory: Path, name: str) -> bool:
    """Anyone may have edited the manifest, so its names must not lead elsewhere."""
    plain = "\0" not in name and not {"", ".", ".."}.intersection(name.split("/"))
    return plain and not any((directory / folder).is_symlink() for folder in _folders_of(name))


def _untouched(directory: Path, coming: dict[str, str]) -> set[str]:
    """The files whose content an export wrote or is about to write, and those that it built."""
    recorded: dict[str, str] = {}
    untouched = set()
    if _starts_with(directory / _MANIFEST, _HEADING):
        untouched.add(_MANIFEST)
        for line in os.fsdecode((directory / _MANIFEST).read_bytes()).splitlines()[1:]:
            digest, _, name = line.partition("  ")
            recorded[name] = digest
    for name in {*recorded, *coming}:
        if not (_lies_inside(directory, name) and _is_plain_file(directory / name)):
            continue
        if recorded.get(name) == _BUILT:
            if any(_starts_with(directory / name, magic) for magic in _BUILT_MAGIC):
                untouched.add(name)
        else:
            with open(directory / name, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if digest in (recorded.get(name), coming.get(name)):
                untouched.add(name)
    return untouched


def _starts_with(path: Path, start: bytes) -> bool:
    if not _is_plain_file(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(start)) == start


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
