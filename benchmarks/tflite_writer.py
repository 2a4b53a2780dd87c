"""Write small .tflite and .circle files.

net = Net()
x = net.input("f4", (1, 4))
content = net.file(net.op("SOFTMAX", [x], Softmax={"beta": 1.0}))
"""

import flatbuffers
import numpy as np
from circle_schema.v0_10 import circle

OMITTED = -1
_IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}


def table(name, /, **fields):
    made = getattr(getattr(circle, name), f"{name}T")()
    for field, value in fields.items():
        assert hasattr(made, field), f"{name} has no {field}"
        setattr(made, field, value)
    return made


class Index(int):
    """That of a tensor. Anything else among the inputs of an operator becomes a constant."""


class Net:
    """One subgraph. The first one owns the model."""

    def __init__(self, model=None):
        empty = {"operatorCodes": [], "subgraphs": [], "buffers": [table("Buffer")]}
        self.model = model or table("Model", version=3, description="a test", **empty)
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.number = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)

    def subgraph(self):
        return Net(self.model)

    def tensor(self, dtype="f4", shape=(), scale=None, zero_point=0, axis=0, **fields):
        """None in a shape is an unknown size, 1 by default."""
        name = dtype.upper() if dtype in ("int4", "string", "resource") else np.dtype(dtype).name
        made = table(
            "Tensor",
            type=getattr(circle.TensorType.TensorType, name.upper()),
            shape=[1 if size is None else size for size in shape],
            **{"name": f"t{len(self.graph.tensors)}", **fields},
        )
        if None in shape:
            made.shapeSignature = [-1 if size is None else size for size in shape]
        if scale is not None:
            scales = np.atleast_1d(scale).astype("f4")
            made.quantization = table(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=np.full(scales.size, zero_point, "i8"),
                quantizedDimension=axis,
            )
        self.graph.tensors.append(made)
        return Index(len(self.graph.tensors) - 1)

    def input(self, *args, **fields):
        self.graph.inputs.append(self.tensor(*args, **fields))
        return self.graph.inputs[-1]

    def constant(self, values, *args, dtype=None, shape=None, **fields):
        array = np.asarray(values)
        if not isinstance(values, np.ndarray | np.generic):
            array = array.astype({"f": "f4", "i": "i4", "b": "?"}[array.dtype.kind])
        self.model.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), "u1")))
        shape = array.shape if shape is None else shape
        buffer = len(self.model.buffers) - 1
        return self.tensor(dtype or array.dtype, shape, *args, buffer=buffer, **fields)

    def op(self, name, inputs, out=None, custom=None, intermediates=(), **options):
        """`out` is a tensor or a list. Options come as `Softmax={...}`, for SoftmaxOptions."""
        out = self.tensor() if out is None else out
        code = getattr(circle.BuiltinOperator.BuiltinOperator, "CUSTOM" if custom else name)
        self.model.operatorCodes.append(
            table(
                "OperatorCode",
                builtinCode=code,
                version=2 if name == "BROADCAST_TO" else 1,  # LiteRT has no version 1 of it.
                deprecatedBuiltinCode=min(code, 127),
                customCode=name if custom else None,
            )
        )
        operator = table(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes) - 1,
            inputs=[self._index(each) for each in inputs],
            outputs=out if isinstance(out, list) else [out],
            intermediates=list(intermediates),
            customOptions=np.frombuffer(custom, "u1") if custom else None,
        )
        for kind, fields in options.items():
            kind = f"{kind}Options"
            if hasattr(circle.BuiltinOptions.BuiltinOptions, kind):
                operator.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, kind)
                operator.builtinOptions = table(kind, **fields)
            else:
                operator.builtinOptions2Type = getattr(circle.BuiltinOptions2.BuiltinOptions2, kind)
                operator.builtinOptions2 = table(kind, **fields)
        self.graph.operators.append(operator)
        return out

    def _index(self, operand):
        if operand is None:
            return OMITTED
        return operand if isinstance(operand, Index) else self.constant(operand)

    def returns(self, *outputs):
        self.graph.outputs = list(outputs)
        return self.number

    def file(self, *outputs, format="tflite"):
        self.returns(*outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), _IDENTIFIERS[format])
        return bytes(builder.Output())
