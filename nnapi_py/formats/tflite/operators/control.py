"""Operators that run other subgraphs, and variables.

A branch or a loop takes the variables that it touches as further inputs, and gives them back.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import relabelled
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.scope import Content, GraphUnderway, Handle
from nnapi_py.formats.tflite.variables import resource_name, variables_in
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType, common_dims

# What a subgraph is given: one of its inputs, by position, or a variable, by name.
Key = int | str


class _Converted(NamedTuple):
    graph: GraphUnderway
    results: dict[Key, Content]  # Its outputs, and the variables as it leaves them.

    def value(self, key: Key) -> Value:
        if not isinstance(result := self.results.get(key), Value):
            raise Unsupported("its subgraphs do not give the values that it passes on")
        return result

    def finish(self, types: dict[Key, OperandType]) -> Graph:
        builder, outputs = self.graph.builder, []
        for key, declared in types.items():
            value = self.value(key)
            if value.dtype != declared.dtype:
                raise Unsupported(f"its subgraph gives {value.dtype} for {declared.dtype}")
            outputs.append(relabelled(builder, value, declared.elements))
        return builder.finish(outputs)


def _given(call: Call, first: int, options: Sequence[str]) -> dict[Key, Content]:
    count, file = len(call.operator.inputs), call.scope.importing.file
    given: dict[Key, Content] = {at - first: call.content(at) for at in range(first, count)}
    names = [each.variable for each in given.values() if isinstance(each, Handle)]
    names += [name for option in options for name in variables_in(file, call.option(option))]
    return given | {name: call.scope.graph.variable(name) for name in names}


def _convert_apart(
    call: Call, option: str, given: dict[Key, Content], inputs: dict[Key, OperandType]
) -> _Converted:
    """Convert a subgraph into a graph of its own. What is not among its `inputs` is built in."""

    def variable(name: str) -> Value:
        value = contents[name]
        assert isinstance(value, Value)
        return value

    graph = GraphUnderway(variable)
    contents = given | {key: graph.builder.input(each) for key, each in inputs.items()}
    scope = call.scope.child(call.option(option), graph)
    outputs = scope.run([each for key, each in contents.items() if isinstance(key, int)])
    variables = {key: graph.variable(key) for key in given if isinstance(key, str)}
    return _Converted(graph, {**dict(enumerate(outputs)), **variables})  # type: ignore[dict-item]


def _variable_values(given: dict[Key, Content]) -> dict[Key, Value]:
    """Constants and handles need not be passed, since a subgraph can have them itself."""
    return {
        key: each for key, each in given.items() if isinstance(each, Value) and each.data is None
    }


def _hand_back(call: Call, results: dict[Key, Content]) -> list[Content]:
    for key, result in results.items():
        if isinstance(key, str) and isinstance(result, Value):
            call.scope.graph.assigned[key] = result
    return [results[position] for position in range(len(call.operator.outputs))]


def _inline(call: Call, option: str, first: int = 0) -> list[Content]:
    inputs = map(call.content, range(first, len(call.operator.inputs)))
    return call.scope.child(call.option(option), call.scope.graph).run(list(inputs))


def _one_flag(graph: GraphUnderway, flag: Value) -> Value:
    if flag.type.code is not Type.TENSOR_BOOL8:
        raise Unsupported(f"its condition holds {flag.dtype}; it must be one boolean")
    return flag if flag.shape in ((), (1,)) else graph.builder.add(Op.RESHAPE, flag, [1])


@converts("IF")
def _if(call: Call) -> list[Content]:
    condition, options = call.input(), ("thenSubgraphIndex", "elseSubgraphIndex")
    if condition.data is not None:
        call.options_read.update(options)
        return _inline(call, options[not condition.data.item()], first=1)
    given = _given(call, 1, options)
    passed = _variable_values(given)
    inputs = {key: value.type for key, value in passed.items()}
    branches = [_convert_apart(call, option, given, inputs) for option in options]
    changed = {key for branch in branches for key in branch.graph.assigned}
    types = {
        key: first.type._replace(dims=common_dims([each.value(key).type.dims for each in branches]))
        for key, first in branches[0].results.items()
        if isinstance(first, Value) and (isinstance(key, int) or key in changed)
    }
    results = call.builder.add_all(
        Op.IF,
        _one_flag(call.scope.graph, condition),
        *(branch.finish(types) for branch in branches),
        list(passed.values()),
        out=list(types.values()),
    )
    handles = {key: each for key, each in branches[0].results.items() if isinstance(each, Handle)}
    return _hand_back(call, {**handles, **dict(zip(types, results, strict=True))})


@converts("WHILE")
def _while(call: Call) -> list[Content]:
    given = _given(call, 0, ("condSubgraphIndex", "bodySubgraphIndex"))
    subgraph = call.scope.importing.file.subgraphs[call.option("bodySubgraphIndex")]
    pairs = enumerate(zip(subgraph.inputs, subgraph.outputs, strict=True))
    unchanged = {position for position, (before, after) in pairs if before == after}
    carried = {
        key: each for key, each in given.items() if isinstance(each, Value) and key not in unchanged
    }
    passed = carried | _variable_values(given)  # Those that the body only reads come last.
    types = {key: value.type for key, value in passed.items()}
    while True:
        body = _convert_apart(call, "bodySubgraphIndex", given, types)
        # A size that the body changes is unknown from the start.
        loosened = {
            key: types[key]._replace(dims=common_dims([types[key].dims, body.value(key).type.dims]))
            for key in carried
        }
        if all(types[key] == each for key, each in loosened.items()):
            break
        types |= loosened
    test = _convert_apart(call, "condSubgraphIndex", given, types)
    if test.graph.assigned:
        raise Unsupported("its condition assigns a variable")
    results = call.builder.add_all(
        Op.WHILE,
        test.graph.builder.finish([_one_flag(test.graph, test.value(0))]),
        body.finish(loosened),
        list(passed.values()),
        out=list(loosened.values()),
    )
    return _hand_back(call, given | dict(zip(carried, results, strict=True)))


@converts("STABLEHLO_COMPOSITE")
def _composite(call: Call) -> list[Content]:
    """A named group of operators, which the file also spells out, attributes and all."""
    call.options_read.update(call.operator.options)
    return _inline(call, "decompositionSubgraphIndex")


@converts("CALL_ONCE")
def _call_once(call: Call) -> list[Content]:
    """Its subgraph has given the variables their first values already."""
    call.option("initSubgraphIndex")
    return []


@converts("VAR_HANDLE")
def _variable_handle(call: Call) -> Handle:
    call.options_read.update(("container", "sharedName"))
    return Handle(resource_name(call.operator))


def _variable(call: Call) -> str:
    if not isinstance(handle := call.content(0), Handle):
        raise Unsupported("its first input is not a variable")
    return handle.variable


@converts("ASSIGN_VARIABLE")
def _assign_variable(call: Call) -> list[Content]:
    call.scope.graph.assigned[_variable(call)] = call.input(1)
    return []


@converts("READ_VARIABLE")
def _read_variable(call: Call) -> Value:
    """A variable holds bytes, whatever their scale."""
    value = call.scope.graph.variable(_variable(call))
    if value.dtype != call.out().dtype:
        raise Unsupported(f"it reads {call.out().dtype} from a variable that holds {value.dtype}")
    return relabelled(call.builder, value, call.out_like(value))
