"""nnapi-py config: what a build needs to find the library."""

import shlex
from argparse import Namespace

from nnapi_py.capi import installation

_FLAGS = {
    "--cflags": installation.compile_flags,
    "--android": installation.android_flags,
    "--libs": installation.link_flags,
}
_PATHS = {
    "--library": installation.library_path,
    "--include-dir": installation.include_dir,
    "--pkgconfig-dir": installation.pkgconfig_dir,
    "--cmake-dir": installation.cmake_dir,
}


def main(options: Namespace) -> int:
    flags = [flag for name, find in _FLAGS.items() if name in options.answers for flag in find()]
    if flags:
        print(shlex.join(flags))
    for name in options.answers:
        if name in _PATHS:
            print(_PATHS[name]())
    return 0
