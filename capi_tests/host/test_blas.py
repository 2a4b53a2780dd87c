import ast
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nnapi_py
from capi_tests.runtime.processes import printed_by
from nnapi_py.host import blas

BLAS_CALLS = {"dot", "vdot", "inner", "matmul", "matvec", "vecmat", "vecdot", "tensordot"}


def test_no_other_module_multiplies_matrices():
    def reaches_blas(node):
        if isinstance(node, ast.Attribute):
            return node.attr in BLAS_CALLS and ast.unparse(node.value) == "np"
        return isinstance(node, ast.MatMult)

    package = Path(nnapi_py.__file__).parent
    users = [
        str(path.relative_to(package))
        for path in sorted(package.rglob("*.py"))
        if any(map(reaches_blas, ast.walk(ast.parse(path.read_bytes()))))
    ]
    assert users == ["host/blas.py"]


@pytest.mark.parametrize("room", [0, 2**40])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_the_product_is_the_same_under_a_limit(monkeypatch, room, dtype):
    monkeypatch.setattr(blas, "_room", lambda: room)
    generator = np.random.default_rng(0)
    left, right = (
        generator.uniform(1, 9, s).astype(dtype) for s in [(2, 1, 3, 9000), (4, 9000, 5)]
    )
    product = blas.matmul(left, right)
    assert product.dtype == dtype
    assert_allclose(product, left.astype("f8") @ right, rtol=1e-5)


@pytest.mark.parametrize("device", ["nnapi-reference", "nnapi-cpu"])
def test_the_python_api_outlives_any_limit(device):
    """Each child compiles and runs on three threads at once, before BLAS has mapped anything."""
    program = f"""
import threading
from nnapi_py import Builder, NnapiError, Padding
b, image = Builder(), np.ones((1, 40, 40, 64), "f4")
filters = np.ones((64, 3, 3, 64), "f4")
model = b.finish(b.add(Op.CONV_2D, b.input("f4", image.shape), filters, padding=Padding.SAME))
b = Builder()
b.finish(b.add(Op.RELU, b.input("f4", (1,)))).compile()([1])

def attempt():
    limited.wait()
    try:
        outcome = str(round(model.compile("{device}")(image)[0][0, 9, 9, 0]))
    except NnapiError as error:
        outcome = error.code.name
    os.write(1, outcome.encode() + b" ")

for megabytes in (0, 4, 24, 48, 600):
    if not os.fork():
        limited = threading.Event()
        threads = [threading.Thread(target=attempt) for _ in range(3)]
        for thread in threads:
            thread.start()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20), -1))
        limited.set()
        for thread in threads:
            thread.join()
        os._exit(0)
    assert os.wait()[1] == 0
"""
    outcomes = printed_by(program, OPENBLAS_NUM_THREADS="2", MALLOC_ARENA_MAX="1")
    assert len(outcomes) == 5 * 3
    assert set(outcomes) == {"OUT_OF_MEMORY", "576"}
