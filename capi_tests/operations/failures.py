"""Check what a mistake that `addOperation` lets through says at compute."""

from capi_tests.operations.moving import failure


def assert_fails(op, inputs, outputs, *phrases):
    message = failure(op, inputs, outputs)
    for phrase in (op.name, *phrases):
        assert phrase in message
