"""The programs of one context, each built when a plan first needs it."""

import functools
import threading
import weakref
from importlib import resources
from pathlib import Path
from typing import cast

import pyopencl as cl

# pyopencl.Program would add its own disk cache, warnings and temporary files.
from pyopencl._cl import _Program as Program

from nnapi_py.devices.opencl import binaries
from nnapi_py.devices.opencl.host import driver_at_work
from nnapi_py.devices.opencl.schedule import Variant

OPTIONS = "-cl-std=CL1.2 -w"  # Some compilers print their warnings.
_generating = threading.Lock()  # pyopencl warns if two threads make kernels at once.


@functools.cache
def source_of(kernel: str) -> str:
    folder = resources.files("nnapi_py.devices.opencl") / "kernels"
    common, own = ((folder / f"{name}.cl").read_text("ascii") for name in ("common", kernel))
    return f'{common}#line 1 "{kernel}.cl"\n{own}'


class Programs:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._device = device
        self._built: dict[Variant, Program] = {}
        self._spare_kernels: dict[Variant, list[cl.Kernel]] = {}

    def lend_kernel(self, variant: Variant, borrower: object) -> cl.Kernel:
        """A kernel object of the borrower's own, for as long as that lives.

        They are reused because pyopencl generates Python code for each, which it never frees.
        """
        with _generating:
            spare = self._spare_kernels.setdefault(variant, [])
            kernel = spare.pop() if spare else cl.Kernel(self._built[variant], variant.name)
        weakref.finalize(borrower, spare.append, kernel).atexit = False
        return kernel

    def require(self, variant: Variant, cache_directory: str | None) -> None:
        """Have the program ready, and a sound copy of it in the directory if there is one."""
        options = f"{OPTIONS} {variant.options}"
        if cache_directory is None:
            self._build_once(variant, options, None)
            return
        device = self._device
        identity = f"{device.platform.name}\n{device.name}\n{variant.options}"
        versions = f"{device.platform.version}\n{device.version}\n{device.driver_version}"
        recipe = f"{identity}\n{versions}\n{options}\n{source_of(variant.name)}"
        path = Path(cache_directory, binaries.file_name(variant.name, identity))
        saved = binaries.load(path, recipe)
        if not self._build_once(variant, options, saved):
            with driver_at_work():
                [binary] = cast(
                    list[bytes], self._built[variant].get_info(cl.program_info.BINARIES)
                )
            binaries.save(path, recipe, binary)

    def _build_once(self, variant: Variant, options: str, saved: bytes | None) -> bool:
        """Gives whether `saved` is a usable binary, as far as is known."""
        if variant in self._built:
            return saved is not None
        with driver_at_work():
            restored = self._restore(saved, options) if saved else None
            if variant not in self._built:  # Another thread may have come first.
                self._built[variant] = restored or self._compile(variant, options)
        return restored is not None

    def _restore(self, binary: bytes, options: str) -> Program | None:
        try:
            program = Program(self._context, [self._device], [binary])
            program._build(options.encode())
        except cl.Error:
            return None
        return program

    def _compile(self, variant: Variant, options: str) -> Program:
        program = Program(self._context, source_of(variant.name))
        try:
            program._build(options.encode())
        except cl.Error as error:
            error.add_note(str(program.get_build_info(self._device, cl.program_build_info.LOG)))
            raise
        return program
