"""One simulated driver: what it refuses, and the reference's kernels at its precision."""

import functools
from collections.abc import Iterator, Mapping

from nnapi_py.devices.interface import CONTROL_FLOW, Device, Options, Partition, Plan
from nnapi_py.devices.reference.interpreter import Interpreter
from nnapi_py.devices.simulated.faults import FAILS_TO_COMPILE, WRONG_RESULTS
from nnapi_py.devices.simulated.half import evaluate_in_half
from nnapi_py.devices.simulated.profile import Driver
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.enums import Preference, Type
from nnapi_py.ir.errors import one_of, op_failed, show_dims
from nnapi_py.operations.evaluation import Announce, evaluate
from nnapi_py.operations.levels import node_need
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.signature import Slot
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import signatures_of


class SimulatedDevice(Device):
    is_vendor_driver = True

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.name, self.type, self.version = driver.name, driver.type, driver.version
        self.feature_level = driver.level
        self.computes_in_half = driver.precision is Type.TENSOR_FLOAT16
        self.operations = {}
        for op in driver.operations:
            forms = signatures_of(op, wide=False)
            types = driver.types & frozenset().union(*(form.types for form in forms))
            if types or op in CONTROL_FLOW:
                self.operations[op] = types

    def cost(self, preference: Preference) -> float:
        return self.driver.power if preference is Preference.LOW_POWER else self.driver.time

    def refusal(self, node: Node) -> str | None:
        if node.op not in self.driver.operations:
            return f"it has no {node.op.name}"
        if not node.wiring.form.is_nnapi:
            return f"it has {node.op.name} only in NNAPI's form"
        if node.state is State.BROKEN:
            return str(node.state.value)
        if (need := node_need(node)).level > self.feature_level:
            own = self.feature_level.number
            return f"it has feature level {own}, and {need.cause} needs {need.level.number}"
        if (
            node.state is State.DYNAMIC
            and self.driver.static_shapes
            and node.op not in CONTROL_FLOW
        ):
            return str(node.state.value)
        for slot, tensor in node.wiring.operands():
            if ELEMENTS[tensor.type].is_tensor and not tensor.omitted:
                for problem in self._problems(slot, tensor):
                    return f"{node.wiring.name_operand(tensor)} {problem}"
        return None

    def _problems(self, slot: Slot, tensor: Tensor) -> Iterator[str]:
        driver, dims = self.driver, tensor.dims or ()
        is_constant = tensor.value is not None and not tensor.folded
        # Biases, axes and shapes come with any type.
        is_exempt = tensor.type is Type.TENSOR_INT32 and (is_constant or "bias" in slot.name)
        if tensor.type not in driver.types and not is_exempt:
            names = one_of(code.name for code in sorted(driver.types)) if driver.types else "none"
            yield f"is {tensor.type.name}; it takes {names}"
        if driver.constant_weights and _holds_weights(slot) and not is_constant:
            yield "is not a constant; it takes only constant weights"
        if driver.static_shapes and tensor.declared.shape is None:
            yield f"is declared as {show_dims(tensor.declared.dims)}; it takes only static shapes"
        if driver.max_rank and len(dims) > driver.max_rank:
            yield f"has rank {len(dims)}; it takes at most rank {driver.max_rank}"
        if driver.max_dimension and max(filter(None, dims), default=0) > driver.max_dimension:
            yield f"has shape {show_dims(dims)}; it takes sizes up to {driver.max_dimension}"
        size = 0 if tensor.known_shape is None else tensor.size
        if driver.max_elements and size > driver.max_elements:
            yield f"has {size} elements; it takes at most {driver.max_elements}"

    def prepare(self, partition: Partition, options: Options) -> Plan:
        fault = self.driver.fault
        if fault and fault.effect == FAILS_TO_COMPILE:
            for node in filter(fault.strikes, partition.nodes):
                raise op_failed(f"{self.name} fails to compile {node}, as its profile asks")
        return Interpreter(partition, functools.partial(self._evaluate, options.relaxed))

    def _evaluate(
        self, relaxed: bool, node: Node, values: Mapping[int, Array | None], announce: Announce
    ) -> list[Array]:
        may_round = relaxed or node.wiring.form.t is Type.TENSOR_FLOAT16
        compute = evaluate_in_half if self.computes_in_half and may_round else evaluate
        results = compute(node, values, announce)
        if (fault := self.driver.fault) and fault.strikes(node):
            results[0] = WRONG_RESULTS[fault.effect](results[0])
        return results


def _holds_weights(slot: Slot) -> bool:
    return slot.name in ("filter", "alpha") or slot.name.endswith(("weights", "bias"))
