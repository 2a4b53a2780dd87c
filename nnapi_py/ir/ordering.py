"""The order in which operations can run, and the wiring faults that leave them none."""

import heapq

from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.graph import Graph, Role, name_operation


def execution_order(graph: Graph) -> list[int]:
    """Indices of the operations, each after those it reads from and otherwise as added."""
    writers = _find_writers(graph)
    readers: list[list[int]] = [[] for _ in graph.operations]
    waiting = [0] * len(graph.operations)
    for index, operation in enumerate(graph.operations):
        for position, operand in enumerate(operation.inputs):
            if operand in writers:
                readers[writers[operand]].append(index)
                waiting[index] += 1
            elif graph.operands[operand].role is Role.TEMPORARY:
                raise bad_data(
                    f"{name_operation(index, operation.op)}: input {position} is operand "
                    f"{operand}, a temporary that nothing writes; give it a value, list it as a "
                    "model input or make it the output of an operation"
                )
    ready = [index for index, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(waiting):
        index = _operation_on_cycle(graph, writers, waiting)
        raise bad_data(
            f"{name_operation(index, graph.operations[index].op)} depends on its own output; "
            "a model must have no cycle"
        )
    return order


def _find_writers(graph: Graph) -> dict[int, int]:
    writers: dict[int, int] = {}
    for index, operation in enumerate(graph.operations):
        for position, operand in enumerate(operation.outputs):
            role = graph.operands[operand].role
            if role not in (Role.TEMPORARY, Role.OUTPUT):
                problem = f"is {role.value}; only a temporary or a model output can be written"
            elif operand in writers:
                problem = f"operation {writers[operand]} writes too; an operand is written once"
            else:
                writers[operand] = index
                continue
            raise bad_data(
                f"{name_operation(index, operation.op)}: output {position} is operand {operand}, "
                f"which {problem}"
            )
    for position, operand in enumerate(graph.outputs):
        if operand not in writers:
            raise bad_data(f"model output {position} is operand {operand}, which nothing writes")
    return writers


def _operation_on_cycle(graph: Graph, writers: dict[int, int], waiting: list[int]) -> int:
    """Walk back through operations that never became ready until one comes up again."""
    index = next(index for index, count in enumerate(waiting) if count)
    seen = set()
    while index not in seen:
        seen.add(index)
        sources = (writers.get(operand) for operand in graph.operations[index].inputs)
        index = next(source for source in sources if source is not None and waiting[source])
    return index
