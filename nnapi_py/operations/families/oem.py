"""The deprecated vendor operation: a model may hold it, but no device runs it."""

from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import Many, Signature

_ANY = frozenset(Type)


@operation(Op.OEM_OPERATION)
class Oem:
    """Whatever a vendor's driver makes of it."""

    signatures = (
        Signature(
            _ANY, [Many("values", _ANY, omissible=True)], [Many("results", _ANY, omissible=True)]
        ),
    )
