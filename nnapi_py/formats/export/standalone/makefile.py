"""The Makefile of a standalone export."""

import re
from collections.abc import Iterable

from nnapi_py.formats.export.common import umask_command
from nnapi_py.formats.export.standalone.kernel_files import GENERIC
from nnapi_py.version import VERSION
from nnapi_py_native.instruction_sets import (
    CLANG_FLAGS,
    FLAGS,
    GCC_FLAGS,
    KERNEL_FLAGS,
    PROCESSORS,
)

BOARD_COMPILER = "arm-none-eabi-gcc"

_MAKEFILE = """\
# Written by nnapi-py export. `make` builds lib{name}.a, which {name}.h describes, and `run`.
# It takes GCC or Clang. CC, CFLAGS and LDFLAGS may be set, as in `make LDFLAGS=-static`.
{cross}
ifeq ($(origin AR),default)
AR = $(shell $(CC) -print-prog-name=ar)
endif
CFLAGS ?= -Wall -Wextra

{sources}
# Exports may share a program, and then share their kernels. With a function named after the
# release, those of different releases fail to link instead.
COMMON_FLAGS = -std=gnu11 {form_flags} -ffunction-sections -fdata-sections \\
    -Dinstance_create=instance_create_{release}
ISA_FLAGS = -DISA={isa}{isa_flags}
KERNEL_FLAGS = $(ISA_FLAGS) -fvisibility=hidden -fno-fast-math {kernel_flags}
GCC_FLAGS = {gcc_flags}
CLANG_FLAGS = {clang_flags}
COMPILER := $(if $(findstring clang,$(shell $(CC) --version)),CLANG,GCC)

LIBRARY_OBJECTS = $(patsubst %.c,objects/%.o,$(MODEL_SOURCES) $(KERNEL_SOURCES))
PROGRAM_OBJECTS = $(patsubst %.c,objects/%.o,$(PROGRAM_SOURCES))

run: $(PROGRAM_OBJECTS) lib{name}.a
\t{umask}$(CC) $(CFLAGS) $^ -o $@ -Wl,--gc-sections $(LDFLAGS) {libraries}

lib{name}.a: $(LIBRARY_OBJECTS)
\trm -f $@
\t{umask}$(AR) qcs $@ $^

$(KERNEL_SOURCES:%.c=objects/%.o): EXTRA_FLAGS = $(KERNEL_FLAGS) $($(COMPILER)_FLAGS)
objects/kernels/{generic}%.o objects/firmware/kernels/{generic}%.o: ISA_FLAGS = -DISA=portable
objects/{name}.o: {name}_weights.bin
objects/%.o: %.c $(HEADERS) Makefile objects/settings
\t@{umask}mkdir -p $(@D)
\t{umask}$(CC) $(COMMON_FLAGS) $(CFLAGS) $(EXTRA_FLAGS) -c $< -o $@

# Another compiler or other flags make everything anew.
export SETTINGS = $(CC) $(CFLAGS) $(LDFLAGS)
objects/settings: ALWAYS
\t@{umask}mkdir -p $(@D); printenv SETTINGS | cmp -s - $@ || printenv SETTINGS > $@

clean::
\trm -f run lib{name}.a $(LIBRARY_OBJECTS) $(PROGRAM_OBJECTS) objects/settings

.PHONY: ALWAYS clean
{board}"""

_CROSS = """
ifeq ($(origin CC),default)
CC = $(if $(filter {processor},$(shell uname -m)),cc,{processor}-linux-gnu-gcc)
endif"""

_BOARD = """
# A whole program for a Cortex-M board: `make -s emulate < inputs.raw > outputs.raw` runs it.
BOARD = mps2-an386
BOARD_CC = {compiler}
BOARD_CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16
BOARD_SOURCES = $(MODEL_SOURCES) $(KERNEL_SOURCES) board/board.c board/main.c
BOARD_OBJECTS = $(patsubst %.c,objects/firmware/%.o,$(BOARD_SOURCES))

firmware.elf: $(BOARD_OBJECTS) board/board.ld
\t{umask}$(BOARD_CC) -mthumb $(BOARD_CFLAGS) $(BOARD_OBJECTS) -o $@ -nostartfiles \\
\t    --specs=nano.specs -T board/board.ld -Wl,--gc-sections -lm

objects/firmware/{name}.o: {name}_weights.bin
objects/firmware/%.o: %.c $(HEADERS) Makefile objects/board_settings
\t@{umask}mkdir -p $(@D)
\t{umask}$(BOARD_CC) $(COMMON_FLAGS) -mthumb $(BOARD_CFLAGS) $(KERNEL_FLAGS) $(GCC_FLAGS) \\
\t    $(REPORTS) -c $< -o $@

export BOARD_SETTINGS = $(BOARD_CC) $(BOARD_CFLAGS)
objects/board_settings: ALWAYS
\t@{umask}mkdir -p $(@D); printenv BOARD_SETTINGS | cmp -s - $@ || printenv BOARD_SETTINGS > $@

emulate: firmware.elf
\tqemu-system-arm -machine $(BOARD) -display none -serial none -monitor none -semihosting \\
\t    -kernel firmware.elf

clean::
\trm -f firmware.elf $(BOARD_OBJECTS) objects/board_settings

.PHONY: emulate
"""


def makefile(name: str, isa: str, files: Iterable[str], freestanding: bool, mode: int) -> str:
    groups: dict[str, list[str]] = {}
    for path in files:
        groups.setdefault(_variable_for(path), []).append(path)
    has_board, umask = bool(groups.pop("BOARD", None)), umask_command(mode)
    processor = PROCESSORS[isa]
    return _MAKEFILE.format(
        name=name,
        isa=isa,
        generic=GENERIC,
        cross=_CROSS.format(processor=processor) if processor in ("aarch64", "x86_64") else "",
        sources="".join(
            " \\\n    ".join([f"{variable} =", *paths]) + "\n" for variable, paths in groups.items()
        ),
        form_flags="-O2 -DNNAPI_FREESTANDING" if freestanding else "-O3 -fPIC -pthread",
        release=re.sub(r"\W", "_", VERSION),
        isa_flags=FLAGS[isa] and f" {FLAGS[isa]}",
        kernel_flags=" ".join(KERNEL_FLAGS),
        gcc_flags=" ".join(GCC_FLAGS),
        clang_flags=" ".join(CLANG_FLAGS),
        libraries="-lm" if freestanding else "-lm -pthread",
        umask=umask,
        board=_BOARD.format(name=name, umask=umask, compiler=BOARD_COMPILER) if has_board else "",
    )


def _variable_for(path: str) -> str:
    if path.endswith(".h"):
        return "HEADERS"
    if path.startswith("board/"):
        return "BOARD"
    if path.startswith(("kernels/simd/", f"kernels/{GENERIC}")):
        return "KERNEL_SOURCES"
    return "PROGRAM_SOURCES" if path.startswith("program/") else "MODEL_SOURCES"
