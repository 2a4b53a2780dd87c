"""The one way in which the package writes a file: whole or not at all.

The bytes go to a file in the same directory, which takes the place of the path once it is complete.
Until then it has no name (O_TMPFILE), so even a process that is killed leaves nothing behind. On a
file system without that feature it has a hidden name, which is removed after any exception.
"""

import contextlib
import errno
import io
import os
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

DEFAULT_MODE, PRIVATE_MODE = 0o666, 0o600
_DESCRIPTORS = "/proc/self/fd"
_ACL = "system.posix_acl_access"


def replacing(path: Path, mode: int = DEFAULT_MODE) -> AbstractContextManager[IO[bytes]]:
    """A user's file. It keeps the access rights of an earlier one; a new one gets `mode`.

    The umask applies to `mode`. A symbolic link at `path` is replaced, not followed.
    """
    if path.is_symlink() or not path.exists():
        return _replacing(path, mode, inherits=False)
    if not os.access(path, os.W_OK):  # Renaming would get around the protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return _replacing(path, PRIVATE_MODE, inherits=True)


def replacing_privately(path: Path) -> AbstractContextManager[IO[bytes]]:
    """A capture or a cache, which only its owner may read, whatever was at `path` before."""
    return _replacing(path, PRIVATE_MODE, inherits=False)


def open_own(path: Path) -> io.FileIO:
    """To read a cache, whose content is trusted. So nobody else may have been able to write it."""
    file = io.FileIO(path, opener=_open_without_waiting)
    status = os.fstat(file.fileno())
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if not stat.S_ISREG(status.st_mode) or status.st_uid != os.geteuid() or others_may_write:
        file.close()
        raise PermissionError(errno.EACCES, "it is not a file of this user alone", str(path))
    return file


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)


def mode_like(sources: Iterable[Path]) -> int:
    """The mode for a file that is made from these: closed to whoever cannot read all of them."""
    mode = DEFAULT_MODE
    for source in filter(Path.is_file, sources):
        readers = source.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
        mode &= PRIVATE_MODE | readers | readers >> 1
    return mode


def make_directory(path: Path, mode: int) -> None:
    """Create it, if it is missing, for files of this mode. Whoever may read those may enter."""
    path.mkdir(mode | (mode & 0o444) >> 2, parents=True, exist_ok=True)


@contextlib.contextmanager
def _replacing(path: Path, mode: int, inherits: bool) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".nnapi-py-{os.urandom(8).hex()}.partial")
    try:
        with _naming(path):
            unnamed = _open_unnamed(path.parent, mode)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            descriptor = os.open(partial, flags, mode) if unnamed is None else unnamed
        with _surviving_size_limit(), open(descriptor, "wb") as file:
            yield file
            with _naming(path):
                file.flush()
                if inherits:
                    _copy_access(path, descriptor)
                    os.fsync(descriptor)  # Or a power cut could lose both versions.
                if unnamed is None:
                    file.close()  # NFS reports a full disk only now.
                else:
                    # The path is absolute, but os.link follows it only if it has a descriptor.
                    os.link(f"{_DESCRIPTORS}/{unnamed}", partial, src_dir_fd=unnamed)
                partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno and error.filename is None:
            error.filename = str(path)  # A failed write names no file.
        raise


@contextlib.contextmanager
def _surviving_size_limit() -> Iterator[None]:
    """A write past `ulimit -f` fails, but also sends its thread a signal that ends a C program."""
    was_blocked = signal.SIGXFSZ in signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
    try:
        yield
    finally:
        if not was_blocked:
            signal.sigtimedwait([signal.SIGXFSZ], 0)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGXFSZ])


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """An error speaks of the file that was asked for, not of its stand-in."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _open_unnamed(directory: Path, mode: int) -> int | None:
    """None if the system cannot make such a file, or could not give it a name later."""
    if os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            return os.open(directory, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


def _copy_access(path: Path, descriptor: int) -> None:
    """Give an open file the owner, group, mode and ACL of `path`, as far as this user may."""
    try:
        earlier = path.stat()
    except FileNotFoundError:
        return
    mode = earlier.st_mode & 0o777
    with contextlib.suppress(OSError):
        os.removexattr(descriptor, _ACL)  # The directory's default one.
    with contextlib.suppress(OSError):
        os.setxattr(descriptor, _ACL, os.getxattr(path, _ACL))
    try:
        os.fchown(descriptor, -1, earlier.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG  # Those rights were meant for another group.
    with contextlib.suppress(OSError):  # FAT has no modes, and only root gives files away.
        os.fchmod(descriptor, mode)
        os.fchown(descriptor, earlier.st_uid, -1)
