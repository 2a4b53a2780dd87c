"""The recurrent layers, with every option, and with weights that are constant or not."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import cases
from capi_tests.devices.cpu.networks import CPU, Network
from capi_tests.harness import call, temporary
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.helpers import lstm_cell

pytestmark = pytest.mark.usefixtures("isa")
SIZES = (1, 3, 16, 21, 70)
ACTIVATIONS = (4, 4, 0, 1, 3, 6)
INT8, INT16 = Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT16_SYMM
SIGNED, UNSIGNED = Type.TENSOR_QUANT8_ASYMM_SIGNED, Type.TENSOR_QUANT8_ASYMM


class Layer:
    """Makes the operands of one layer."""

    def __init__(self, case, op, hybrid=False):
        self.case, self.hybrid = case, hybrid
        self.constant = case.pick(True, True, False)
        self.batches, self.inputs = case.pick(1, 1, 3), case.pick(*SIZES)
        self.leading, self.settings = (self.batches,), {}
        if "SEQUENCE" in op.name:
            steps, time_major = case.pick(1, 2, 7), case.pick(False, True)
            self.leading = (steps, self.batches) if time_major else (self.batches, steps)
            as_number = op is Op.UNIDIRECTIONAL_SEQUENCE_RNN
            self.settings["time_major"] = int(time_major) if as_number else time_major
        if hybrid:
            self.settings["input_quantization"] = case.pick(0, 1, 2)

    def floats(self, *shape):
        return self.case.holding(self.case.normal(*shape))

    def integers(self, code, shape, scale, zero_point=0, limit=None, weights=True):
        elements = OperandType(code, None, scale, zero_point)
        low, high = (
            (-limit, limit)
            if limit
            else (np.iinfo(elements.dtype).min, np.iinfo(elements.dtype).max)
        )
        array = self.case.random.integers(low, high, shape, elements.dtype, True)
        if weights and self.constant:
            return self.case.constant(array, elements)
        return self.case.holding(array, elements)

    def vector(self, *shape):
        array = self.case.normal(*shape) / (2 * shape[-1] ** 0.5 if shape[1:] else 2)
        return self.case.constant(array) if self.constant else self.case.holding(array)

    def matrix(self, *shape):
        if self.hybrid:
            return self.integers(SIGNED, shape, 2**-7 / 2 ** round(np.log2(shape[1]) / 2))
        return self.vector(*shape)

    def lstm(self, makers, aux=None):
        """The weights of one direction, and the sizes of its two states."""
        case, (matrix, vector, bias) = self.case, makers
        gates, units = lstm_cell.GATES[case.pick(0, 0, 1) :], case.pick(*SIZES)
        outputs = case.pick(None, case.pick(*SIZES))
        kinds = {
            lstm_cell.INPUT_WEIGHTS: lambda: matrix(units, self.inputs),
            lstm_cell.RECURRENT_WEIGHTS: lambda: matrix(units, outputs or units),
            lstm_cell.BIAS: lambda: bias(units),
            lstm_cell.AUX_WEIGHTS: aux and (lambda: matrix(units, aux)),
            lstm_cell.PEEPHOLE_WEIGHTS: case.pick(None, lambda: vector(units)),
            lstm_cell.NORM_WEIGHTS: units > 3 and case.pick(None, lambda: vector(units)),
        }
        named = {
            kind.format(gate): make() for kind, make in kinds.items() if make for gate in gates
        }
        named.pop(lstm_cell.PEEPHOLE_WEIGHTS.format("cell"), None)
        if outputs:
            named["projection_weights"] = matrix(outputs, units)
            named["projection_bias"] = case.pick(None, bias(outputs))
        return named, outputs or units, units

    def float_direction(self, op, aux):
        if "RNN" in op.name:
            units = self.case.pick(*SIZES)
            return {
                "weights": self.matrix(units, self.inputs),
                "recurrent_weights": self.matrix(units, units),
                "bias": self.vector(units),
                "state": self.floats(self.batches, units),
                **({"aux_weights": self.matrix(units, aux)} if aux else {}),
            }
        named, outputs, units = self.lstm((self.matrix, self.vector, self.vector), aux)
        states = {"output_state": outputs, "cell_state": units}
        return named | {name: self.floats(self.batches, size) for name, size in states.items()}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("cell", ["LSTM", "RNN"])
def test_layers_on_floats(cell, hybrid):
    for case in cases(15):
        form = ("", "UNIDIRECTIONAL_SEQUENCE_", "BIDIRECTIONAL_SEQUENCE_")[case.seed % 3]
        op, both = Op[form + cell], form.startswith("BI")
        layer = Layer(case, op, hybrid)
        named = {"input": layer.floats(*layer.leading, layer.inputs), **layer.settings}
        aux = both and case.pick(None, 5)
        if both and (aux or case.pick(False, True)):
            named["aux_input"] = layer.floats(*layer.leading, aux or layer.inputs)
        for prefix in ("forward_", "backward_") if both else ("",):
            named |= {prefix + name: v for name, v in layer.float_direction(op, aux).items()}
        named["activation"] = case.pick(*ACTIVATIONS)
        if both:
            named["merge_outputs"] = case.pick(False, True)
        if cell == "LSTM":
            named |= {"cell_clip": case.pick(0.0, 0.5), "projection_clip": case.pick(0.0, 0.25)}
        states = (1 + (cell == "LSTM")) * (1 + both)
        out = [None] * (1 + both + states) if form else None
        # A value that lies between two levels may go to either.
        tolerance = 0.02 if named.get("input_quantization") else 2e-5
        case.check(*case.builder.add_all(op, **named, out=out), tolerance=tolerance)


@pytest.mark.parametrize("hybrid", [False, True])
def test_svdf(hybrid):
    for case in cases(8):
        layer, rank, memory = Layer(case, Op.SVDF, hybrid), case.pick(1, 2), case.pick(1, 4, 32)
        filters = rank * case.pick(*SIZES)
        operands = [layer.floats(layer.batches, layer.inputs), layer.matrix(filters, layer.inputs)]
        operands += [layer.matrix(filters, memory), case.pick(None, layer.vector(filters // rank))]
        operands += [layer.floats(layer.batches, filters * memory), rank, case.pick(*ACTIVATIONS)]
        case.check(*case.builder.add_all(Op.SVDF, *operands, **layer.settings))


@pytest.mark.parametrize("op", [Op.QUANTIZED_LSTM, Op.QUANTIZED_SEQUENCE_LSTM])
def test_integer_lstms_are_exact(op):
    for case in cases(12):
        layer = Layer(case, op)
        named, outputs, units = layer.lstm(
            (
                lambda *shape, layer=layer: layer.integers(INT8, shape, 0.003),
                lambda size, layer=layer: layer.integers(INT16, (size,), 3e-5),
                lambda size, layer=layer: layer.integers(Type.TENSOR_INT32, (size,), 0, limit=9000),
            )
        )
        for name, *elements in (
            ("input", SIGNED, (*layer.leading, layer.inputs), 0.02, 7),
            ("output_state", SIGNED, (layer.batches, outputs), 0.008, -5),
            ("cell_state", INT16, (layer.batches, units), 2.0 ** case.pick(-9, -11, -15)),
        ):
            named[name] = layer.integers(*elements, weights=False)
        named |= {"cell_clip": case.pick(0.0, 0.7), "projection_clip": case.pick(0.0, 0.3)}
        named |= {"hidden_zero_point": case.pick(0, -9), "hidden_scale": 0.007, **layer.settings}
        case.check_each(*case.builder.add_all(op, **named), steps=0)


def test_the_basic_integer_lstm_is_exact():
    for case in cases(8):
        layer, units = Layer(case, Op.QUANTIZED_16BIT_LSTM), case.pick(*SIZES)
        sizes = [size for size in (layer.inputs, units) for _ in range(4)]
        operands = [
            layer.integers(UNSIGNED, (layer.batches, layer.inputs), 2**-7, 128, weights=False),
            *(layer.integers(UNSIGNED, (units, size), 2**-8, 100) for size in sizes),
            *(layer.integers(Type.TENSOR_INT32, (units,), 2**-15, limit=9000) for _ in range(4)),
            layer.integers(INT16, (layer.batches, units), 2**-11, weights=False),
            layer.integers(UNSIGNED, (layer.batches, units), 2**-7, 128, weights=False),
        ]
        case.check_each(*case.builder.add_all(Op.QUANTIZED_16BIT_LSTM, *operands), steps=0)


def test_an_execution_may_omit_the_last_states(client):
    net = Network()
    weights = [net.constant(shape) for shape in ((5, 4), (5, 5), (5,))]
    results = [temporary(Type.TENSOR_FLOAT32) for _ in range(2)]
    inputs = [net.input((2, 3, 4)), *weights, net.input((2, 5)), 4, 0]
    net.operations.append((Op.UNIDIRECTIONAL_SEQUENCE_RNN, inputs, results))
    compilation = net.model(client, results).compile(CPU)
    expected, execution = compilation.run()[0], compilation.execution().bind_inputs().handle
    actual = np.zeros_like(expected)
    call("Execution_setOutput", execution, 0, None, client.address(actual), actual.nbytes)
    call("Execution_setOutput", execution, 1, None, None, 0)
    call("Execution_compute", execution)
    np.testing.assert_equal(actual, expected)
