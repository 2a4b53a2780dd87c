import ctypes
import threading

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    Compilation,
    Operand,
    ask,
    c_type,
    call,
    constant,
    devices,
    function,
    output,
    refused,
    temporary,
    tensor,
    u32,
)
from capi_tests.runtime.samples import chain, increment, relu
from nnapi_py.devices import registry
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.ir.enums import Duration, Op, Result, Type

CPU_DEVICES = [REFERENCE, "nnapi-cpu"]


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_a_small_buffer_reports_the_shape_that_it_needs(client, device):
    execution = relu(client, (0, 3)).finish().compile(device).execution()
    execution.bind_inputs(np.ones((4, 3)))
    buffer = np.zeros(3, np.float32)
    call("Execution_setOutput", execution.handle, 0, None, client.address(buffer), 12)
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.OUTPUT_INSUFFICIENT_SIZE
    assert "output 0 has shape [4,3] and needs 48 bytes; its buffer has 12" in error.message
    dims = u32([0, 0])
    code = function("Execution_getOutputOperandDimensions")(execution.handle, 0, dims)
    assert (code, list(dims)) == (Result.OUTPUT_INSUFFICIENT_SIZE, [4, 3])
    assert not buffer.any()


def test_a_shape_from_data_is_refused_before_it_is_allocated(client):
    model = client.model().operation(Op.FILL, [tensor([30000, 30000]), 1.0], [output()])
    assert refused(model.finish().compile().run).code is Result.OUTPUT_INSUFFICIENT_SIZE


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_one_compilation_serves_more_shapes_than_it_caches(client, device):
    compilation = relu(client, (0, 0)).finish().compile(device)
    for rows in [*range(1, 13), 1]:
        values = np.arange(rows * 2.0).reshape(rows, 2) - 3
        np.testing.assert_array_equal(compilation.run(values)[0], np.maximum(values, 0))


@pytest.mark.parametrize("device", CPU_DEVICES)
@pytest.mark.parametrize("shift", [0, 1, 3])
def test_padded_and_unaligned_buffers_keep_their_other_bytes(client, device, shift):
    execution = increment(client).compile(device).execution()
    source, sink = np.full((2, 80), 0xEE, np.uint8)
    source[shift : shift + 16] = np.arange(4, dtype=np.float32).view(np.uint8)
    call("Execution_enableInputAndOutputPadding", execution.handle, True)
    call("Execution_setInput", execution.handle, 0, None, client.address(source) + shift, 64)
    call("Execution_setOutput", execution.handle, 0, None, client.address(sink) + shift, 64)
    call("Execution_compute", execution.handle)
    assert sink[shift : shift + 16].view(np.float32).tolist() == [1, 2, 3, 4]
    assert (np.delete(sink, range(shift, shift + 16)) == 0xEE).all()


@pytest.mark.parametrize(
    ("given", "length", "words"),
    [
        (None, 24, "give a type with its full shape"),
        (c_type(Type.TENSOR_FLOAT32, (2, 4)), 32, "but the model declares [?,3]"),
        (c_type(Type.TENSOR_FLOAT32, (2, 3)), 20, "length of 20 bytes"),
        (c_type(Type.TENSOR_FLOAT32, (2, 3)), 64, "enableInputAndOutputPadding"),
    ],
)
def test_a_refused_input_can_be_set_again(client, given, length, words):
    execution = relu(client, (0, 3)).finish().compile().execution()
    data = client.address(np.zeros(16))
    error = refused(call, "Execution_setInput", execution.handle, 0, given, data, length)
    assert error.code is Result.BAD_DATA
    assert words in error.message
    call("Execution_compute", execution.bind().handle)
    assert execution.results()[0].tolist() == [[0, 0, 0], [1, 2, 3]]


def test_compute_names_what_is_not_set(client):
    execution = increment(client).compile().execution().bind_inputs()
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.BAD_DATA
    assert "output 0 is not set" in error.message
    assert refused(execution.shape, 0).code is Result.BAD_STATE


