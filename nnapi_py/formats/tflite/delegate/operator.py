"""An operator of a file together with its tensors, as the delegate sees it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nnapi_py.formats.tflite.records import Damaged, FileOperator, FileTensor
from nnapi_py.formats.tflite.tensors import Tensors
from nnapi_py.ir.dtypes import Shape

QUANTIZED = ("uint8", "int8")
# The layers that the delegate calls hybrid if this input holds bytes and the first holds floats.
_WEIGHTS = {
    **dict.fromkeys(("CONV_2D", "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_RNN"), 1),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"), 2),
}


class Reason(NamedTuple):
    """Why an operator is not delegated, and what to change if anything helps."""

    why: str
    advice: str = ""


class Operator:
    def __init__(self, subgraph: int, number: int, record: FileOperator, tensors: Tensors) -> None:
        self.subgraph = subgraph
        self.number = number
        self.record = record
        self.tensors = tensors
        self.name = record.name
        self.inputs, self.outputs = record.inputs, record.outputs

    @property
    def place(self) -> str:
        """7 in the first subgraph, and 2:7 in subgraph 2."""
        return f"{self.subgraph}:{self.number}" if self.subgraph else str(self.number)

    @property
    def builtin(self) -> str | None:
        """Its name, unless it is a custom operator, which may be called anything."""
        return None if self.record.custom else self.name

    def __str__(self) -> str:
        return f"operator {self.place} ({self.name})"

    def reading(self, replacements: Mapping[int, int]) -> "Operator":
        """The same operator, with other tensors for some of its inputs."""
        record = self.record._replace(inputs=tuple(replacements.get(i, i) for i in self.inputs))
        return Operator(self.subgraph, self.number, record, self.tensors)

    def has_input(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] >= 0

    def input(self, position: int = 0) -> FileTensor:
        if not self.has_input(position):
            raise Damaged(f"{self} lacks input {position}")
        return self.tensors[self.inputs[position]]

    def output(self, position: int = 0) -> FileTensor:
        if position >= len(self.outputs):
            raise Damaged(f"{self} lacks output {position}")
        return self.tensors[self.outputs[position]]

    def operands(self) -> list[FileTensor]:
        return [self.tensors[index] for index in (*self.inputs, *self.outputs) if index >= 0]

    def rank(self, position: int = 0) -> int:
        return len(self.input(position).shape)

    def is_constant(self, position: int) -> bool:
        self.input(position)
        return self.tensors.is_constant(self.inputs[position])

    def integers(self, position: int) -> Shape:
        """The elements of a constant input."""
        if "int" not in self.input(position).dtype:
            raise Damaged(f"input {position} of {self} must hold integers")
        if not self.input(position).size:
            return ()
        return tuple(self.tensors.values(self.inputs[position]).ravel().tolist())

    def option(self, name: str) -> Any:
        """TFLite fills the options that a file leaves out with zeros."""
        return self.record.options.get(name, 0)

    def list_option(self, name: str) -> Shape:
        values = self.record.options.get(name)
        return () if values is None else tuple(map(int, values))

    @property
    def activation(self) -> int:
        return int(self.option("fusedActivationFunction"))

    @property
    def dilation(self) -> tuple[int, int]:
        """Across the width, then the height."""
        return self.option("dilationWFactor"), self.option("dilationHFactor")

    @property
    def is_grouped(self) -> bool:
        if self.name != "CONV_2D" or (self.rank(0), self.rank(1)) != (4, 4):
            return False
        return self.input(0).shape[3] != self.input(1).shape[3]

    @property
    def is_hybrid(self) -> bool:
        if self.name not in _WEIGHTS or self.is_basic_lstm:
            return False
        return (
            self.input(0).dtype == "float32" and self.input(_WEIGHTS[self.name]).dtype in QUANTIZED
        )

    @property
    def is_basic_lstm(self) -> bool:
        return self.name == "LSTM" and len(self.inputs) == 5

    @property
    def widens_constant(self) -> bool:
        """Whether it turns float16 weights into float32, which the delegate does by itself."""
        is_half = self.builtin == "DEQUANTIZE" and self.input().dtype == "float16"
        return is_half and self.is_constant(0)


def quantization(tensor: FileTensor) -> tuple[float, int]:
    """The scale and the zero point. Both are 0 unless the whole tensor has just one of each."""
    if tensor.scales.size != 1 or tensor.zero_points.size != 1:
        return 0.0, 0
    return float(tensor.scales[0]), int(tensor.zero_points[0])
