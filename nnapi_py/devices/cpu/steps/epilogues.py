"""Lets a layer apply the function or the table after it, while its results are in cache."""

from nnapi_py.devices.cpu.program import Program, Step
from nnapi_py.devices.cpu.steps.depthwise import DEPTHWISE
from nnapi_py.devices.cpu.steps.elementwise import LOOKUP, UNARY
from nnapi_py.devices.cpu.steps.gemm import GEMM
from nnapi_py.devices.cpu.steps.linear import HYBRID_GEMM, LINEAR
from nnapi_py_native.cpu import lib

_LAYERS = (GEMM, DEPTHWISE, LINEAR, HYBRID_GEMM)


def with_epilogue(program: Program, first: Step, second: Step) -> Step | None:
    if first.kernel not in _LAYERS or second.kernel not in (UNARY, LOOKUP):
        return None
    epilogue, written = first.parameters.epilogue, first.operands["output"]
    read, result = second.operands["input"], second.operands["output"]
    if epilogue.function or epilogue.table or not read.has_layout_of(result):
        return None
    if written.storage.size != result.storage.size or not result.storage.root.in_arena:
        return None
    if second.kernel is LOOKUP:
        epilogue.table = second.parameters.table
    elif second.parameters.function != lib.UNARY_CLAMP:
        epilogue.function = second.parameters.function
    else:
        return None
    return first._replace(
        work=first.work._replace(cycles=first.work.cycles + second.work.cycles),
        operands=first.operands | {"output": written._replace(storage=result.storage)},
        covers=first.covers + second.covers,
    )
