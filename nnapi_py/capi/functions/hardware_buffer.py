"""Maps an AHardwareBuffer, which the C of capi/ndk has allocated."""

import errno
import mmap
import os

from nnapi_py.ir.errors import bad_data
from nnapi_py.runtime.memory import MappedMemory
from nnapi_py_native.capi import ffi, lib


def map_hardware_buffer(address: int) -> MappedMemory:
    """The mapping is the memory's own, so it may outlive the buffer."""
    head = ffi.new("struct nn_hardware_buffer*")
    _copy_if_readable(address, memoryview(ffi.buffer(head)))
    if head.magic != lib.NN_HARDWARE_BUFFER_MAGIC:
        raise bad_data(
            "the AHardwareBuffer has been released, or is not from nnapi-py's "
            "AHardwareBuffer_allocate"
        )
    return MappedMemory(head.size, mmap.PROT_READ | mmap.PROT_WRITE, head.fd, 0)


def _copy_if_readable(address: int, destination: memoryview) -> None:
    """The kernel does the reading, because a bad address gives it an error and us a crash."""
    scratch = os.memfd_create("nnapi-py")
    try:
        os.write(scratch, ffi.buffer(ffi.cast("char*", address), len(destination)))
        os.preadv(scratch, [destination], 0)
    except OSError as error:
        if error.errno != errno.EFAULT:
            raise
    finally:
        os.close(scratch)
