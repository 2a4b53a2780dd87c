"""A hash that keeps up with memory, since SHA-256 of a model takes as long as compiling it."""

import hashlib
import os

import numpy as np

from nnapi_py.devices.cpu.target import Target
from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import ffi, lib

_BLOCK = lib.DIGEST_BLOCK_BYTES
_KEY = ffi.from_buffer("uint32_t[]", hashlib.shake_128(b"nnapi-cpu").digest(2 * _BLOCK))


class Digest:
    """SHA-256 of the sums that simd/digest.c makes of each block, against accidents."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._hash = hashlib.sha256()
        self._rest = b""  # Less than a block.

    def update(self, data: bytes | memoryview | Array) -> None:
        """The result depends only on all the bytes together. An array must be contiguous."""
        view = np.frombuffer(data, np.uint8).data
        if self._rest:
            wanted = _BLOCK - len(self._rest)
            self._rest, view = self._rest + view[:wanted], view[wanted:]
            if len(self._rest) < _BLOCK:
                return
            self._add_blocks(self._rest)
        whole = len(view) // _BLOCK * _BLOCK
        if whole:
            self._add_blocks(view[:whole])
        self._rest = bytes(view[whole:])

    def read(self, file: int, offset: int, into: Array) -> None:
        """Fill an array of bytes from a file, and hash it. Nothing may have been hashed before."""
        whole = len(into) // _BLOCK * _BLOCK
        self._add_blocks(into[:whole].data, file, offset)
        os.preadv(file, [into[whole:].data], offset + whole)
        self._rest = into[whole:].tobytes()

    def result(self) -> bytes:
        return hashlib.sha256(self._hash.digest() + self._rest).digest()

    def _add_blocks(self, data: bytes | memoryview, file: int = -1, offset: int = 0) -> None:
        blocks, count = ffi.from_buffer(data), len(data) // _BLOCK
        sums = ffi.new("uint64_t[]", 2 * count)
        summing = ffi.new("struct summing *", (blocks, count, _KEY, sums, file, offset))
        lib.cpu_sum_blocks(summing, self._target.isa, self._target.threads)
        self._hash.update(ffi.buffer(sums))
