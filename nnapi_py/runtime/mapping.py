"""Mapped files, and which bytes a buffer really stands for: one file can be mapped twice."""

import ctypes
import errno
import mmap
import os
import weakref

from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError

FileId = tuple[int, ...]  # The device and the inode.
NO_FILE: FileId = ()

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_MAP_FAILED = ctypes.c_void_p(-1).value


class Mapping:
    """Unlike `mmap.mmap`, it holds no descriptor, which could take the place of a closed stderr."""

    def __init__(self, size: int, protection: int, descriptor: int, offset: int) -> None:
        status = os.fstat(descriptor)
        self.file: FileId = (status.st_dev, status.st_ino)
        self.offset = offset
        self.address: int = _libc.mmap(None, size, protection, mmap.MAP_SHARED, descriptor, offset)
        if self.address == _MAP_FAILED:
            cause = ctypes.get_errno()
            raise NnapiError(
                Result.OUT_OF_MEMORY if cause == errno.ENOMEM else Result.UNMAPPABLE,
                f"{size} bytes of descriptor {descriptor} cannot be mapped: {os.strerror(cause)}",
            )
        weakref.finalize(self, _libc.munmap, self.address, size).atexit = False


def extent(buffer: Buffer) -> tuple[FileId, int, int]:
    """The file, and the offsets at which the buffer starts and ends. With NO_FILE, addresses."""
    owner, start = buffer.owner, buffer.address
    if type(owner) is not Mapping:
        return NO_FILE, start, start + buffer.length
    start += owner.offset - owner.address
    return owner.file, start, start + buffer.length


def overlap(first: Buffer, second: Buffer) -> bool:
    (file, start, end), (other_file, other_start, other_end) = extent(first), extent(second)
    return file == other_file and start < other_end and other_start < end
