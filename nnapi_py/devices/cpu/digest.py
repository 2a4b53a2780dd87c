"""A hash that keeps up with memory, since SHA-256 of a model takes as long as compiling it."""

import hashlib

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import ffi, lib

_BLOCK = lib.DIGEST_BLOCK_BYTES
_KEY = ffi.from_buffer("uint32_t[]", hashlib.shake_128(b"nnapi-cpu").digest(2 * _BLOCK))


class Digest:
    """SHA-256 of the sums that kernels/digest.c makes of each block, against accidents."""

    def __init__(self) -> None:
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

    def result(self) -> bytes:
        return hashlib.sha256(self._hash.digest() + self._rest).digest()

    def _add_blocks(self, data: bytes | memoryview) -> None:
        sums = ffi.new("uint64_t[]", len(data) // _BLOCK * 2)
        lib.cpu_sum_blocks(ffi.from_buffer(data), len(data) // _BLOCK, _KEY, sums)
        self._hash.update(ffi.buffer(sums))
