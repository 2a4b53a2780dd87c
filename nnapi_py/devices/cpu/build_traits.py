"""Run by the build: writes the traits of every instruction set, as C that any compiler takes.

An export can then be made for a set that this build lacks. The arguments are the file to write, the
C compiler, the rest of CC (as in "ccache gcc"), and the names of the sets in order. Only the
preprocessor runs, with empty stand-ins for the system's headers, since those of another processor
are not installed.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS = Path(__file__).parent / "kernels"


def write_stand_ins(folder: Path) -> None:
    for source in KERNELS.rglob("*.[ch]"):
        for name in re.findall(r"#include <(.+?)>", source.read_text("utf-8")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()


def traits_of(isa: str, preprocess: list[str]) -> str:
    text = subprocess.check_output([*preprocess, f"-DISA={isa}"], text=True)
    (initializer,) = re.findall(r"struct isa_traits traits = (\{.*?\})", text, re.DOTALL)
    return " ".join(initializer.split())


if __name__ == "__main__":
    output, compiler, rest_of_cc, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as stand_ins:
        write_stand_ins(Path(stand_ins))
        source = str(KERNELS / "simd/traits.h")
        flags = ["-E", "-P", "-nostdinc", f"-I{stand_ins}", "-xc"]
        command = [compiler, *shlex.split(rest_of_cc), *flags, source]
        rows = "".join(f"    {traits_of(name, command)},\n" for name in names)
    Path(output).write_text(
        '#include "kernel_set.h"\n\n'
        f"static const struct isa_traits traits[] = {{\n{rows}}};\n\n"
        "const struct isa_traits* cpu_isa_traits(int32_t isa) {\n    return &traits[isa];\n}\n"
    )
