"""An image holds no address, and its runner needs neither Python nor an operating system."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CPU, Network
from capi_tests.devices.cpu.test_control_flow import loop, model_of
from capi_tests.devices.cpu.test_running import every_kernel
from capi_tests.harness import call, constant, refused, temporary, tensor
from nnapi_py.devices import cpu
from nnapi_py.devices.cpu import c_source, device, plan
from nnapi_py.devices.cpu.lowering import RULES
from nnapi_py.devices.cpu.program import Kernel, Work
from nnapi_py.ir.enums import Op, Result, Type

KERNELS = Path(cpu.__file__).parent / "kernels"


@pytest.fixture
def images(monkeypatch):
    made, real = [], device.compile_image
    monkeypatch.setattr(device, "compile_image", lambda *a: made.append(real(*a)) or made[-1])
    return made


def test_two_compiles_give_the_same_bytes(client, images):
    net = Network("int8")
    model = net.model(client, every_kernel(net))
    model.compile(CPU), model.compile(CPU)
    first, second = images
    assert first.records == second.records
    assert b"".join(first.constant_bytes()) == b"".join(second.constant_bytes())
    assert {"gemm", "softmax"} <= set(first.kernels)


MAIN = """
#include <stdio.h>
#include "runner.h"
#include "generic/numbers.h"
static _Alignas(64) const unsigned char constants[] = {%s};
%s
int main(void) {
    static _Alignas(64) char arena[1 << 14];
    float input[3] = {1, -2, 3}, output[3];
    const uintptr_t buffers[] = {(uintptr_t)input, (uintptr_t)output};
    struct failure failure;
    if (arena_bytes(model) > sizeof arena) return 100;
    int outcome = run_plan(model, arena, buffers, &(struct run_options){0}, &failure);
    printf("%%g %%g %%g", output[0], output[1], output[2]);
    return outcome;
}
"""


def test_an_image_with_a_loop_runs_as_freestanding_c(client, images, monkeypatch, tmp_path):
    def step(body, inputs, outputs):
        body.operation(Op.MUL, [inputs[0], constant([2.0, 3.0, 0.5]), 0], outputs)

    monkeypatch.setenv("NNAPI_PY_ISA", "portable")
    x = tensor([1.0, -2.0, 3.0])
    model_of(client, loop(client, 3, [x], step), [x]).compile(CPU)
    (image,) = images
    numbers = ",".join(map(str, b"".join(image.constant_bytes())))
    main = tmp_path / "main.c"
    main.write_text(MAIN % (numbers, c_source.definitions(image, "model", "constants")))
    flags = ["-DNNAPI_FREESTANDING", "-Wall", "-Werror", f"-I{KERNELS}"]
    subprocess.run(["cc", "-c", *flags, KERNELS / "plan.c"], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["nm", "-uj", "plan.o"], cwd=tmp_path, text=True).split()
    assert {name for name in needed if not name.startswith("_")} <= {"memcpy", "memset"}
    names = [*image.kernels, "numbers", "arithmetic"]
    sources = [path for name in names for path in KERNELS.glob(f"*/{name}.c")]
    subprocess.run(["cc", "-O1", *flags, main, "plan.o", *sources, "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == b"8 -54 0.375"


CHECKED_COPY = """
#include "kernel.h"
void checked_copy(const struct call* call, int begin, int end, char* scratch) {
    for (int at = begin; at < end; at++) {
        const float value = ((const float*)call->input)[at];
        if (value < 0) report_failure(call, (int64_t)value);
        ((float*)call->output)[at] = value;
    }
}
"""


@pytest.fixture
def checked_abs(monkeypatch, tmp_path):
    """Makes ABS a kernel that fails on a negative number, as GATHER does on a bad index."""
    command = ["cc", "-shared", "-fPIC", f"-I{KERNELS}", "-xc", "-", "-o", tmp_path / "kernel.so"]
    subprocess.run(command, input=CHECKED_COPY, text=True, check=True)
    address = ctypes.cast(ctypes.CDLL(tmp_path / "kernel.so").checked_copy, ctypes.c_void_p).value
    real = plan._kernel_address
    monkeypatch.setattr(
        plan, "_kernel_address", lambda isa, name: address if name == "check" else real(isa, name)
    )

    def lower(values, unit):
        view = values[unit.args["input"]]
        result = values.program.like(view)
        failure = unit.failure("input", "holds {}; it must not be negative")
        step = Kernel("check", "struct range", exact=True), {}, Work(view.size, 1e6), failure
        values.program.emit(*step, input=view, output=result)
        return result

    rules = RULES[Op.ABS]
    monkeypatch.setitem(
        rules, Type.TENSOR_FLOAT32, rules[Type.TENSOR_FLOAT32]._replace(lower=lower)
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_a_step_that_fails_names_its_operation_and_the_value(
    client, checked_abs, monkeypatch, threads
):
    def step(body, inputs, outputs):
        body.operation(Op.SUB, [inputs[0], constant([10.0]), 0], [less := temporary()])
        body.operation(Op.ABS, [less], outputs)

    monkeypatch.setenv("NNAPI_PY_THREADS", str(threads))
    x = tensor(np.full(9, 50.0))
    execution = model_of(client, loop(client, 3, [x], step), [x]).compile(CPU).execution()
    call("Execution_setReusable", execution.handle, True)
    execution.bind()
    for _ in range(3):
        x.value[7] = 50
        call("Execution_compute", execution.handle)
        assert execution.results()[0].tolist() == [20] * 9
        x.value[7] = 23
        error = refused(call, "Execution_compute", execution.handle)
        assert error.code is Result.OP_FAILED
        assert error.message.endswith(
            "operation 0 (WHILE): operation 2 (ABS): input 0 holds -7; it must not be negative"
        )
