import numpy as np
import pytest

from capi_tests.harness import call, output, refused, tensor
from nnapi_py.ir.enums import Op


def omitting(client, position, dims):
    """A recurrent layer that adds up 1, 2 and 3, with a buffer for only one of its outputs."""
    cell = [tensor([[1.0]]), tensor([[1.0]]), tensor([0.0]), tensor([[0.0]])]
    inputs = [tensor([[[1.0], [2], [3]]]), *cell, 0, 0]
    outputs = [output(dims=(1, 3, 1)), output(dims=dims)]
    model = client.model().operation(Op.UNIDIRECTIONAL_SEQUENCE_RNN, inputs, outputs)
    execution = model.finish().compile().execution().bind_inputs()
    kept = np.zeros(3 if position else 1, np.float32)
    call("Execution_setOutput", execution.handle, position, None, None, 0)
    address = client.address(kept)
    call("Execution_setOutput", execution.handle, 1 - position, None, address, kept.nbytes)
    return execution.handle, kept


@pytest.mark.parametrize("dims", [(1, 1), ()])
def test_an_optional_output_needs_no_buffer(client, dims):
    execution, sequence = omitting(client, 1, dims)
    call("Execution_compute", execution)
    assert sequence.tolist() == [1, 3, 6]


def test_any_other_output_needs_one(client):
    execution, _ = omitting(client, 0, (1, 1))
    assert "output 0 is omitted" in refused(call, "Execution_compute", execution).message
