"""Where Android would crash, the caller gets a code and a message."""

import ctypes
import threading

import pytest

from capi_tests.harness import REFERENCE, ask, call, devices, function, refused
from capi_tests.runtime.samples import increment
from nnapi_py.ir.enums import Result
from nnapi_py.native import lib


def test_a_bad_handle_is_told_apart(client):
    freed = ask("Model_create", ctypes.c_void_p)
    function("Model_free")(freed)
    for handle, code, words in (
        (None, Result.UNEXPECTED_NULL, "the model is NULL"),
        (freed, Result.BAD_DATA, "was freed"),
        (0xDEADBEEF, Result.BAD_DATA, "is not a handle"),
        (
            devices()[REFERENCE],
            Result.BAD_DATA,
            "ANeuralNetworksDevice, not an ANeuralNetworksModel",
        ),
    ):
        error = refused(call, "Model_finish", handle)
        assert error.code is code
        assert words in error.message


@pytest.mark.parametrize(
    "kind", ["Compilation", "Execution", "Burst", "Event", "Memory", "MemoryDesc"]
)
def test_a_free_of_the_wrong_kind_or_of_null_frees_nothing(client, capfd, kind):
    model = increment(client)
    function(f"{kind}_free")(None)
    assert capfd.readouterr().err == ""
    function(f"{kind}_free")(model.handle)
    assert f"not an ANeuralNetworks{kind}\n" in capfd.readouterr().err
    assert model.compile().run()[0].tolist() == [1] * 4


def test_an_execution_outlives_its_model_and_its_compilation(client):
    model = increment(client)
    compilation = model.compile()
    execution = compilation.execution().bind()
    function("Model_free")(model.handle)
    function("Compilation_free")(compilation.handle)
    call("Execution_compute", execution.handle)
    assert execution.results()[0].tolist() == [1] * 4


def test_each_thread_has_its_own_last_error():
    refused(call, "Model_finish", None)
    thread = threading.Thread(target=function("Compilation_finish"), args=(None,))
    thread.start()
    thread.join()
    assert lib.nnapi_py_last_error() == b"Model_finish: the model is NULL"


def test_there_are_no_extensions(client):
    device, model = devices()[REFERENCE], client.model()
    assert ask("Device_getExtensionSupport", ctypes.c_bool, device, b"com.example") is False
    for name in ("Model_getExtensionOperandType", "Model_getExtensionOperationType"):
        error = refused(ask, name, ctypes.c_int32, model.handle, b"com.example", 0)
        assert error.code is Result.BAD_DATA
        assert "no extension 'com.example'" in error.message
