"""Generators for recurrent layers, variables and control flow."""

import numpy as np

from capi_tests.formats.operators.cases import BOOL, FLOAT, INT32, Elements, generates

_TANH = 4
_WHOLE = range(-3, 0)  # A layer's state fixes the batch.


class _Cells:
    """Makes the operands of one layer: in floats, with int8 weights, or all in integers."""

    def __init__(self, case, *kinds):
        self.case, self.kind = case, case.pick(*kinds)
        self.batch, self.depth, self.units = (case.pick(1, 2, 5, 16) for _ in range(3))
        self.options = {"fusedActivationFunction": case.pick(_TANH, _TANH, 0, 1, 3)}
        if self.kind == "hybrid":
            self.options["asymmetricQuantizeInputs"] = case.chance()

    def sequence(self, elements=FLOAT):
        self.options["timeMajor"] = time_major = self.case.chance()
        # With int8 weights and time-major, LiteRT runs this sequence once for each of its steps.
        repeats = self.case.name == "BIDIRECTIONAL_SEQUENCE_RNN" and self.kind == "hybrid"
        leading = [self.batch, 1 if repeats and time_major else self.case.between(1, 4)]
        self.leading = leading[::-1] if time_major else leading
        return self.case.input(elements, (*self.leading, self.depth), "none", fixed=_WHOLE)

    def step(self, elements=FLOAT):
        return self.case.input(elements, (self.batch, self.depth), "none", fixed=_WHOLE)

    def floats(self, *shape):
        return self.case.net.constant(self.case.rng.uniform(-0.4, 0.4, shape).astype("f4"))

    def integers(self, dtype, scale, most, *shape):
        return self.case.net.constant(self.case.rng.integers(-most, most, shape, dtype), scale)

    def weights(self, *shape):
        if self.kind == "f4":
            return self.floats(*shape)
        return self.integers("i1", self.case.rng.uniform(0.002, 0.004), 127, *shape)

    def bias(self, size):
        return self.integers("i4", 1e-4, 4000, size) if self.kind == "int8" else self.floats(size)

    def state(self, size, elements=FLOAT):
        return self.case.net.tensor(elements[0], (self.batch, size), *elements[1:], isVariable=True)

    def rnn(self):
        units = self.units
        weights = [self.weights(units, self.depth), self.weights(units, units)]
        return [*weights, self.floats(units), self.state(units)]

    def lstm_form(self):
        case = self.case
        self.coupled, self.peephole, self.projects = (case.chance(0.3) for _ in range(3))
        self.size = case.between(1, 6) if self.projects else self.units
        self.options |= {"cellClip": case.pick(0.0, 0.5), "projClip": case.pick(0.0, 0.3)}
        # Without an activation, LiteRT reads stale memory in place of the cell state.
        self.options["fusedActivationFunction"] = case.pick(_TANH, _TANH, 1, 3)

    def gates(self, make, count=4):
        return [None if self.coupled else make(), *(make() for _ in range(count - 1))]

    def lstm(self):
        """Inputs 1 to 17."""
        units, size = self.units, self.size

        def peephole():
            in_int16 = self.kind == "int8"
            return self.integers("i2", 1e-4, 4000, units) if in_int16 else self.weights(units)

        return [
            *self.gates(lambda: self.weights(units, self.depth)),
            *self.gates(lambda: self.weights(units, size)),
            *(self.gates(peephole, 3) if self.peephole else [None] * 3),
            *self.gates(lambda: self.bias(units)),
            *([self.weights(size, units), self.bias(size)] if self.projects else [None, None]),
        ]


def _show_state(case, state):
    if case.chance(0.3):
        case.outputs.append(state)


