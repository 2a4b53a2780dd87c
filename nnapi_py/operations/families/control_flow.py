"""IF and WHILE. They have no kernels: the runtime runs the models that they refer to."""

from collections.abc import Sequence

from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import count_of
from nnapi_py.ir.graph import Dialect, Graph
from nnapi_py.ir.operand_type import OperandType, dims_agree
from nnapi_py.operations.checks import OperandError, require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import BOOLS, Data, Many, Signature, Submodel
from nnapi_py.operations.tensor import Tensor

_ANY = frozenset(Type)
_CONDITION = OperandType(Type.TENSOR_BOOL8, (1,))


def _graph(reference: Tensor) -> Graph:
    if reference.model is None:
        raise OperandError(reference, "has no value; call setOperandValueFromModel first")
    return reference.model


def _agree(first: OperandType, second: OperandType) -> bool:
    return first.elements == second.elements and dims_agree(first.dims, second.dims)


def _is_condition(declared: OperandType, dialect: Dialect) -> bool:
    is_scalar = dialect is Dialect.LITERT and declared == _CONDITION._replace(dims=())
    return declared == _CONDITION or is_scalar


def _require_counts(reference: Tensor, side: str, given: int, expected: int) -> None:
    problem = f"is a model with {count_of(given, side)}; it must have {expected}"
    require(given == expected, reference, problem)


def _require_agreement(
    tensors: Sequence[Tensor], types: Sequence[OperandType], side: str, model: str
) -> None:
    for position, (tensor, expected) in enumerate(zip(tensors, types, strict=False)):
        problem = f"is {tensor.declared}; {side} {position} of the {model} model is {expected}"
        require(_agree(tensor.declared, expected), tensor, problem)


@operation(Op.IF, since=FeatureLevel.L4, zero_sized=True)
class If:
    """Run one of two models."""

    signatures = (
        Signature(
            BOOLS,
            [
                Data("condition"),
                Submodel("then_model", Type.MODEL),
                Submodel("else_model", Type.MODEL),
                Many("values", _ANY, omissible=True),
            ],
            [Many("results", _ANY)],
        ),
    )

    @staticmethod
    def validate(
        condition: Tensor,
        then_model: Tensor,
        else_model: Tensor,
        values: list[Tensor] | None,
        results: list[Tensor],
        dialect: Dialect,
    ) -> None:
        problem = f"is {condition.declared}; it must be {_CONDITION}"
        require(_is_condition(condition.declared, dialect), condition, problem)
        for name, reference in (("then", then_model), ("else", else_model)):
            graph = _graph(reference)
            _require_counts(reference, "input", len(graph.inputs), len(values or ()))
            _require_counts(reference, "output", len(graph.outputs), len(results))
            _require_agreement(values or (), graph.input_types, "input", name)
            _require_agreement(results, graph.output_types, "output", name)


@operation(Op.WHILE, since=FeatureLevel.L4, zero_sized=True)
class While:
    """Run a body model for as long as a condition model gives true."""

    signatures = (
        Signature(
            BOOLS,
            [
                Submodel("condition_model", Type.MODEL),
                Submodel("body_model", Type.MODEL),
                Many("values", _ANY, omissible=True),
            ],
            [Many("results", _ANY)],
        ),
    )

    @staticmethod
    def validate(
        condition_model: Tensor,
        body_model: Tensor,
        values: list[Tensor] | None,
        results: list[Tensor],
        dialect: Dialect,
    ) -> None:
        condition, body, values = _graph(condition_model), _graph(body_model), values or []
        for name, reference in (("condition", condition_model), ("body", body_model)):
            graph = _graph(reference)
            _require_counts(reference, "input", len(graph.inputs), len(values))
            _require_agreement(values, graph.input_types, "input", name)
        _require_counts(condition_model, "output", len(condition.outputs), 1)
        verdict = condition.output_types[0]
        problem = f"is a model whose output is {verdict}; it must be {_CONDITION}"
        require(_is_condition(verdict, dialect), condition_model, problem)
        require(
            len(results) <= len(body.outputs) <= len(values),
            body_model,
            f"is a model with {count_of(len(body.outputs), 'output')}; it must have at least as "
            f"many as the loop has outputs ({len(results)}), and at most as many as it has inputs "
            f"({len(values)})",
        )
        _require_agreement(results, body.output_types, "output", "body")
        for position, (after, before) in enumerate(
            zip(body.output_types, body.input_types, strict=False)
        ):
            problem = f"is a model whose output {position} is {after}; it feeds input {before}"
            require(_agree(after, before), body_model, problem)
