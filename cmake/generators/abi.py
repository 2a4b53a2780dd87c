"""Reads the ABI from the headers, for the generators beside this file. Build time only."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_HEADERS = _ROOT / "include" / "android"


def _declarations(header: Path) -> str:
    """The header without its comments and preprocessor lines."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text("utf-8"), flags=re.DOTALL)
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    return re.sub(r"^#.*", "", text, flags=re.MULTILINE)


_HARDWARE_BUFFER = "typedef struct AHardwareBuffer AHardwareBuffer;"  # From hardware_buffer.h.
TYPES = _HARDWARE_BUFFER + _declarations(_HEADERS / "NeuralNetworksTypes.h")
TYPES += _declarations(_HEADERS / "NeuralNetworksEx.h").partition("int ANeuralNetworks")[0]
BRIDGE = _declarations(_ROOT / "nnapi_py" / "capi" / "shim" / "bridge.h")
_OPAQUE = re.findall(r"typedef struct (\w+) \1;", TYPES)


# The functions that came after feature level 1, by the start of their names. Later rows win.
_LATER_FUNCTIONS = {
    2: "Model_relax",
    3: """_getDevice Device_get Burst_ Model_getSupported Model_setOperandSymm Model_getExtension
        Model_setOperandExtension Compilation_createForDevices Compilation_setCaching
        Execution_compute Execution_burst Execution_get Execution_setMeasureTiming
        Memory_createFromAHardwareBuffer""",
    4: """MemoryDesc_ Memory_createFromDesc Memory_copy Device_wait _getDefaultLoop _getMaximumLoop
        Model_setOperandValueFromModel Compilation_setPriority Compilation_setTimeout
        Execution_setTimeout Execution_setLoopTimeout Execution_startComputeWith Event_create
        Event_get""",
    5: "_getRuntimeFeatureLevel Compilation_getPreferred Execution_enable Execution_setReusable",
    8: "Compilation_addExtensionAttribute Execution_addExtensionAttribute",
}
# Android has them in its C library, so a program expects them whichever library it links.
PROPERTY_EXPORTS = ["__system_property_*", "android_get_*"]


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str

    @property
    def python_type(self) -> str:
        """The type that Python sees: a handle or the address of a buffer is a plain integer."""
        pointee = "|".join([*_OPAQUE, "void"])
        return re.sub(rf"^(const )?({pointee}) ?\*", "uintptr_t", self.type)


@dataclass(frozen=True)
class Function:
    returns: str
    name: str
    parameters: tuple[Parameter, ...]
    symbol_version: str

    @property
    def level(self) -> int | None:
        """The first feature level that has it, from 1 to 8, or None if Android lacks it."""
        if not self.symbol_version.startswith("LIBNEURALNETWORKS"):
            return None
        short = self.name.removeprefix("ANeuralNetworks")
        rows = _LATER_FUNCTIONS.items()
        return max((n for n, names in rows if short.startswith(tuple(names.split()))), default=1)

    @property
    def prototype(self) -> str:
        parameters = ", ".join(f"{p.type} {p.name}" for p in self.parameters) or "void"
        return f"{self.returns} {self.name}({parameters})"

    @property
    def python_parameters(self) -> str:
        return ", ".join(parameter.python_type for parameter in self.parameters) or "void"


def _parameters(text: str) -> tuple[Parameter, ...]:
    pairs = re.findall(r"([^,;]*[\s*])(\w+)\s*(?:[,;]|$)", text)
    return tuple(Parameter(" ".join(type_.split()), name) for type_, name in pairs)


def _functions(header: Path, symbol_version: str) -> list[Function]:
    found = re.findall(r"(\w[\w *]*?)\s+(\w+)\s*\(([^)]*)\);", _declarations(header))
    return [
        Function(returns, name, _parameters(parameters), symbol_version)
        for returns, name, parameters in found
    ]


def version_script(functions: list[Function], others: list[str]) -> str:
    """The linker's list of exports. `others` are names or patterns that no NNAPI header has."""
    versions: dict[str, list[str]] = {}
    for function in functions:
        versions.setdefault(function.symbol_version, []).append(function.name)
    return "".join(
        f"{version} {{ global: {'; '.join(names)}; local: *; }};\n"
        for version, names in (versions | {"NNAPI_PY_2": others}).items()
    )


# Android's and onert's functions, which Python implements, and ours, which the front library does.
FUNCTIONS = [
    *_functions(_HEADERS / "NeuralNetworks.h", "LIBNEURALNETWORKS"),
    *_functions(_HEADERS / "NeuralNetworksExtensions.h", "LIBNEURALNETWORKS_PLATFORM"),
    *_functions(_HEADERS / "NeuralNetworksEx.h", "ONERT"),
]
ADDITIONS = _functions(_HEADERS.parent / "nnapi_py.h", "NNAPI_PY_1")

STRUCTS = {
    name: _parameters(fields)
    for name, fields in re.findall(r"typedef struct (\w+) \{(.*?)\}", TYPES, re.DOTALL)
}
CONSTANTS = dict(
    re.findall(r"(\w+) = (\d+)", TYPES + _declarations(_HEADERS / "NeuralNetworksOEM.h"))
)

# Tells a library and a module from different builds apart.
CHECKSUM = zlib.crc32(repr((FUNCTIONS, TYPES.split(), BRIDGE.split())).encode())

# The table of Python functions, which the module fills and the library calls.
TABLE = "\n".join(
    [
        "#include <android/NeuralNetworksEx.h>",
        "#include <android/NeuralNetworksExtensions.h>",
        f"#define NN_CHECKSUM {CHECKSUM}u",
        "struct nn_table {",
        *(f"    {f.returns} (*{f.name})({f.python_parameters});" for f in FUNCTIONS),
        "};",
        "",
    ]
)
