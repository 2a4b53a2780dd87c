"""Let a dense layer read the narrow weights behind a DEQUANTIZE or a CAST.

With few rows such a layer is bound by memory, so its time follows the size of its weights. Its
arithmetic stays exact.
"""

from nnapi_py.ir.enums import Op
from nnapi_py.operations.hybrid import InputQuantization
from nnapi_py.operations.signature import WEIGHTS
from nnapi_py.passes.recognition.rewriting import Argument, Rewriting

_FEWEST_WEIGHTS = 2**17  # Fewer stay in cache even as floats.


def find_narrow_weights(graph: Rewriting) -> None:
    for widening in graph.folded:
        if widening.op not in (Op.DEQUANTIZE, Op.CAST):
            continue
        narrow, wide = widening.inputs[0], widening.outputs[0]
        # A CAST of quantised elements ignores their scale.
        same_numbers = widening.op is Op.DEQUANTIZE or not narrow.quantized
        if narrow.type not in WEIGHTS or not same_numbers or narrow.size < _FEWEST_WEIGHTS:
            continue
        for layer in graph.readers(wide):
            args = layer.args
            if layer.op is Op.FULLY_CONNECTED and args["weights"].index == wide.index:
                arguments: list[Argument] = [
                    *(args["input"], narrow, args["bias"], int(args["activation"])),
                    bool(args.get("keep_dims")),
                    int(args.get("input_quantization") or InputQuantization.NONE),
                ]
                graph.replace(layer, layer.op, arguments, [widening])
