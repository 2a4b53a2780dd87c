"""LiteRT, in a process of its own, since it aborts on some of the files that it cannot run."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from ai_edge_litert.interpreter import Interpreter, OpResolverType

BUILTIN, REFERENCE, XNNPACK = "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF", "AUTO"


def _silence():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _run(content, calls, kernels):
    try:
        peer = Interpreter(
            model_content=content, experimental_op_resolver_type=OpResolverType[kernels]
        )
        inputs = peer.get_input_details()
        for port, array in zip(inputs, calls[0], strict=True):
            if tuple(port["shape"]) != array.shape:
                peer.resize_tensor_input(port["index"], array.shape)
        peer.allocate_tensors()
        results = []
        for arrays in calls:
            for port, array in zip(inputs, arrays, strict=True):
                if array.size:
                    peer.set_tensor(port["index"], array)
            peer.invoke()
            results.append([_output(peer, port) for port in peer.get_output_details()])
    except (RuntimeError, ValueError) as error:
        return str(error)
    return results


def _output(peer, port):
    """LiteRT hands out no empty tensor."""
    if 0 in port["shape"]:
        return port["shape"][:0].astype(port["dtype"]).reshape(port["shape"])
    return peer.get_tensor(port["index"])


class Oracle:
    def __init__(self):
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        self._start()

    def _start(self):
        self._pool = ProcessPoolExecutor(1, self._context, _silence)

    def run(self, content, calls, kernels):
        """The outputs of each call, or why there are none."""
        try:
            return self._pool.submit(_run, content, calls, kernels).result()
        except BrokenProcessPool:
            self.close()
            self._start()
            return "it crashed"

    def close(self):
        self._pool.shutdown()
