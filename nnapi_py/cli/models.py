"""Open and compile the model that a command names."""

from argparse import Namespace
from collections.abc import Sequence

from nnapi_py.api.runner import Runner
from nnapi_py.cli.text import note, printable
from nnapi_py.devices.interface import Device
from nnapi_py.devices.registry import reference_device
from nnapi_py.formats.loading import load
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.runtime import settings

# What stands in place of a device, for IF and WHILE and for an operation on constants.
RUNTIME, FOLDED = "runtime", "folded"


def is_unfinished(file: ModelFile) -> bool:
    """Whether this is the capture of a model that was refused while it was being built."""
    return str(file.refusal).startswith("Model_")


def open_runnable(options: Namespace) -> ModelFile:
    settings.check()
    file = load(options.model, options.signature)
    if file.refusal and is_unfinished(file):
        raise NnapiError(
            file.refusal.code,
            f"{options.model} holds a model that was refused, so it cannot run: "
            f"{printable(str(file.refusal))}\n`nnapi-py inspect` shows what had been built",
        )
    warn_of(file)
    return file


def warn_of(file: ModelFile) -> None:
    warnings = list(file.notes)
    if file.refusal:
        warnings.append(f"the captured client got {file.refusal.code.name} from {file.refusal}")
    for warning in warnings:
        note(f"warning: {printable(warning)}")


def compile_for(file: ModelFile, devices: Sequence[Device] | None) -> Runner:
    try:
        return Runner(file, devices)
    except NnapiError as error:
        reference = reference_device()
        if error.code is not Result.BAD_DATA or not devices or reference in devices:
            raise
        hint = f"add --device {reference.name} to let that take what the others cannot"
        raise NnapiError(error.code, f"{error}\n{hint}") from None


def number_models(main: Graph) -> dict[Graph, int]:
    """The main model is 0. Those that IF and WHILE refer to follow, each once."""
    numbers, queue = {main: 0}, [main]
    for graph in queue:
        for operand in graph.operands:
            if operand.model is not None and operand.model not in numbers:
                numbers[operand.model] = len(numbers)
                queue.append(operand.model)
    return numbers


def operation_id(model: int, index: int) -> str:
    """7 in the main model, and 2:7 in referenced model 2."""
    return f"{model}:{index}" if model else str(index)
