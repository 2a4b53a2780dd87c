"""Python environments that hold the library, and C hosts built against them."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy

import nnapi_py
import nnapi_py_native

CHECKOUT = Path(__file__).parents[2]
HOSTS = Path(__file__).parent / "hosts"
PYTHON_NAME = f"python{sysconfig.get_python_version()}{sys.abiflags}"
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")


def run(*command, env=None, **options):
    """Run a command with no environment but `env`, as `env -i` does."""
    kept = ("LD_PRELOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS") if SANITIZED else ()
    env = {name: os.environ[name] for name in kept if name in os.environ} | (env or {})
    options.setdefault("timeout", 120)
    return subprocess.run(command, env=env, capture_output=True, text=True, **options)


def succeed(*command, **options):
    """Run a tool in our own environment, and return its output."""
    __tracebackhide__ = True
    options.setdefault("env", dict(os.environ))
    result = run(*command, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_c(output, *arguments):
    compiler = shlex.split(os.environ.get("CC", "cc"))
    sanitizers = ["-fsanitize=address,undefined"] if SANITIZED else []
    options = ["-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread", *sanitizers]
    libraries = [] if "-c" in arguments else ["-lm", "-ldl"]  # Clang warns of unused ones.
    succeed(*compiler, *options, "-o", output, *arguments, *libraries)
    return output


class Environment:
    """A Python and the directory in which it has nnapi_py_native."""

    def __init__(self, python, site, scratch):
        self.python = Path(python)
        self.site = Path(site)
        self.package = self.site / "nnapi_py_native"
        self.library = self.package / "lib" / "libneuralnetworks.so"
        self._scratch = scratch

    @classmethod
    def current(cls, scratch):
        return cls(sys.executable, Path(nnapi_py_native.__file__).parents[1], scratch)

    @classmethod
    def venv(cls, python, root, *options):
        """An empty virtual environment."""
        succeed(python, "-m", "venv", "--without-pip", *options, root)
        return cls(root / "bin" / "python", root / "lib" / PYTHON_NAME / "site-packages", root)

    def borrow_packages(self):
        """Install without pip: copy the compiled parts, and point at the rest."""
        shutil.copytree(Path(nnapi_py_native.__file__).parent, self.package)
        borrowed = [Path(package.__file__).parents[1] for package in (nnapi_py, numpy)]
        (self.site / "borrowed.pth").write_text("".join(f"{path}\n" for path in borrowed))
        return self

    def host(self, name):
        """The program of hosts/NAME.c, built on first use."""
        program = self._scratch / name
        if not program.exists():
            directory = self.library.parent
            link = [
                HOSTS / "host.c",
                f"-L{directory}",
                f"-Wl,-rpath,{directory}",
                "-lneuralnetworks",
            ]
            include = f"-I{self.package / 'include'}"
            compile_c(program, include, HOSTS / f"{name}.c", *([] if name == "loader" else link))
        return program

    def libpython(self):
        """The path of this Python's shared library, which need not exist."""
        script = "import sysconfig as s; print(s.get_config_var('LIBDIR'))"
        return Path(succeed(self.python, "-c", script).strip()) / f"lib{PYTHON_NAME}.so.1.0"
