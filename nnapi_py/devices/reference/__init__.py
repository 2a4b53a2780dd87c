"""nnapi-reference: interprets any graph with the operations' own NumPy kernels."""

from nnapi_py.devices.interface import Device, Options, Partition, Plan
from nnapi_py.devices.reference.interpreter import Interpreter
from nnapi_py.ir.enums import DeviceType, Op
from nnapi_py.operations.node import Node
from nnapi_py.operations.validation import all_definitions
from nnapi_py.version import VERSION


class ReferenceDevice(Device):
    name = "nnapi-reference"
    type = DeviceType.CPU
    version = VERSION

    def __init__(self) -> None:
        self.operations = {
            definition.op: frozenset().union(
                *(form.types_in(wide=True) for form in definition.signatures)
            )
            for definition in all_definitions()
            if definition.op is not Op.OEM_OPERATION
        }
        self.wide_forms = self.operations.keys()

    def refusal(self, node: Node) -> str | None:
        # It takes even a node that will fail, since Android reports those at compute.
        return None if node.op in self.operations else super().refusal(node)

    def prepare(self, partition: Partition, options: Options) -> Plan:
        return Interpreter(partition)


def discover() -> list[Device]:
    return [ReferenceDevice()]
