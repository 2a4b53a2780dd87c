"""Memory for the constants that one program makes.

They follow one another, so that prefetching runs on from one layer's weights into the next's.
"""

import contextlib
import mmap

import numpy as np

from nnapi_py.ir.dtypes import Array

_HUGE_PAGE = 2 * 1024 * 1024


class Slabs:
    def __init__(self, expected_bytes: int) -> None:
        self._expected = expected_bytes
        self._slab_bytes = expected_bytes + expected_bytes // 2 + mmap.PAGESIZE
        self._left: Array = np.empty(0, np.uint8)

    def take(self, size: int) -> Array:
        if size > len(self._left):
            slab = mmap.mmap(-1, max(size, self._slab_bytes), mmap.MAP_PRIVATE)
            # Pages cost nothing until they are touched, but a huge one is touched all at once.
            if (surely_used := max(size, self._expected)) >= _HUGE_PAGE:
                with contextlib.suppress(OSError):  # The kernel may lack them.
                    slab.madvise(mmap.MADV_HUGEPAGE, 0, surely_used)
            self._left = np.frombuffer(slab, np.uint8)
        taken, self._left = self._left[:size], self._left[size:]
        self._expected -= size
        return taken
