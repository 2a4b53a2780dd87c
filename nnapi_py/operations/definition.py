"""The table of operations, and the decorator that fills it.

An operation is a class with `signatures` and these static methods, of which only `run` is needed:

validate   Further checks that Android makes at addOperation. Every slot arrives as a Tensor, and
           only what was declared is known.
check      Checks that Android makes at compute, but that need neither ranks nor all parameters, so
           that Model_finish can always warn. A scalar that is not constant is None until compute.
decode     Checks the parameters and returns them as a typed record, which devices use too. It
           alone may ask for `tolerate`, to report a mistake that Android lets through.
shape      The shape of the output, or a list with that of each. Without it, or where it returns
           None, the shapes depend on the data.
run        The NumPy kernel: an array, or a list with one for each output. `Tensor.store` converts
           them. It is not called when all outputs are empty.
level      The `Need` of certain values or shapes for a later feature level, or None. It is called
           as `run` is, but without data.

Each asks for what it needs by the names of its parameters: the name of a slot (None if the
signature in use lacks it), `params` for the record, `op`, `dialect`, or `args` for all of them by
name. `decode` and `shape` see the shapes of the inputs and the data of Scalar and Param slots only.
They also run on shapes that hold `UNKNOWN`: see unknown_size.py.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.operations.checks import broadcast_shapes
from nnapi_py.operations.signature import Signature
from nnapi_py.operations.tensor import Tensor

Class = TypeVar("Class", bound=type)


class Hook:
    """A static method of an operation, called with the arguments that it names."""

    def __init__(self, function: Callable[..., Any], op: Op) -> None:
        self._function = function
        self._op = op
        self.names = function.__code__.co_varnames[: function.__code__.co_argcount]

    def __call__(self, args: Mapping[str, Any], params: object = None) -> Any:
        known = {**args, "args": args, "params": params, "op": self._op}
        return self._function(*map(known.get, self.names))


class Elementwise:
    """Base of operations whose `run` serves as well for any part of the output as for the whole."""

    @staticmethod
    def shape(args: Mapping[str, Any]) -> Shape:
        first, *others = (
            a for name, a in args.items() if isinstance(a, Tensor) and name != "output"
        )
        shape = first.shape
        for other in others:
            shape = broadcast_shapes(shape, other.shape, blamed=other)
        return shape


class Definition:
    def __init__(
        self,
        op: Op,
        source: type,
        since: FeatureLevel,
        zero_sized: bool,
        foldable: bool,
        reads_only_shapes: bool,
    ) -> None:
        def hook(name: str) -> Hook | None:
            return Hook(getattr(source, name), op) if hasattr(source, name) else None

        self.op = op
        self.since = since
        self.zero_sized = zero_sized
        self.foldable = foldable
        self.reads_only_shapes = reads_only_shapes
        self.elementwise = issubclass(source, Elementwise)
        self.summary = source.__doc__ or ""
        self.signatures: Sequence[Signature] = source.signatures  # type: ignore[attr-defined]
        self.validate = hook("validate")
        self.check = hook("check")
        self.decode = hook("decode")
        self.shape = hook("shape")
        self.run = hook("run")
        self.level = hook("level")


DEFINITIONS: dict[Op, Definition] = {}


def operation(
    *ops: Op,
    since: FeatureLevel = FeatureLevel.L1,
    zero_sized: bool = False,
    foldable: bool = True,
    reads_only_shapes: bool = False,
) -> Callable[[Class], Class]:
    """Define operations. Unless `zero_sized`, an empty input tensor fails under Android's rules.

    Unless `foldable`, an operation runs every time, even on constants. One that
    `reads_only_shapes` is computed as soon as those are known.
    """

    def define(source: Class) -> Class:
        for op in ops:
            DEFINITIONS[op] = Definition(op, source, since, zero_sized, foldable, reads_only_shapes)
        return source

    return define
