"""Random calls, valid and not, on live, freed, foreign and made-up handles."""

import ctypes
import mmap
import os

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from capi_tests.harness import Client, c_type, devices, function, handles, u32
from capi_tests.runtime.samples import counting_loop, increment, relu
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.native import lib

KINDS = ("Model", "Compilation", "Execution", "Burst", "Event", "Memory", "MemoryDesc")
BUFFER_BYTES, GUARD_BYTES = 64, 32
INDEX = st.sampled_from([0, 0, 0, 1, 1, 2, 3, -1, 2**31 - 1])
INDICES = st.lists(st.integers(0, 5), max_size=4).map(lambda values: (len(values), u32(values)))
LENGTH = st.sampled_from([0, 1, 4, 16, 16, 16, 24, BUFFER_BYTES])
NUMBER = st.sampled_from([0, 1, 2, 100, 10**9])
DIMS = st.lists(st.sampled_from([0, 1, 2, 3, 4, 2**32 - 1]), max_size=3)
TYPE = st.builds(
    c_type,
    st.sampled_from([Type.TENSOR_FLOAT32] * 9 + [*Type, -1]),
    DIMS,
    st.sampled_from([0, 0, 0, 0.5, float("nan")]),
    st.sampled_from([0, 0, 0, 300]),
)
NO_TYPE_OR_ANY = st.one_of(st.none(), st.none(), TYPE)
FLAG = st.booleans()

# A word is a handle of that kind; "+Kind" receives a new one.
CALLS = {
    "Model_create": ["+Model"],
    "Model_addOperand": ["Model", TYPE],
    "Model_setOperandValue": ["Model", INDEX, "buffer", LENGTH],
    "Model_setOperandValueFromMemory": ["Model", INDEX, "Memory", LENGTH, LENGTH],
    "Model_setOperandValueFromModel": ["Model", INDEX, "Model"],
    "Model_addOperation": ["Model", st.sampled_from([*Op, -1]), INDICES, INDICES],
    "Model_identifyInputsAndOutputs": ["Model", INDICES, INDICES],
    "Model_relaxComputationFloat32toFloat16": ["Model", FLAG],
    "Model_finish": ["Model"],
    "Compilation_create": ["Model", "+Compilation"],
    "Compilation_createForDevices": ["Model", "Device[]", "+Compilation"],
    "Compilation_setPreference": ["Compilation", NUMBER],
    "Compilation_setPriority": ["Compilation", NUMBER],
    "Compilation_setTimeout": ["Compilation", NUMBER],
    "Compilation_finish": ["Compilation"],
    "Compilation_getPreferredMemoryPaddingForOutput": ["Compilation", NUMBER, "u32"],
    "Burst_create": ["Compilation", "+Burst"],
    "Execution_create": ["Compilation", "+Execution"],
    "Execution_setInput": ["Execution", INDEX, NO_TYPE_OR_ANY, "buffer", LENGTH],
    "Execution_setOutput": ["Execution", INDEX, NO_TYPE_OR_ANY, "buffer", LENGTH],
    "Execution_setInputFromMemory": ["Execution", INDEX, NO_TYPE_OR_ANY, "Memory", NUMBER, LENGTH],
    "Execution_setOutputFromMemory": ["Execution", INDEX, NO_TYPE_OR_ANY, "Memory", NUMBER, LENGTH],
    "Execution_enableInputAndOutputPadding": ["Execution", FLAG],
    "Execution_setReusable": ["Execution", FLAG],
    "Execution_setMeasureTiming": ["Execution", FLAG],
    "Execution_setTimeout": ["Execution", NUMBER],
    "Execution_setLoopTimeout": ["Execution", NUMBER],
    "Execution_compute": ["Execution"],
    "Execution_burstCompute": ["Execution", "Burst"],
    "Execution_startCompute": ["Execution", "+Event"],
    "Execution_startComputeWithDependencies": ["Execution", "Event[]", NUMBER, "+Event"],
    "Execution_getOutputOperandRank": ["Execution", INDEX, "u32"],
    "Execution_getOutputOperandDimensions": ["Execution", INDEX, "u32"],
    "Execution_getDuration": ["Execution", INDEX, st.builds(ctypes.c_uint64)],
    "Event_wait": ["Event"],
    "Memory_createFromFd": [LENGTH, st.integers(0, 4), "descriptor", NUMBER, "+Memory"],
    "Memory_createFromDesc": ["MemoryDesc", "+Memory"],
    "Memory_copy": ["Memory", "Memory"],
    "MemoryDesc_create": ["+MemoryDesc"],
    "MemoryDesc_addInputRole": ["MemoryDesc", "Compilation", NUMBER, st.floats(0, 1.5)],
    "MemoryDesc_addOutputRole": ["MemoryDesc", "Compilation", NUMBER, st.floats(0, 1.5)],
    "MemoryDesc_setDimensions": ["MemoryDesc", DIMS.map(lambda dims: (len(dims), u32(dims)))],
    "MemoryDesc_finish": ["MemoryDesc"],
    **{f"{kind}_free": [kind] for kind in KINDS},
}