@generates("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def _rnn(case):
    cells, single = _Cells(case, "f4", "hybrid"), case.name == "RNN"
    operands = [cells.step() if single else cells.sequence(), *cells.rnn()]
    case.op(operands, FLOAT, **{"RNN" if single else "SequenceRNN": cells.options})
    _show_state(case, operands[-1])


@generates("SVDF")
def _svdf(case):
    cells = _Cells(case, "f4", "hybrid", "int8")
    rank, memory = case.between(1, 2), case.between(1, 5)
    filters, x, state = rank * cells.units, FLOAT, FLOAT
    time_weights = cells.weights(filters, memory)
    if cells.kind == "int8":
        x, state, case.steps = case.elements("qi1"), Elements("i2", 2**-11), 1
        time_weights = cells.integers("i2", 1e-4, 5000, filters, memory)
        cells.options["fusedActivationFunction"] = 1
    operands = [cells.step(x), cells.weights(filters, cells.depth), time_weights]
    operands += [cells.bias(cells.units), cells.state(filters * memory, state)]
    case.op(operands, case.rescaled(x), SVDF=cells.options | {"rank": rank})
    _show_state(case, operands[-1])


@generates("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(case):
    single = case.name == "LSTM"
    if single and case.chance(0.25):
        return _basic_lstm(case)
    cells = _Cells(case, "f4", "hybrid", "int8")
    cells.lstm_form()
    x = out = cell = FLOAT
    extra, normalizes = {}, cells.units > 2 and case.chance(0.3)
    norms = cells.gates(lambda: cells.floats(cells.units))
    if cells.kind == "int8":
        x, out, cell = case.elements("qi1"), Elements("i1", 2**-7, 3), Elements("i2", 2**-12)
        norms = cells.gates(lambda: cells.integers("i2", 1e-4, 9000, cells.units))
        gates = [case.net.tensor("i2", (), 2**-11) for _ in range(4)]
        extra["intermediates"] = [*gates, case.net.tensor("i1", (), *out[1:])]
    operands = [cells.step(x) if single else cells.sequence(x), *cells.lstm()]
    operands += [cells.state(cells.size, out), cells.state(cells.units, cell)]
    operands += norms if normalizes else [None] * 4
    extra["LSTM" if single else "UnidirectionalSequenceLSTM"] = cells.options
    case.op(operands, out, **extra)
    _show_state(case, operands[19])


def _basic_lstm(case):
    cells = _Cells(case, "f4", "uint8")
    shape, units = (cells.batch, cells.units), cells.units
    x, cell, sums = FLOAT, FLOAT, FLOAT
    matrix, bias = cells.floats(4 * units, cells.depth + units), cells.floats(4 * units)
    if cells.kind == "uint8":
        x, cell, sums = Elements("u1", 2**-7, 128), Elements("i2", 2**-11), Elements("i2", 2**-12)
        # At these scales no sum is rounded, which LiteRT does in a way that depends on the CPU.
        values = case.rng.integers(105, 137, (4 * units, cells.depth + units))
        matrix = case.constant(Elements("u1", 2**-5, 121), values)
        bias = cells.integers("i4", 2**-12, 1100, 4 * units)
    states = [case.input(each, shape, "none", fixed=_WHOLE) for each in (x, cell)]
    operands = [cells.step(x), states[0], matrix, bias, states[1]]
    case.op(operands, x, cell, x, sums, LSTM={"fusedActivationFunction": _TANH, "kernelType": 1})
    del case.outputs[2:]


@generates("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional(case):
    cells, kind = _Cells(case, "f4", "hybrid"), case.name.rpartition("_")[2]
    operands = [cells.sequence()]
    aux = case.input(FLOAT, (*cells.leading, cells.depth), "none", fixed=_WHOLE)
    aux = aux if case.chance(0.4) else None
    # Otherwise the backward layer reads `aux`, but for LiteRT's batch-major RNN.
    forgets = kind == "RNN" and not cells.options["timeMajor"]
    linked = aux is not None and (case.chance() or forgets)

    def aux_weights():
        return cells.weights(cells.units, cells.depth) if linked else None

    if kind == "RNN":
        operands += [*cells.rnn(), *cells.rnn(), aux, aux_weights(), aux_weights()]
    else:
        cells.lstm_form()
        operands += [*cells.lstm(), *cells.lstm()]
        operands += [*map(cells.state, [cells.size, cells.units] * 2), aux]
        operands += [*cells.gates(aux_weights), *cells.gates(aux_weights)]
    # Batch-major, LiteRT's merged result depends on stale memory.
    cells.options["mergeOutputs"] = merges = cells.options["timeMajor"] and case.chance()
    options = {f"BidirectionalSequence{kind}": cells.options}
    case.op(operands, *[FLOAT] * (1 if merges else 2), **options)


def _arithmetic_subgraph(case, x, shape, name):
    part = case.net.subgraph()
    operands = [part.input(x.dtype, shape, hasRank=True), case.values(x, shape, "none")]
    options = {name.title(): {}} if name in ("ADD", "MUL") else {}
    return part.returns(part.op(name, operands, part.tensor(x.dtype, shape), **options))


@generates("IF", "STABLEHLO_COMPOSITE")
def _branches(case):
    x, shape = case.elements("f4", "i4", "i8"), case.shape(0, 5, empty=0)
    first, second = (_arithmetic_subgraph(case, x, shape, name) for name in ("ADD", "MAXIMUM"))
    value = case.input(x, shape, "none", fixed=range(-5, 0))
    if case.name == "IF":
        options = {"thenSubgraphIndex": first, "elseSubgraphIndex": second}
        return case.op([case.operand(BOOL, case.pick((), (1,))), value], x, If=options)
    options = {"name": "example.add", "decompositionSubgraphIndex": first, "version": 1}
    case.op(
        [value], x, StableHLOComposite=options | {"compositeAttributes": [0, 0, 1, 0, 0, 36, 1]}
    )
    case.declare([shape])


@generates("WHILE")
def _loop(case):
    """Its value keeps its shape, or doubles its length."""
    x, shape, grows = case.elements("f4", "i4", "i8"), case.shape(1, 5, empty=0), case.chance()
    dims = (None, *shape[1:]) if grows else shape
    test, body = case.net.subgraph(), case.net.subgraph()
    (count, _), (left, value) = ([p.input("i4"), p.input(x.dtype, dims)] for p in (test, body))
    test.returns(test.op("GREATER", [count, 0], test.tensor("?")))
    step = ("CONCATENATION", {"Concatenation": {}}) if grows else ("ADD", {"Add": {}})
    value = body.op(step[0], [value, value], body.tensor(x.dtype, dims), **step[1])
    body.returns(body.op("SUB", [left, 1], body.tensor("i4"), Sub={}), value)
    operands = [case.parameter(case.between(0, 3)), case.operand(x, shape, "none")]
    options = {"condSubgraphIndex": test.number, "bodySubgraphIndex": body.number}
    case.op(operands, INT32, x, While=options)
    case.sizes_vary |= grows


@generates("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
def _variable(case):
    """Each call gives what the one before stored, which may be longer every time."""
    x, shape = case.elements("f4", "i4", "i8", "i1", "?"), case.shape(1, 5, empty=0)
    net, setup, grows = case.net, case.net.subgraph(), case.chance()
    dims = (None, *shape[1:]) if grows else shape

    def handle(part):
        return part.op("VAR_HANDLE", [], part.tensor("resource"), VarHandle={"sharedName": "v"})

    setup.op("ASSIGN_VARIABLE", [handle(setup), np.asarray(case.values(x, shape))], [])
    net.op("CALL_ONCE", [], [], CallOnce={"initSubgraphIndex": setup.returns()})
    before = net.op("READ_VARIABLE", [handle(net)], net.tensor(x.dtype, () if grows else dims))
    after = case.input(x, shape, fixed=range(-5, 0))
    if grows:
        after = net.op("CONCATENATION", [before, after], net.tensor(x[0], dims), Concatenation={})
    net.op("ASSIGN_VARIABLE", [handle(net), after], [])
    case.outputs, case.sizes_vary = [before], grows
