"""`export --freestanding`, on a Cortex-M4 under QEMU."""

import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from capi_tests.devices.cpu.networks import Network, ints
from capi_tests.devices.cpu.test_convolutions import SAME, convolve
from capi_tests.formats import test_state
from capi_tests.formats.standalone.conftest import require
from nnapi_py.api.runner import Runner
from nnapi_py.devices.registry import reference_device
from nnapi_py.formats.export.standalone import kernel_files
from nnapi_py.ir.enums import Op


@pytest.fixture
def board():
    require("arm-none-eabi-gcc", "qemu-system-arm")


def emulate(exported, *arrays):
    command = ["make", "-s", "--no-print-directory", "-C", exported.directory, "emulate"]
    inputs = b"".join(array.tobytes() for array in arrays)
    return subprocess.run(command, input=inputs, capture_output=True, timeout=120)


def on_board(exported, *arrays):
    """The outputs of a run for each array. The stack must keep within the printed bound."""
    result = emulate(exported.make("firmware.elf"), *arrays)
    assert result.returncode == 0, result.stderr
    used = int(re.search(rb"the stack reached (\d+) bytes", result.stderr)[1])
    assert used <= printed(exported, "at most")
    return np.frombuffer(result.stdout, exported.file.outputs[0].dtype).reshape(len(arrays), -1)


def printed(exported, label):
    return 1000 * float(re.search(rf"{label} ([\d.]+) kB", exported.outcome.out)[1])


def on_reference(exported, *arrays):
    runner = Runner(exported.file, [reference_device()])
    return np.array([np.concatenate(runner.run([array]), axis=None) for array in arrays])


def layers_side_by_side(net):
    """No layer reads another, so that each can be held to one step."""
    x, options = net.input((1, 6, 5, 64)), {"per_channel": True}
    depthwise = {"op": Op.DEPTHWISE_CONV_2D, "channel_axis": 3, **options}
    return [
        convolve(net, x, (16, 3, 3, 64), SAME, 2, 2, 1, **options),
        convolve(net, x, (1, 9, 9, 64), SAME, 1, 1, 1, 0, **depthwise),
        convolve(net, x, (64, 1, 1, 64), SAME, 1, 1, 0, **options),
        net.add(Op.MEAN, x, ints(1, 2), 0),
        net.add(Op.SOFTMAX, x, 1.0, scale=1 / 256, zero_point=-128),
    ]


def test_a_generated_network(board, export, captured):
    net = Network("int8")
    exported = export(captured(net, layers_side_by_side(net)), "--freestanding")
    images = [net.values((1, 6, 5, 64)) for _ in range(3)]
    expected = on_reference(exported, *images).astype(int)
    np.testing.assert_allclose(on_board(exported, *images), expected, rtol=0, atol=1)

    weights = 64 * (16 * 9 + 81 + 64)
    assert weights < (exported.directory / "model_weights.bin").stat().st_size < 1.25 * weights
    firmware = exported.directory / "firmware.elf"
    symbols = subprocess.check_output(["arm-none-eabi-nm", firmware], text=True)
    assert not re.search("alloc|sbrk|thread|fopen|printf", symbols)
    assert b"the input ends in the middle of a run" in emulate(exported, images[0][0, 0]).stderr


def test_state_lasts_from_run_to_run(board, export):
    exported = export(test_state.running_total(), "--freestanding")
    assert on_board(exported, *np.ones((3, 2), "f4")).tolist() == [[2, 3], [3, 4], [4, 5]]
    # The same sources also build for the host.
    assert exported.make("CFLAGS=-O0 -Wall -Werror").run(np.ones(2, "f4"))[0].tolist() == [2, 3]


def test_keyword_spotting(board, export, shared_models):
    exported = export(shared_models / "kws_ref_model.tflite", "--freestanding")
    assert printed(exported, "Flash:") < 200_000
    assert printed(exported, "RAM:") < 64_000
    generator = np.random.default_rng(1)
    # Steady spectra around the zero point, which unlike noise fall into several classes.
    spectra = 83 + generator.integers(-20, 20, (8, 1, 1, 10, 1))
    inputs = (spectra + generator.integers(-5, 5, (8, 1, 49, 10, 1))).astype("i1")
    expected = on_reference(exported, *inputs).argmax(1)
    assert len(set(expected)) > 1
    assert on_board(exported, *inputs).argmax(1).tolist() == expected.tolist()


def test_visual_wake_words(board, export, shared_models):
    exported = export(shared_models / "vww_96_int8.tflite", "--freestanding")
    images = (Image.open(shared_models / name) for name in ("parrot.jpg", "grace_hopper.bmp"))
    photos = [(np.asarray(image.resize((96, 96)))[None] ^ 0x80).view("i1") for image in images]
    assert on_reference(exported, *photos).argmax(1).tolist() == [0, 1]
    assert on_board(exported, *photos).argmax(1).tolist() == [0, 1]


def test_every_kernel_is_valid_c_for_the_board(board):
    """There, int32_t is a long, a pointer has 32 bits and an enum may have 8."""
    flags = ["-mcpu=cortex-m4", "-mthumb", "-DISA=micro", "-DNNAPI_FREESTANDING", "-fsyntax-only"]
    sources = set(kernel_files.homes().values())
    command = ["arm-none-eabi-gcc", *flags, "-Wall", "-Wextra", "-Werror", *sorted(sources)]
    subprocess.run(command, cwd=kernel_files.KERNELS, check=True)


def test_without_the_compiler_the_data_is_still_measured(export, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    outcome = export(test_state.running_total(), "--freestanding").outcome
    assert "not measured: arm-none-eabi-gcc is not installed" in outcome.err
    assert re.search(r"Flash: .* beside the code.\nRAM: .* of arena", outcome.out)
