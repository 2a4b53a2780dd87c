"""Find a file's state: resource variables, the tensors of recurrent layers, and random streams."""

from collections.abc import Iterator

from nnapi_py.formats.tflite.records import File, FileOperator

_SUBGRAPH_OPTIONS = (
    "thenSubgraphIndex",
    "elseSubgraphIndex",
    "condSubgraphIndex",
    "bodySubgraphIndex",
    "decompositionSubgraphIndex",
    "initSubgraphIndex",
)
_RANDOM = ("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")


def resource_name(handle: FileOperator) -> str:
    """That of the variable of a VAR_HANDLE."""
    parts = (handle.options.get(option) for option in ("container", "sharedName"))
    return "/".join(part.decode(errors="backslashreplace") for part in parts if part) or "variable"


def tensor_state_name(file: File, subgraph: int, index: int) -> str:
    """Converters repeat the names of these tensors, so the place is part of it."""
    return f"{file.subgraphs[subgraph].tensors[index].name}@{subgraph}:{index}"


def seeds_of(operator: FileOperator) -> list[int]:
    """The file has 64 bits for each, of which LiteRT keeps 32."""
    return [(operator.options.get(name, 0) + 2**31) % 2**32 - 2**31 for name in ("seed", "seed2")]


def is_seeded(operator: FileOperator) -> bool:
    return operator.name in _RANDOM and not operator.custom and any(seeds_of(operator))


def random_state_name(subgraph: int, position: int) -> str:
    return f"random@{subgraph}:{position}"


def random_states(file: File, subgraph: int) -> Iterator[str]:
    """Each seeded operator keeps its position in its stream of numbers."""
    for position, operator in enumerate(file.subgraphs[subgraph].operators):
        if is_seeded(operator):
            yield random_state_name(subgraph, position)


def reachable(file: File, subgraph: int) -> list[int]:
    """A subgraph, and all that it may run."""
    found = {subgraph: None} if 0 <= subgraph < len(file.subgraphs) else {}
    queue = list(found)
    for number in queue:
        for operator in file.subgraphs[number].operators:
            for other in map(operator.options.get, _SUBGRAPH_OPTIONS):
                if other is not None and other not in found and 0 <= other < len(file.subgraphs):
                    found[other] = None
                    queue.append(other)
    return queue


def variables_in(file: File, subgraph: int) -> Iterator[str]:
    """The names of those that a subgraph may touch, but for any whose handle it is given."""
    for number in reachable(file, subgraph):
        tensors, operators, _, _ = file.subgraphs[number]
        yield from (resource_name(each) for each in operators if each.name == "VAR_HANDLE")
        yield from random_states(file, number)
        for index, tensor in enumerate(tensors):
            if tensor.variable:
                yield tensor_state_name(file, number, index)


def resource_tensors(file: File) -> Iterator[tuple[str, int, int]]:
    """Each tensor that is read from or assigned to a resource: its name, subgraph and index."""
    for number, subgraph in enumerate(file.subgraphs):
        handles = {
            index: resource_name(operator)
            for operator in subgraph.operators
            if operator.name == "VAR_HANDLE"
            for index in operator.outputs
        }
        for operator in subgraph.operators:
            if operator.name in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
                ends = (*operator.inputs, *operator.outputs)
                if len(ends) == 2 and ends[0] in handles and ends[1] >= 0:
                    yield handles[ends[0]], number, ends[1]
