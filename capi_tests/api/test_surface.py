"""What is public is a promise. A change here must only ever add."""

import dataclasses
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import nnapi_py

ENUMS = {"Fuse", "Op", "Padding", "Result", "Type"}
FUNCTIONS = {"device_names": "()", "library_path": "()", "load": "(path, signature=None)"}
CLASSES = {
    "Builder": {
        "add": "(self, op, /, *operands, out=None, **named)",
        "add_all": "(self, op, /, *operands, out=None, **named)",
        "constant": "(self, array, dtype=None, *, scale=0.0, zero_point=0, axis=0)",
        "finish": "(self, *outputs, names=None, relaxed=False)",
        "input": "(self, dtype, shape, *, name=None, scale=0.0, zero_point=0, axis=0)",
    },
    "CompiledModel": {
        "__call__": "(self, /, *inputs, **named)",
        "reset": "(self)",
        "signature": "(self, name)",
    },
    "Model": {
        "compile": "(self, devices=None)",
        **dict.fromkeys(["inputs", "outputs", "recorded_inputs", "recorded_outputs", "signatures"]),
    },
    "Value": dict.fromkeys(["dtype", "scale", "shape", "zero_point"]),
}
RECORDS = {
    "Out": ["dtype", "shape", "scale", "zero_point"],
    "Port": ["name", "dtype", "shape", "scale", "zero_point", "signature_name"],
}


def parameters(function):
    if isinstance(function, property):
        return None
    listed = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in listed]))


def test_the_exported_names():
    names = {*ENUMS, *FUNCTIONS, *CLASSES, *RECORDS, "NnapiError"}
    assert set(nnapi_py.__all__) == set(dir(nnapi_py)) == names
    assert {getattr(nnapi_py, name).__name__ for name in names} == names
    with pytest.raises(AttributeError, match="no attribute 'Runner'"):
        _ = nnapi_py.Runner


def test_the_signatures():
    assert {name: parameters(getattr(nnapi_py, name)) for name in FUNCTIONS} == FUNCTIONS
    for name, expected in CLASSES.items():
        members = vars(getattr(nnapi_py, name))
        public = (key for key in members if not key.startswith("_") or key == "__call__")
        assert {key: parameters(members[key]) for key in public} == expected
    for name, expected in RECORDS.items():
        assert [field.name for field in dataclasses.fields(getattr(nnapi_py, name))] == expected


def test_an_error_keeps_its_code_between_processes():
    error = pickle.loads(pickle.dumps(nnapi_py.NnapiError(nnapi_py.Result.BAD_STATE, "why")))
    assert (error.code, str(error)) == (nnapi_py.Result.BAD_STATE, "why")


def test_importing_the_package_loads_nothing_else():
    script = (
        "import sys, nnapi_py; print([m for m in sys.modules if m.startswith(('nnapi', 'numpy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['nnapi_py']\n"


def test_the_package_is_marked_as_typed():
    assert (Path(nnapi_py.__file__).parent / "py.typed").is_file()


def test_devices_may_be_listed_before_anything_else():
    script = """
import nnapi_py
assert nnapi_py.device_names()[-1] == "nnapi-reference"
b = nnapi_py.Builder()
model = b.finish(b.add(nnapi_py.Op.NEG, b.input("float32", [1])))
print(model.compile("nnapi-reference")([2])[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[-2.]\n"
