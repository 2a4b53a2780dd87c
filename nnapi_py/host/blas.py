"""Matrix products that cannot end the process. Use `matmul` for `@`, `np.dot` and `np.tensordot`.

NumPy multiplies floats with OpenBLAS, which calls exit() when it cannot map a working buffer. So
near a limit on the address space, a product takes NumPy's own loops instead. They are slower, but
need no buffer, and raise MemoryError like any other operation.
"""

import math
import os
import resource

import numpy as np

from nnapi_py.ir.dtypes import Array

# The buffer of one product has 32 MiB in NumPy's wheels, and 128 MiB in OpenBLAS's default build.
_ROOM_FOR_A_PRODUCT = 136 << 20
_ROOM_FOR_A_THREAD = 40 << 20  # OpenBLAS starts its threads again after a fork.
_COPIES_OF_OPERANDS = 2  # NumPy may convert an operand, and then make it contiguous.
# Each limit, with the field of /proc/self/statm that counts towards it.
_LIMITS = ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5))
_running: list[None] = []  # One item for each product under a limit. Appending is atomic.


def matmul(left: Array, right: Array, out: Array | None = None) -> Array:
    """np.matmul, for operands of rank 2 or more."""
    if _room() == math.inf:
        product: Array = np.matmul(left, right, out=out)
        return product
    if out is None:
        batches = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        out = np.empty((*batches, left.shape[-2], right.shape[-1]), np.result_type(left, right))
    _running.append(None)
    try:
        needed = _COPIES_OF_OPERANDS * (left.nbytes + right.nbytes) + out.nbytes
        needed += _ROOM_FOR_A_PRODUCT * len(_running)
        needed += _ROOM_FOR_A_THREAD * (len(os.sched_getaffinity(0)) - 1)
        if _room() >= needed:
            np.matmul(left, right, out=out)
            return out
    finally:
        _running.pop()
    # Without `optimize`, einsum never calls BLAS. It adds one term at a time, hence float64.
    sums = np.float64 if out.dtype.kind == "f" else out.dtype
    out[...] = np.einsum("...ij,...jk->...ik", left, right, dtype=sums)
    return out


def _room() -> float:
    """The bytes that the process may still map."""
    room = math.inf
    for kind, field in _LIMITS:
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            try:
                with open("/proc/self/statm", "rb", buffering=0) as sizes:
                    pages = int(sizes.read().split()[field])
            except OSError:
                return 0
            room = min(room, limit - pages * resource.getpagesize())
    return room
