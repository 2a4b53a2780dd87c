"""LiteRT's counterpart of c/host.c: `python litert_host.py MODEL INPUT.raw OUTPUT.raw`."""

import json
import sys
import time

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def main(model: str, input: str, output: str) -> None:
    start = time.monotonic()
    interpreter = Interpreter(model_path=model, num_threads=1)
    interpreter.allocate_tensors()
    figures = {"compile": time.monotonic() - start}

    (port,) = interpreter.get_input_details()
    interpreter.set_tensor(port["index"], np.fromfile(input, port["dtype"]).reshape(port["shape"]))
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    figures["first_result_at"] = time.monotonic()

    with open("/proc/self/status") as status:
        figures["peak_kilobytes"] = int(status.read().partition("VmHWM:")[2].split()[0])
    result.tofile(output)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
