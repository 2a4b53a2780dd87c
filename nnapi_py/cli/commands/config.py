"""nnapi-py config: what a build needs to find the library."""

import shlex
from argparse import Namespace

from nnapi_py.capi import installation
from nnapi_py.ir.enums import FeatureLevel

_FLAGS = {
    "--cflags": installation.compile_flags,
    "--android": installation.android_flags,
    "--libs": installation.link_flags,
}
_PATHS = {
    "--include-dir": installation.include_dir,
    "--pkgconfig-dir": installation.pkgconfig_dir,
    "--cmake-dir": installation.cmake_dir,
}


def main(options: Namespace) -> int:
    flags = [flag for name, find in _FLAGS.items() if name in options.answers for flag in find()]
    if flags:
        print(shlex.join(flags))
    for name in options.answers:
        if name == "--library":
            print(installation.library_path_for(options.level or FeatureLevel.L8))
        elif name in _PATHS:
            print(_PATHS[name]())
    return 0
