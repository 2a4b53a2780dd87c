"""The headers, the library's symbols, the Python enums and the ctypes module agree."""

import ctypes
import json
import re
import shutil

import pytest

from capi_tests.capi.environments import CHECKOUT, compile_c, succeed
from nnapi_py import native
from nnapi_py.capi import installation
from nnapi_py.ir import enums
from nnapi_py.version import VERSION

HEADERS = sorted(installation.include_dir().rglob("*.h"))
NNAPI_HEADERS = [header for header in HEADERS if re.match("Neural|nnapi_py", header.name)]
EVERYTHING = "".join(f'#include "{header}"\n' for header in HEADERS)

# Each C enum, its Python twin, and the prefix that the twin's members leave out.
ENUMS = [
    ("OperandCode", enums.Type, ""),
    ("OperationCode", enums.Op, ""),
    ("FuseCode", enums.Fuse, "FUSED_"),
    ("PaddingCode", enums.Padding, "PADDING_"),
    ("PreferenceCode", enums.Preference, "PREFER_"),
    ("PriorityCode", enums.Priority, "PRIORITY_"),
    ("DeviceTypeCode", enums.DeviceType, "DEVICE_"),
    ("FeatureLevelCode", enums.FeatureLevel, "FEATURE_LEVEL_"),
    ("DurationCode", enums.Duration, "DURATION_"),
    ("ResultCode", enums.Result, ""),
]


def header_enums():
    text = (installation.include_dir() / "android" / "NeuralNetworksTypes.h").read_text()
    return {
        name: {key: int(value) for key, value in re.findall(r"ANEURALNETWORKS_(\w+) = (\d+)", body)}
        for body, name in re.findall(r"typedef enum \{(.*?)\} (\w+);", text, re.DOTALL)
    }


def exported_symbols():
    """But for those of the version NNAPI_PY_2, which capi_tests/ndk covers."""
    table = succeed("readelf", "--dyn-syms", "--wide", installation.library_path())
    found = re.findall(r" FUNC +\w+ +DEFAULT +\d+ (\w+)(?:@@(\w+))?", table)
    return {name: version for name, version in found if version != "NNAPI_PY_2"}


@pytest.fixture
def android():
    path = CHECKOUT.parent / "shared" / "conformance" / "abi.json"
    if not path.exists():
        pytest.skip("Android's ABI is not beside the checkout, in shared/conformance")
    return json.loads(path.read_text())


def test_every_enum_has_a_python_twin():
    assert set(header_enums()) == {name for name, _, _ in ENUMS}


@pytest.mark.parametrize(("name", "twin", "prefix"), ENUMS)
def test_python_enum_matches_the_header(name, twin, prefix):
    spelling = "L" if twin is enums.FeatureLevel else ""
    declared = {key.replace(prefix, spelling): value for key, value in header_enums()[name].items()}
    members = {k: int(v) for k, v in twin.__members__.items() if getattr(v, "is_nnapi", True)}
    deprecated = {key: getattr(native, f"ANEURALNETWORKS_{key}") for key in members if "OEM" in key}
    assert members == declared | deprecated


def test_onerts_codes_match_its_header():
    codes = [op for op in enums.Op if op.is_onert]
    assert [getattr(native, f"ANEURALNETWORKS_{op.name}") for op in codes] == codes


def test_exports_the_api_and_nothing_else():
    symbols = exported_symbols()
    declared = {
        name
        for header in NNAPI_HEADERS
        for name in re.findall(r"^\w.* (\w+)\(", header.read_text(), re.MULTILINE)
    }
    assert set(symbols) == declared
    versions = list(symbols.values())
    assert {version: versions.count(version) for version in versions} == {
        "LIBNEURALNETWORKS": 69,
        "LIBNEURALNETWORKS_PLATFORM": 6,
        "NNAPI_PY_1": 2,
        "ONERT": 1,
    }


def test_has_androids_soname_and_needs_no_libpython():
    dynamic = succeed("readelf", "--dynamic", installation.library_path())
    assert "[libneuralnetworks.so]" in re.search(r"\(SONAME\).*", dynamic)[0]
    assert "libpython" not in dynamic


def test_a_function_without_a_body_is_noticed(monkeypatch):
    from nnapi_py.capi import boundary, functions  # noqa: F401

    name = "ANeuralNetworksModel_finish"
    monkeypatch.setattr(boundary, "_implemented", boundary._implemented - {name})
    with pytest.raises(ImportError, match=name):
        boundary.connect(boundary._bridge)


@pytest.mark.parametrize("standard", ["c99", "c17", "c++11", "c++20"])
def test_each_header_stands_alone(standard):
    compiler, language = ("c++", "c++") if "++" in standard else ("cc", "c")
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    options = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    succeed(compiler, *options, "-x", language, *HEADERS)


def test_native_module_declares_every_function():
    for name in exported_symbols():
        assert getattr(native.lib, name).argtypes is not None
    assert native.lib.nnapi_py_version() == VERSION.encode()
    assert native.lib.ANeuralNetworks_getMaximumLoopTimeout() == 15 * 10**9
    assert ctypes.sizeof(native.ANeuralNetworksOperandType) == 24
    assert native.ANEURALNETWORKS_TENSOR_BOOL8 == 9
    with pytest.raises(AttributeError, match="PROTOTYPES"):
        _ = native.PROTOTYPES


def test_symbols_are_androids(android):
    ours = {name: version for name, version in exported_symbols().items() if "NEURAL" in version}
    assert ours == {name: entry["symbol_version"] for name, entry in android["functions"].items()}


def test_declarations_are_androids(android, tmp_path):
    """The compiler refuses a redeclaration that differs, and a false assertion."""
    values = android["constants"].copy()
    for enum in android["enums"].values():
        values |= enum
    lines = [f'_Static_assert({name} == {value}, "");' for name, value in values.items()]
    for name, entry in android["functions"].items():
        lines.append(f"{entry['returns']} {name}({', '.join(entry['parameters']) or 'void'});")
    for name, fields in android["structs"].items():
        lines.append(f"struct {name}_ {{ {'; '.join(fields)}; }};")
        lines.append(f'_Static_assert(sizeof({name}) == sizeof(struct {name}_), "");')
        for field in (re.search(r"\w+$", declaration)[0] for declaration in fields):
            theirs, ours = f"offsetof(struct {name}_, {field})", f"offsetof({name}, {field})"
            lines.append(f'_Static_assert({theirs} == {ours}, "");')
    (tmp_path / "abi.c").write_text(EVERYTHING + "\n".join(lines))
    compile_c(tmp_path / "abi.o", "-c", tmp_path / "abi.c")
    assert set(header_enums()) == set(android["enums"])