@pytest.mark.parametrize("side", ["Input", "Output"])
def test_omitting_what_an_operation_needs_fails_at_compute(client, side):
    execution = increment(client).compile().execution()
    call(f"Execution_set{side}", execution.handle, 0, None, None, 0)
    (execution.bind_outputs if side == "Input" else execution.bind_inputs)()
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.OP_FAILED
    assert f"{side.lower()} 0 is omitted" in error.message


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_only_a_reusable_execution_runs_again_and_it_reads_anew(client, device):
    compilation, values = increment(client).compile(device), np.zeros(4, np.float32)
    once = compilation.execution().bind()
    call("Execution_compute", once.handle)
    assert refused(call, "Execution_compute", once.handle).code is Result.BAD_STATE
    execution = compilation.execution()
    call("Execution_setReusable", execution.handle, True)
    execution.bind(values)
    burst = client.create("Burst_create", compilation.handle)
    for step, (name, *args) in enumerate(
        [["Execution_compute"], ["Execution_burstCompute", burst]]
    ):
        values[:] = step
        call(name, execution.handle, *args)
        assert execution.results()[0].tolist() == [step + 1] * 4


def test_a_scalar_bool_may_be_an_input_and_any_byte_is_true(client):
    nchw = Operand(Type.BOOL, role="input", value=np.array(7, np.uint8))
    image = tensor(np.arange(4.0).reshape(1, 1, 2, 2))
    model = client.model().operation(Op.SPACE_TO_DEPTH, [image, 2, nchw], [output()])
    assert model.finish().compile().run()[0].shape == (1, 4, 1, 1)


@pytest.fixture
def cpu_lacks_sin(monkeypatch):
    monkeypatch.delitem(CpuDevice.operations, Op.SIN)


@pytest.mark.usefixtures("cpu_lacks_sin")
def test_a_graph_is_split_between_devices_and_an_output_is_read_again(client):
    x, doubled, sine, total = tensor([0.0, 1.0]), output(), temporary(), output()
    model = client.model().operation(Op.ADD, [x, x, 0], [doubled])
    model.operation(Op.SIN, [doubled], [sine]).operation(Op.ADD, [sine, doubled, 0], [total])
    assert model.finish().supported("nnapi-cpu") == [True, False, True]
    first, second = model.compile().run()
    assert first.tolist() == [0, 2]
    np.testing.assert_allclose(second, [0, 2.9092974], rtol=1e-6)
    error = refused(model.compile, "nnapi-cpu")
    assert error.code is Result.BAD_DATA
    assert "operation 1 (SIN) runs on none of the devices (nnapi-cpu: it has no SIN)" in str(error)


@pytest.mark.usefixtures("cpu_lacks_sin")
def test_constants_are_folded_so_that_the_fast_device_takes_the_rest(client):
    weights = temporary()
    model = client.model().operation(Op.SIN, [constant([0.0, 0.0])], [weights])
    model.operation(Op.ADD, [tensor([1.0, 2.0]), weights, 0], [output()]).finish()
    assert model.compile("nnapi-cpu").run()[0].tolist() == [1, 2]


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_durations_are_measured_only_on_request(client, device):
    compilation = chain(client, 3, 100_000).compile(device)
    answers = []
    for measure in (False, True):
        execution = compilation.execution().bind()
        call("Execution_setMeasureTiming", execution.handle, measure)
        call("Execution_compute", execution.handle)
        name = "Execution_getDuration"
        answers.append([ask(name, ctypes.c_uint64, execution.handle, kind) for kind in Duration])
    assert answers[0] == [2**64 - 1] * 4
    hardware, driver, *fenced = answers[1]
    assert 0 < hardware <= driver < 2**63
    assert fenced == [hardware, driver]


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_a_timeout_stops_the_work(client, device):
    execution = chain(client, 200, 100_000).compile(device).execution().bind()
    call("Execution_setTimeout", execution.handle, 200_000)
    assert refused(call, "Execution_compute", execution.handle).code.name.startswith("MISSED")
    assert (execution.buffers[0] == 0xA5).all()


def test_a_compilation_heeds_its_timeout(client):
    device = ctypes.c_void_p(devices()[REFERENCE])
    name = "Compilation_createForDevices"
    compilation = client.create(name, increment(client).handle, ctypes.byref(device), 1)
    call("Compilation_setTimeout", compilation, 1)
    assert refused(call, "Compilation_finish", compilation).code.name.startswith("MISSED")


