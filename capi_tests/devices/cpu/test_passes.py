"""What each pass makes of a small graph. Other tests check the results."""

import numpy as np
import pytest

from nnapi_py.builder import Builder, Out, tensor_type
from nnapi_py.devices.cpu.assembly import image_of
from nnapi_py.devices.cpu.compiler import Compiler
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.devices.cpu.passes import optimize
from nnapi_py.devices.cpu.plan import CpuPlan
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.target import instruction_sets, make_target
from nnapi_py.devices.cpu.units import Fused, Unit
from nnapi_py.devices.interface import Control
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.resolution import resolve_graph
from nnapi_py.runtime.partitioning import partition

F32, U8 = np.dtype(np.float32), np.dtype(np.uint8)
PORTABLE = make_target("portable", 1)


class Graph(Builder):
    def image(self, shape=(1, 8, 8, 8)):
        return self.input(tensor_type(F32, shape))

    def conv(self, x, channels=8, size=1, **slots):
        inputs = x.shape[1 if slots.get("nchw") else 3]
        weights = np.ones((channels, size, size, inputs), F32)
        return self.add(Op.CONV_2D, x, weights, np.zeros(channels, F32), **slots)

    def depthwise(self, x):
        channels = x.shape[3]
        weights, bias = np.ones((1, 3, 3, channels), F32), np.zeros(channels, F32)
        return self.add(Op.DEPTHWISE_CONV_2D, x, weights, bias)

    def pad(self, x, *widths):
        return self.add(Op.PAD, x, np.array(widths, np.int32))

    def partition(self, outputs):
        ((_, only),) = partition(resolve_graph(self.finish(outputs)), [CpuDevice()])
        return only

    def units(self, *outputs):
        part = self.partition(outputs)
        return optimize([Unit.of(node) for node in part.nodes], {t.index for t in part.outputs})

    def program(self, *outputs):
        return Compiler(PORTABLE, WeightStore(), Control()).lower(self.partition(outputs))

    def plan(self, *outputs):
        return CpuPlan(image_of(self.program(*outputs)), PORTABLE, WeightStore())

    def steps(self, *outputs):
        return [step.name for step in self.plan(*outputs).steps]


@pytest.fixture
def g():
    return Graph()


def test_unused_operations_are_dropped(g):
    x = g.image()
    g.conv(g.conv(x))
    assert [unit.covers for unit in g.units(g.add(Op.TANH, x))] == [(2,)]


def test_a_pad_becomes_the_padding_of_the_convolution(g):
    (unit,) = g.units(g.conv(g.pad(g.image(), (0, 0), (1, 2), (3, 0), (0, 0)), size=3))
    assert unit.covers == (0, 1)
    assert [(s.input, s.before, s.after) for s in unit.params] == [(8, 1, 2), (8, 3, 0)]


def test_a_pad_of_channels_or_with_another_value_stays(g):
    x, widths = g.image(), np.array([(0, 0), (1, 1), (1, 1), (0, 0)], np.int32)
    planar = g.conv(g.add(Op.PAD, x, widths), nchw=True)
    ones = g.conv(g.add(Op.PAD_V2, x, widths, 1.0))
    assert [unit.op for unit in g.units(planar, ones)] == [
        Op.PAD,
        Op.CONV_2D,
        Op.PAD_V2,
        Op.CONV_2D,
    ]


def test_activations_become_the_clamp_of_their_producer(g):
    (unit,) = g.units(g.add(Op.RELU1, g.add(Op.RELU, g.conv(g.image(), activation=Fuse.RELU6))))
    assert (unit.op, unit.clamp, unit.covers) == (Op.CONV_2D, (0, 1), (0, 1, 2))


def test_an_activation_stays_if_its_input_is_needed_too(g):
    sums = g.conv(g.image())
    assert [unit.op for unit in g.units(sums, g.add(Op.RELU, sums))] == [Op.CONV_2D, Op.RELU]