class Caller(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.client = Client()
        self.live = {kind: [] for kind in KINDS} | {"Device": list(devices().values())}
        self.stale = [None, 0xBAD]
        self.buffers = []
        self.descriptor = os.memfd_create("calls")
        self.client.callback(os.close, self.descriptor)
        os.ftruncate(self.descriptor, BUFFER_BYTES)

    @initialize()
    def start_with_objects_in_every_state(self):
        client = self.client
        self.live["Model"].append(relu(client).handle)
        for model in (increment(client), relu(client, (0, 3)).finish(), counting_loop(client, 3.0)):
            compilation = model.compile()
            self.live["Model"].append(model.handle)
            self.live["Compilation"].append(compilation.handle)
            self.live["Burst"].append(client.create("Burst_create", compilation.handle))
            executions = [compilation.execution() for _ in range(3)]
            executions[0].bind()
            executions[1].bind_inputs()
            self.live["Execution"] += [execution.handle for execution in executions]
        access = mmap.PROT_READ | mmap.PROT_WRITE
        memory = client.create("Memory_createFromFd", 16, access, self.descriptor, 0)
        self.live["Memory"].append(memory)
        self.live["MemoryDesc"].append(client.create("MemoryDesc_create"))
        self.witness = increment(client).compile()

    @rule(name=st.sampled_from(sorted(CALLS)), data=st.data())
    def call(self, name, data):
        self.misused, self.created, arguments = False, ctypes.c_void_p(1), []
        for parameter in CALLS[name]:
            value = (
                self.argument(parameter, data)
                if isinstance(parameter, str)
                else data.draw(parameter)
            )
            arguments += value if isinstance(value, tuple) else [value]
        code = function(name)(*arguments)
        if name.endswith("_free"):
            if not self.misused:
                self.live[CALLS[name][0]].remove(arguments[0])
                self.stale.append(arguments[0])
            return
        assert Result(code) or not self.misused
        if code:
            message = lib.nnapi_py_last_error().decode()
            assert message.startswith(f"{name}: ")
            assert "internal error" not in message
        if isinstance(kind := CALLS[name][-1], str) and kind.startswith("+"):
            assert (self.created.value is None) == bool(code)
            self.live[kind[1:]] += [] if code else [self.created.value]

    def argument(self, parameter, data):
        if parameter.startswith("+"):
            return self.created
        if parameter.endswith("[]"):
            chosen = [
                self.handle(parameter[:-2], data) for _ in range(data.draw(st.integers(0, 2)))
            ]
            return handles(chosen), len(chosen)
        if parameter == "buffer":
            # Unaligned. Lengths stop at BUFFER_BYTES, so the rest must stay as it is.
            self.buffers.append(np.zeros(1 + BUFFER_BYTES + GUARD_BYTES, np.uint8))
            return data.draw(st.sampled_from([self.buffers[-1].ctypes.data + 1] * 5 + [None]))
        if parameter == "descriptor":
            return data.draw(st.sampled_from([self.descriptor] * 5 + [-1]))
        return u32([0] * 16) if parameter == "u32" else self.handle(parameter, data)

    def handle(self, kind, data):
        if self.live[kind] and data.draw(st.integers(0, 9)) < 9:
            return data.draw(st.sampled_from(self.live[kind]))
        self.misused = True
        foreign = [handle for other in self.live if other != kind for handle in self.live[other]]
        return data.draw(st.sampled_from(self.stale + foreign))

    @invariant()
    def nothing_is_written_outside_the_buffers(self):
        assert not any(buffer[0] or buffer[1 + BUFFER_BYTES :].any() for buffer in self.buffers)

    def teardown(self):
        for event in self.live["Event"]:
            function("Event_free")(event)
        if hasattr(self, "witness"):
            assert self.witness.run()[0].tolist() == [1] * 4
        for kind in set(KINDS) - {"Event"}:
            for handle in self.live[kind]:
                function(f"{kind}_free")(handle)
        self.client.close()


TestRandomCalls = Caller.TestCase
TestRandomCalls.settings = settings(
    max_examples=150,
    stateful_step_count=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
