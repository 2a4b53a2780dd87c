"""Every elementwise, reducing, gathering and moving operation, in each type that it has."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import EDGES, Case, cases, elements_of
from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import Blocks, OperandType
from nnapi_py.operations.combining import Combiner
from nnapi_py.operations.signature import ALL_FLOATS, ALL_NUMBERS, ALL_TENSORS, FLOATS, QUANT8
from nnapi_py.operations.validation import definition_of

I32, BOOL = Type.TENSOR_INT32, Type.TENSOR_BOOL8


def each(names):
    return pytest.mark.parametrize("op", [Op[name] for name in names.split()], ids=lambda o: o.name)


def alike(op, x):
    """The range of a quantised result cannot be inferred."""
    compares = any(word in op.name for word in ("EQUAL", "LESS", "GREATER"))
    return x.elements if x.quantized and not compares else None


def typed_cases(op, count=2):
    """The device must have the operation in every type that the reference has it in."""
    types = definition_of(op).signatures[0].types_in(wide=True) & ALL_TENSORS
    for code in sorted(types):
        for case in cases(count, start=100 * code + op):
            yield case, code


@each("""ABS NEG SIGN FLOOR CEIL ROUND ROUND_TO_BFLOAT16 EXP LOG SQRT RSQRT SIN COS TANH LOGISTIC
    HARD_SWISH ELU RELU RELU1 RELU6 LOGICAL_NOT REAL IMAG COMPLEX_ABS""")
def test_functions_of_one(op):
    for case, code in typed_cases(op):
        x = case.tensor(code, case.shape(), EDGES)
        case.check_each(case.add(op, x, out=alike(op, x)))


@each("""ADD SUB MUL DIV MAXIMUM MINIMUM PRELU POW FLOOR_DIV FLOOR_MOD TRUNCATE_DIV ATAN2
    SQUARED_DIFFERENCE BITWISE_AND BITWISE_XOR LEFT_SHIFT RIGHT_SHIFT LOGICAL_AND LOGICAL_OR
    EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL""")
def test_functions_of_two(op):
    for case, code in typed_cases(op):
        first, second = case.broadcasting_shapes(2)
        edges = () if "COMPLEX" in code.name else EDGES
        x = case.tensor(code, first, edges)
        y = case.elements(code, second, edges)
        if op in (Op.POW, Op.FLOOR_DIV, Op.FLOOR_MOD, Op.TRUNCATE_DIV) and y.dtype.kind in "iu":
            y = np.maximum(y % 9, 1) * (
                1 if op is Op.POW or y.dtype.kind == "u" else case.pick(1, -1)
            )
        fused = op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV) and (x.quantized or x.dtype.kind == "f")
        settings = [case.pick(0, 1, 2, 3)] if fused else []
        y = case.holding(y, elements_of(code))
        case.check_each(case.add(op, x, y, *settings, out=alike(op, x)))


def test_functions_made_of_vector_steps(isa):
    for case in cases(8):
        code, shape = case.pick(*sorted(FLOATS)), case.shape(least_rank=1)
        x, exponent = case.tensor(code, shape, EDGES), np.array([case.pick(2, 3, 4, 2.5)])
        case.check_each(
            case.add(Op.ELU, x, case.pick(1.0, 0.25, 0.0, -1.0)),
            case.add(Op.POW, x, case.constant(exponent, elements_of(code))),
            case.add(Op.LOG, x),
            case.add(
                Op.LOG_SOFTMAX, case.tensor(code, shape, (-np.inf, 90.0)), 1.0, case.axis(shape)
            ),
        )
    case = Case()
    case.check(case.add(Op.ELU, case.given(case.normal(50) * 1e-6)))


def test_clamps():
    for case, code in typed_cases(Op.CLAMP, 3):
        x = case.tensor(code, case.shape(), EDGES)
        case.check_each(
            case.add(
                Op.CLAMP,
                x,
                case.pick(-np.inf, 0.0, 1.5),
                case.pick(np.inf, 5.0),
                out=alike(Op.CLAMP, x),
            )
        )
    for case, code in typed_cases(Op.FAKE_QUANT):
        case.check_each(case.add(Op.FAKE_QUANT, case.tensor(code, case.shape(), EDGES), 0.3, -7, 8))


@pytest.mark.parametrize("op", [Op.CAST, Op.CONVERT, Op.BITCAST])
def test_conversions(op):
    plain = ALL_NUMBERS - QUANT8 - {Type.TENSOR_QUANT16_SYMM}
    types = sorted({Op.CAST: plain, Op.CONVERT: ALL_TENSORS, Op.BITCAST: ALL_NUMBERS}[op])
    for source in types:
        case, results = Case(source), []
        for target in types:
            out, shape = elements_of(target), case.shape(3)
            if op is Op.BITCAST:
                shape = (*shape, max(1, out.dtype.itemsize // elements_of(source).dtype.itemsize))
            # NumPy's cast of the largest 64-bit integers from floats is undefined.
            tame = op is Op.CAST and source in ALL_FLOATS and out.dtype.itemsize == 8
            x = case.tensor(source, shape, () if tame or op is Op.BITCAST else EDGES)
            results.append(case.add(op, x, out=out))
        case.check_each(*results, steps=0)


def test_quantization():
    stepped = [*QUANT8, Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT16_SYMM]
    for source in sorted([*FLOATS, *stepped]):
        case = Case(source)
        x = case.tensor(source, case.shape(), EDGES)
        outs = [elements_of(code)._replace(scale=0.125) for code in (*stepped, I32)]
        results = [case.add(Op.QUANTIZE, x, out=out) for out in outs]
        if source in stepped:
            results += [case.add(Op.DEQUANTIZE, x, out=elements_of(code)) for code in FLOATS]
        case.check_each(*results)


@each("SELECT SELECT_V2")
def test_choices(op, isa):
    for case, code in typed_cases(op):
        shapes = case.broadcasting_shapes(3) if op is Op.SELECT_V2 else [case.shape()] * 3
        operands = map(case.tensor, (BOOL, code, code), shapes)
        out = elements_of(code)
        out = out._replace(scale=out.scale * case.pick(1, 2))
        case.check_each(case.add(op, *operands, out=out), steps=0)


@each("REDUCE_SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL MEAN")
def test_reductions(op):
    for case, code in typed_cases(op, 4):
        shape = case.shape(3 if op is Op.REDUCE_PROD else 4)
        axes = np.flatnonzero(case.random.integers(0, 2, len(shape))).astype(np.int32)
        keep = case.pick(0, 1) if op is Op.MEAN else case.pick(False, True)
        case.check_each(case.add(op, case.tensor(code, shape), axes, keep))


def test_running_sums():
    for case, code in typed_cases(Op.CUMSUM, 4):
        x = case.tensor(code, shape := case.shape(least_rank=1))
        flags = (case.pick(False, True) for _ in range(2))
        case.check_each(case.add(Op.CUMSUM, x, case.axis(shape), *flags, out=alike(Op.CUMSUM, x)))


@each("ARGMAX ARGMIN")
def test_places_of_extremes(op):
    for case, code in typed_cases(op):
        x = case.tensor(code, shape := case.shape(least_rank=1), EDGES)
        case.check_each(case.add(op, x, case.axis(shape)))


@pytest.mark.parametrize("dialect", Dialect)
def test_top_k_with_ties(dialect):
    types = definition_of(Op.TOPK_V2).signatures[0].types_in(wide=dialect is Dialect.LITERT)
    for code in sorted(types):
        case = Case(code, dialect)
        x = case.tensor(code, (3, case.pick(5, 300)), EDGES)
        results = [case.builder.add_all(Op.TOPK_V2, x, k) for k in (1, 4, x.shape[1])]
        case.check_each(*(each for pair in results for each in pair), steps=0)


@each("SOFTMAX LOG_SOFTMAX L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION INSTANCE_NORMALIZATION")
def test_normalizations(op):
    for case, code in typed_cases(op, 4):
        x = case.tensor(code, shape := case.shape(least_rank=4))
        settings = {
            Op.L2_NORMALIZATION: [],
            Op.LOCAL_RESPONSE_NORMALIZATION: [
                case.pick(0, 2, 2**31 - 1),
                2.0,
                0.5,
                case.pick(0.5, 0.6, 0.75),
            ],
            Op.INSTANCE_NORMALIZATION: [1.5, 0.25, 0.001],
        }.get(op, [case.pick(1.0, 0.5)])
        last = case.pick(False, True) if op is Op.INSTANCE_NORMALIZATION else case.axis(shape)
        case.check_each(case.add(op, x, *settings, last, out=alike(op, x)))


def test_gathering():
    for case, code in typed_cases(Op.GATHER, 3):
        x = case.tensor(code, shape := case.shape(3, least_rank=2))
        axis = case.axis(shape)
        shared, depth = case.pick(*range(axis + 1)), case.axis(shape) + 1
        batched = case.indices(shape[axis], (*shape[:shared], 3))
        on, off = case.tensor(code, ()), case.tensor(code, (1,))
        case.check_each(
            case.add(Op.GATHER, x, axis, case.indices(shape[axis], case.shape(2))),
            case.add(Op.BATCH_GATHER, x, axis, batched, shared),
            case.add(Op.GATHER_ND, x, case.indices(shape[:depth], (2, 3, depth))),
            case.add(Op.EMBEDDING_LOOKUP, case.indices(shape[0], (5,)), x),
            case.add(Op.REVERSE_SEQUENCE, x, case.indices(shape[0] + 1, shape[1:2]), 1, 0),
            case.add(Op.ONE_HOT, case.indices(9, (2, 3)), 6, on, off, case.pick(0, 1, -1)),
            steps=0,
        )


def test_rows_of_a_narrow_table():
    for case in cases(12):
        steps = case.random.integers(-8, 8, (6, 2, 12), np.int8)
        counts = case.pick((1, 1, 1), (6, 1, 1), (3, 1, 1), (6, 2, 3), (2, 2, 1))
        scales = case.random.uniform(0.1, 1, counts).astype(case.pick("f2", "f4"))
        zero_points = case.pick(None, case.random.integers(-3, 3, counts, np.int32))
        blocks = Blocks(scales, zero_points)
        code = case.pick(Type.TENSOR_BLOCKS_INT8, Type.TENSOR_BLOCKS_INT16, Type.TENSOR_QUANT4_SYMM)
        declared = OperandType(code, steps.shape, blocks=blocks)
        if code is Type.TENSOR_QUANT4_SYMM:
            steps = steps.ravel().view(np.uint8)
            table = Value(declared, steps[::2] & 15 | steps[1::2] << 4)
        else:
            table = case.constant(steps, declared)
        out = elements_of(Type.TENSOR_FLOAT32)
        case.check_each(
            case.add(Op.EMBEDDING_LOOKUP, case.indices(6, (9,)), table, out=out), steps=0
        )


def test_a_table_is_read_where_it_lies():
    case, table = Case(), np.ones((1000, 100), np.float16)
    rows = case.add(Op.GATHER, case.constant(table), 0, case.given(np.array([3], np.int32)))
    (stage,) = case.runner("nnapi-cpu", rows).compilation.executable.static.stages
    assert any(np.shares_memory(table, each) for each in stage.plan._constants)


def test_keys():
    for case, code in typed_cases(Op.HASHTABLE_LOOKUP):
        keys = case.holding(np.sort(case.random.integers(0, 20, 9, np.int32)))
        operands = case.indices(22, (30,)), keys, case.tensor(code, (9, 3))
        case.check_each(*case.builder.add_all(Op.HASHTABLE_LOOKUP, *operands), steps=0)


def test_scattering():
    for case, code in typed_cases(Op.SCATTER_ND):
        width = case.pick(1, 3, 700)
        places, rows = case.indices((3, 4), (7, 2)), case.tensor(code, (7, width))
        case.check_each(case.add(Op.SCATTER_ND, places, rows, [3, 4, width]), tolerance=4)
    for case, code in typed_cases(Op.SEGMENT_REDUCE, 1):
        segments = case.holding(case.random.integers(-1, 5, 6, np.int32))
        rows = case.tensor(code, (6, 3))
        case.check_each(*(case.add(Op.SEGMENT_REDUCE, rows, segments, 6, c) for c in Combiner))


def test_updates():
    for case, code in typed_cases(Op.DYNAMIC_UPDATE_SLICE):
        x = case.tensor(code, shape := case.shape(least_rank=1))
        block = case.tensor(code, tuple(case.pick(1, size, (size + 1) // 2) for size in shape))
        start = case.holding(case.random.integers(-1, 6, len(shape), np.int32))
        case.check_each(case.add(Op.DYNAMIC_UPDATE_SLICE, x, block, start), steps=0)


def test_movement():
    for case, code in typed_cases(Op.TRANSPOSE):
        x, add_all = case.tensor(code, (2, 4, 6, 8)), case.builder.add_all
        widths = [[0, 1], [2, 0], [1, 1], [0, 3]]
        case.check_each(
            case.add(Op.TRANSPOSE, x, case.random.permutation(4)),
            case.add(Op.CONCATENATION, [x, case.tensor(code, (2, 4, 3, 8))], 2),
            case.add(Op.PACK, 1, [x, x]),
            case.add(Op.PAD, x, widths),
            case.add(Op.MIRROR_PAD, x, widths, 1),
            case.add(Op.TILE, x, [1, 2, 1, 3]),
            case.add(Op.REVERSE, x, [3]),
            case.add(Op.DEPTH_TO_SPACE, x, 2),
            case.add(Op.SPACE_TO_BATCH_ND, x, [2, 2], [[1, 1], [0, 2]]),
            case.add(Op.BROADCAST_TO, case.tensor(code, case.pick((), (3, 1))), [2, 3, 5]),
            case.add(Op.SHAPE, x),
            *add_all(Op.UNPACK, x, 0, out=[None] * 2),
            *add_all(Op.SPLIT_V, x, [5, -1], 3, out=[None] * 2),
            steps=0,
        )


def test_results_of_parameters_alone():
    case = Case()
    limits = (case.constant(np.array(number, np.float32)) for number in (0, 900, 0.125))
    case.check_each(
        case.add(Op.FILL, [70, 80], 2.5, out=elements_of(Type.TENSOR_FLOAT16)),
        case.add(Op.RANGE, *limits),
        case.add(Op.RANK, case.tensor(I32, (2, 3))),
    )


def test_any_byte_but_zero_is_true():
    case = Case()
    x = case.given(np.array([0, 1, 2, 255] * 8, np.uint8).view(bool))
    results = (
        case.add(Op.REVERSE, x, [0]),
        case.add(Op.EQUAL, x, [True]),
        case.add(Op.CONVERT, x, out=elements_of(I32)),
    )
    reversed_, equal, numbers = case.runner("nnapi-cpu", *results).run(case.arrays)
    assert reversed_.view(np.uint8).tolist() == [1, 1, 1, 0] * 8
    assert equal.view(np.uint8).tolist() == numbers.tolist() == [0, 1, 1, 1] * 8


MISTAKES = {
    "holds 5; it must be 0 to 4": lambda c, x, n: c.add(Op.GATHER, x, 0, n([1, 5])),
    "holds -1; it must be 0 to 4": lambda c, x, n: c.add(Op.EMBEDDING_LOOKUP, n([-1]), x),
    r"holds 3; it must be 0 to \[4,2\]": lambda c, x, n: c.add(Op.GATHER_ND, x, n([[4, 3]])),
    "holds 4; it must be 0 to 3": lambda c, x, n: c.add(Op.REVERSE_SEQUENCE, x, n([4, 0, 0, 0, 0])),
    "holds 9; it must be 0 to 8": lambda c, x, n: c.add(Op.SCATTER_ND, n([[9]] * 5), x, [9, 3]),
    "holds 2; it must be less than 2": lambda c, x, n: c.add(Op.SEGMENT_REDUCE, x, n([2] * 5), 2),
    "holds 0; an integer cannot": lambda c, x, n: c.add(Op.FLOOR_MOD, n([1]), n([1, 0])),
    "holds a negative integer": lambda c, x, n: c.add(Op.POW, n([1]), n([1, -2])),
    "ascending": lambda c, x, n: c.builder.add_all(
        Op.HASHTABLE_LOOKUP, n([1]), n([1, 2, 4, 3, 5]), x
    )[0],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_in_the_data_fail_the_run(message):
    case = Case()
    x = case.given(case.normal(5, 3))
    result = MISTAKES[message](case, x, lambda numbers: case.given(np.array(numbers, np.int32)))
    codes = []
    for device, text in (("nnapi-cpu", message), ("nnapi-reference", "operation 0")):
        with pytest.raises(NnapiError, match=text) as failure:
            case.runner(device, result).run(case.arrays)
        codes.append(failure.value.code)
    assert codes[0] == codes[1]