def test_a_convolution_adds_a_branch_that_was_padded_with_channels(g):
    x = g.image()
    branch = g.pad(x, (0, 0), (0, 0), (0, 0), (0, 3))
    (unit,) = g.units(g.add(Op.RELU, g.add(Op.ADD, branch, g.conv(x, 11))))
    assert (unit.addend.shape, unit.clamp.low) == (x.shape, 0)
    assert sorted(unit.covers) == [0, 1, 2, 3]


def test_an_addition_after_an_activation_stays(g):
    x = g.image()
    assert len(g.units(g.add(Op.ADD, x, g.conv(x, activation=Fuse.RELU)))) == 2


def test_swish_is_recognised_only_of_one_tensor(g):
    x, y = g.image(), g.image()
    results = [g.add(Op.MUL, g.add(Op.LOGISTIC, x), factor) for factor in (x, y)]
    assert [unit.op for unit in g.units(*results)] == [Fused.SWISH, Op.LOGISTIC, Op.MUL]


def test_a_chain_between_quantised_tensors_becomes_one_table(g):
    real = g.add(Op.DEQUANTIZE, g.input(tensor_type(U8, (5,), 1.0, 100)))
    squares = g.add(Op.MUL, real, real)
    wanted = Out(code=Type.TENSOR_QUANT8_ASYMM, scale=1.0, zero_point=1)
    (unit,) = g.units(g.add(Op.QUANTIZE, squares, out=wanted))
    assert (unit.op, unit.covers) == (Fused.LOOKUP, (0, 1, 2))
    assert unit.params.tolist() == [min(255, (value - 100) ** 2 + 1) for value in range(256)]


def test_a_change_of_sign_alone_costs_only_the_copy_out(g):
    real = g.add(Op.DEQUANTIZE, g.input(tensor_type(U8, (5,), 0.5, 130)))
    signed = Out(code=Type.TENSOR_QUANT8_ASYMM_SIGNED, scale=0.5, zero_point=2)
    assert g.steps(g.add(Op.QUANTIZE, real, out=signed)) == ["copy"]


def test_elementwise_work_needs_no_copy_at_either_end(g):
    assert g.steps(g.add(Op.ADD, g.image(), g.image())) == ["binary"]


def test_nchw_is_converted_only_at_the_edge(g):
    x = g.conv(g.image(), nchw=True)
    x = g.conv(g.add(Op.MUL, x, x), nchw=True)
    assert g.steps(x) == ["gemm", "binary", "gemm", "transpose"]


def test_parts_of_a_concatenation_are_made_in_place(g):
    x = g.conv(g.image())
    joined = g.add(Op.CONCATENATION, values=[g.conv(x), g.conv(x, 5)], axis=3)
    assert g.steps(g.conv(joined)) == ["gemm"] * 4 + ["copy"]


@pytest.mark.parametrize(
    ("side", "steps"), [(8, ["gemm", "depthwise"]), (128, ["gemm + depthwise"])]
)
def test_a_large_expansion_and_its_activations_make_one_step(g, side, steps):
    wide = g.add(Op.HARD_SWISH, g.conv(g.image((1, side, side, 8)), 32))
    assert g.steps(g.add(Op.HARD_SWISH, g.depthwise(wide))) == [*steps, "copy"]


def test_operations_share_the_constants_that_they_have_in_common(g):
    x = g.image()
    weights, bias, addend = (g.constant(np.ones(s, F32)) for s in ((8, 1, 1, 8), (8,), x.shape))
    for _ in range(4):
        x = g.add(Op.SUB, g.add(Op.CONV_2D, x, weights, bias), addend)
    steps = g.program(x).steps[2:]  # The first GEMM reads another layout.
    for name in ("weights", "second"):
        assert len({step.operands[name] for step in steps if name in step.operands}) == 1


@pytest.mark.parametrize(
    ("panels", "halves"), [(Panels(1, 4, 1), 0), (Panels(2, 1, 1), 0), (Panels(1, 2, 1), 4)]
)
def test_a_tile_that_the_kernel_lacks_is_refused(panels, halves):
    with pytest.raises(NotImplementedError, match="no tile"):
        panels.fields(make_target(instruction_sets()[0], 1), halves)
