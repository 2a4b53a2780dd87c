"""An execution's inputs and outputs, and the rules for what they may be bound to."""

from typing import Any

from nnapi_py.devices.transfer import Sink, Source, Storage
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.errors import NnapiError, bad_data, bad_state, op_failed, show_dims
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import (
    OperandType,
    byte_size,
    check_operand_type,
    check_size,
    dims_agree,
    to_nnapi_dims,
)
from nnapi_py.operations.android import quirks
from nnapi_py.runtime.codes import check_index
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.memory import UNINITIALIZED, Memory, MemoryRole, TensorMemory

_UNSET: Any = object()


class Bindings:
    _padded = False

    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._memory_inputs: dict[int, TensorMemory] = {}
        self._outputs_to_check: dict[int, TensorMemory | None] = {}  # None for an omitted one.
        self.sources: list[Source | None] = [_UNSET] * len(compilation.input_types)
        self.sinks: list[Sink] = [_UNSET] * len(compilation.output_types)
        self.unset = len(self.sources) + len(self.sinks)
        self.needs_checks = False  # If an output is omitted, or a memory is from createFromDesc.

    def enable_padding(self, enable: bool) -> None:
        if self.unset < len(self.sources) + len(self.sinks):
            raise bad_state("an input or output is set already; padding must be chosen first")
        self._padded = enable

    def set_input(self, index: int, given: OperandType | None, data: Buffer | None) -> None:
        """No data omits the input."""
        compilation = self._compilation
        if data and not given and _is_plain(self.sources, compilation.input_lengths, index, data):
            declared = compilation.input_types[index]
            self.sources[index] = Source(declared, declared.shape or (), data)
            self.unset -= 1
            return
        declared = self._type_at(compilation.input_types, "input", index, given)
        _require_unset(self.sources, "input", index)
        source = None
        if data is not None:
            if (shape := declared.shape) is None:
                raise bad_data(f"input {index} is {declared}; give a type with its full shape")
            self._check_length(declared, data.length, "input", index)
            source = Source(declared, shape, data)
        self.sources[index] = source
        self.unset -= 1

    def set_array(self, index: int, array: Array) -> None:
        """For a caller in Python, who has checked this dense array against the input's type."""
        declared, shape = self._compilation.input_types[index], array.shape
        if not shape and declared.shape is None and self._compilation.dialect is Dialect.ANDROID:
            shape = (1,)  # NNAPI has no tensor of rank 0.
        check_size(declared._replace(dims=shape))
        self.sources[index] = Source(declared, shape, Buffer.of(array))
        self.unset -= 1

    def set_output(self, index: int, given: OperandType | None, data: Buffer | None) -> None:
        """No data omits the output."""
        compilation = self._compilation
        if data and not given and _is_plain(self.sinks, compilation.output_lengths, index, data):
            self._set_sink(index, compilation.output_types[index], data)
            return
        declared = self._open_output(index, given)
        if data is None:
            self._outputs_to_check[index] = None  # Its sink allocates.
            self.needs_checks = True
            writer = compilation.optional_outputs.get(index)
            if writer and writer.op in quirks.NEED_STATE_OUTPUTS:
                quirk = quirks.describe(writer, "fails without it")
                compilation.warn_once(f"output {index} is omitted", f"from {quirk}")
        elif declared.shape is not None or not data.length:
            self._check_length(declared, data.length, "output", index)
        self._set_sink(index, declared, data)

    def allocate_output(self, index: int) -> None:
        """Let the output take whatever memory its shape turns out to need."""
        self._set_sink(index, self._open_output(index, None), None)

    def set_input_from_memory(
        self, index: int, given: OperandType | None, memory: Memory, offset: int, length: int
    ) -> None:
        if not isinstance(memory, TensorMemory):
            self.set_input(index, given, memory.region(offset, length, writing=False))
            return
        declared = self._type_at(self._compilation.input_types, "input", index, given)
        _check_role(
            declared, memory, MemoryRole(self._compilation.identity, "input", index), offset, length
        )
        _require_unset(self.sources, "input", index)
        self.sources[index] = Source(memory.type, memory.shape, memory.storage)
        self.unset -= 1
        self._memory_inputs[index] = memory
        self.needs_checks = True

    def set_output_from_memory(
        self, index: int, given: OperandType | None, memory: Memory, offset: int, length: int
    ) -> None:
        if not isinstance(memory, TensorMemory):
            self.set_output(index, given, memory.region(offset, length, writing=True))
            return
        declared = self._open_output(index, given)
        role = MemoryRole(self._compilation.identity, "output", index)
        _check_role(declared, memory, role, offset, length)
        self._set_sink(index, memory.type, memory.storage)
        self._outputs_to_check[index] = memory
        self.needs_checks = True

    def explain_unset(self) -> NnapiError:
        side, ends = ("input", self.sources) if _UNSET in self.sources else ("output", self.sinks)
        return bad_data(
            f"{side} {ends.index(_UNSET)} is not set; call set{side.title()} for every {side}"
        )

    def require_known_outputs(self) -> None:
        for index, sink in enumerate(self.sinks):
            if (
                sink is not _UNSET
                and sink.type.shape is None
                and index not in self._outputs_to_check
            ):
                raise bad_data(
                    f"output {index} is {sink.type}; a fenced execution needs its full shape"
                )

    def before_run(self) -> None:
        empty = [index for index, memory in self._memory_inputs.items() if not memory.initialized]
        self.mark_outputs(written=False)
        if empty:
            raise op_failed(f"input {empty[0]} {UNINITIALIZED}")
        for index, memory in self._outputs_to_check.items():
            if memory is None and index not in self._compilation.optional_outputs:
                raise op_failed(
                    f"output {index} is omitted, but its operation must write it; give it a buffer"
                )

    def mark_outputs(self, written: bool) -> None:
        for memory in filter(None, self._outputs_to_check.values()):
            memory.initialized = written

    def tensor_memories(self) -> tuple[list[TensorMemory], list[TensorMemory]]:
        """Those that a run reads, and those that it writes."""
        written = filter(None, self._outputs_to_check.values())
        return list(self._memory_inputs.values()), list(written)

    def _open_output(self, index: int, given: OperandType | None) -> OperandType:
        declared = self._type_at(self._compilation.output_types, "output", index, given)
        _require_unset(self.sinks, "output", index)
        return declared

    def _type_at(
        self, types: list[OperandType], side: str, index: int, given: OperandType | None
    ) -> OperandType:
        """The declared type, with the dimensions that the caller gives for this execution."""
        check_index(index, len(types), side)
        declared = types[index]
        if given is None or given == declared:
            return declared
        check_operand_type(given)
        is_tensor = ELEMENTS[declared.code].is_tensor
        if is_tensor and not declared.admits(given.dims or ()):
            raise bad_data(
                f"{side} {index} is given dimensions {show_dims(given.dims)}, but the model "
                f"declares {show_dims(declared.dims)}; only unknown ones may be filled in"
            )
        if given.elements != OperandType(declared.code, None, declared.scale, declared.zero_point):
            self._compilation.warn_once(
                f"{side} {index} is given",
                f"as {given}, but the model declares {declared}; as on Android, only the "
                "dimensions count",
            )
        return declared._replace(dims=given.dims) if is_tensor else declared

    def _set_sink(self, index: int, declared: OperandType, storage: Storage | None) -> None:
        self.sinks[index] = Sink(self._compilation.output_names[index], declared, storage)
        self.unset -= 1

    def _check_length(self, declared: OperandType, length: int, side: str, index: int) -> None:
        needed = byte_size(declared.code, to_nnapi_dims(declared.dims))
        if length and (length == needed or (length > needed and self._padded)):
            return
        if not length:
            rule = f"some: to omit an {side}, pass NULL as its buffer"
        elif self._padded:
            rule = f"at least {needed}"
        else:
            rule = f"exactly {needed}"
            rule += ", unless enableInputAndOutputPadding comes first" if length > needed else ""
        raise bad_data(f"{side} {index} has a length of {length} bytes; {declared} takes {rule}")


def _is_plain(ends: list[Any], lengths: list[int], index: int, data: Buffer) -> bool:
    """The usual case, which needs no other check: a first buffer, of exactly the right length."""
    return 0 <= index < len(ends) and ends[index] is _UNSET and 0 < data.length == lengths[index]


def _require_unset(ends: list[Any], side: str, index: int) -> None:
    if ends[index] is not _UNSET:
        raise bad_state(f"{side} {index} is set already; each can be set only once")


def _check_role(
    declared: OperandType, memory: TensorMemory, role: MemoryRole, offset: int, length: int
) -> None:
    name = f"{role.side} {role.position}"
    if role not in memory.roles:
        raise bad_data(f"the memory was not described for {name} of this compilation")
    if offset or length:
        raise bad_data(
            f"{name} has offset {offset} and length {length}; for memory from createFromDesc "
            "both must be 0"
        )
    if not dims_agree(declared.dims, memory.type.dims):
        raise bad_data(f"{name} is {declared}, but the memory holds {memory.type}")
