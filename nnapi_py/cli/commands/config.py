"""nnapi-py config: what a build needs to find the library."""

import shlex
from argparse import Namespace

from nnapi_py.capi import installation


def main(options: Namespace) -> int:
    flags = []
    if options.cflags:
        flags += installation.compile_flags()
    if options.libs:
        flags += installation.link_flags()
    paths = {
        "library": installation.library_path(),
        "include_dir": installation.include_dir(),
        "pkgconfig_dir": installation.pkgconfig_dir(),
        "cmake_dir": installation.cmake_dir(),
    }
    lines = [shlex.join(flags)] if flags else []
    lines += [str(path) for name, path in paths.items() if getattr(options, name)]
    print("\n".join(lines))
    return 0