@pytest.mark.parametrize("dims", [(2, 3), (0, 3)], ids=["at finish", "at compute"])
def test_a_device_is_given_the_deadline_to_prepare_by(client, monkeypatch, dims):
    reference, deadlines = registry.reference_device(), []

    def prepare(partition, options, real=reference.prepare):
        deadlines.append(options.control.deadline)
        return real(partition, options)

    monkeypatch.setattr(reference, "prepare", prepare)
    device, model = ctypes.c_void_p(devices()[REFERENCE]), relu(client, dims).finish()
    handle = client.create("Compilation_createForDevices", model.handle, ctypes.byref(device), 1)
    call("Compilation_setTimeout", handle, 10**12)
    call("Compilation_finish", handle)
    execution = Compilation(model, handle).execution().bind()
    call("Execution_setTimeout", execution.handle, 10**12)
    call("Execution_compute", execution.handle)
    assert [deadline is not None for deadline in deadlines] == [True]


def test_the_hosts_numpy_errors_do_not_reach_a_device(client):
    subnormal = constant(np.full((64, 3, 3, 64), 1e-40))
    inputs = [tensor(np.ones((1, 32, 32, 64))), subnormal, constant(np.ones(64)), 1, 1, 1, 0]
    model = client.model().operation(Op.CONV_2D, inputs, [output()])
    with np.errstate(all="raise"):
        [result] = model.finish().compile("nnapi-cpu").run()
    assert (result == 1).all()


def test_threads_share_a_compilation_with_unknown_shapes(client):
    compilation, results = relu(client, (0, 0)).finish().compile(), {}

    def work(number):
        shapes = [(1 + (number + n) % 11, 2) for n in range(20)]
        results[number] = {compilation.run(np.full(s, number))[0].mean() for s in shapes}

    threads = [threading.Thread(target=work, args=(number,)) for number in range(16)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: {number} for number in range(16)}


@pytest.mark.parametrize("device", CPU_DEVICES)
@pytest.mark.parametrize("shift", [-3, 0, 3])
def test_an_output_may_overlap_an_input(client, device, shift):
    x, doubled = tensor(np.zeros(37)), output(dims=[37])
    model = client.model().operation(Op.ADD, [x, x, 0], [doubled])
    model.operation(Op.ADD, [doubled, x, 0], [output(dims=[37])])
    execution = model.finish().compile(device).execution().handle
    shared, tripled = np.arange(43, dtype=np.float32), np.zeros(37, np.float32)
    source, sink = shared[3:40], shared[3 + shift : 40 + shift]
    call("Execution_setReusable", execution, True)
    call("Execution_setInput", execution, 0, None, client.address(source), source.nbytes)
    for index, buffer in enumerate((sink, tripled)):
        call("Execution_setOutput", execution, index, None, client.address(buffer), buffer.nbytes)
    for _ in range(2):
        before = source.copy()
        call("Execution_compute", execution)
        assert (sink.tolist(), tripled.tolist()) == ((2 * before).tolist(), (3 * before).tolist())


def test_a_length_past_the_limit_is_refused(client):
    execution = relu(client, (0, 3)).finish().compile().execution().handle
    data = client.address(np.zeros(6))
    error = refused(call, "Execution_setOutput", execution, 0, None, data, 2**64 - 1)
    assert (error.code, "the limit is" in error.message) == (Result.BAD_DATA, True)


def test_a_reusable_execution_recovers_from_a_failure_and_follows_its_data(client):
    sizes, filled = np.int32([2]), temporary()
    model = client.model().operation(Op.FILL, [tensor(sizes), 4.0], [filled])
    execution = model.operation(Op.SQRT, [filled], [output()]).finish().compile().execution()
    call("Execution_setReusable", execution.handle, True)
    execution.bind(sizes)
    outcomes = {-1: Result.OP_FAILED, 2**20: Result.OUTPUT_INSUFFICIENT_SIZE}
    for size in (2, -1, 3, 2**20, 3, 1):
        sizes[0] = size
        assert function("Execution_compute")(execution.handle) == outcomes.get(size, 0)
        if size not in outcomes:
            assert execution.results()[0].tolist() == [2] * size


def test_the_default_devices_recover_from_any_fault_in_one_of_them(client, monkeypatch, capfd):
    monkeypatch.setattr(CpuDevice, "prepare", lambda *args: 1 / 0)
    assert increment(client).compile().run()[0].tolist() == [1] * 4
    assert "nnapi-cpu failed, so nnapi-reference takes its place" in capfd.readouterr().err
    assert "internal error" in refused(increment(client).compile, "nnapi-cpu").message
