"""An operation's window, as the kernels take it."""

from nnapi_py.devices.cpu.steps.numbers import Window, WindowAxis
from nnapi_py.operations import window as operation


def window_of(window: operation.Window) -> Window:
    return _axis_of(window.height), _axis_of(window.width)


def _axis_of(sweep: operation.Sweep) -> WindowAxis:
    """A stride or a dilation that is never used could be large enough to overflow an offset."""
    stride = sweep.stride if sweep.output > 1 else min(sweep.stride, 2)
    dilation = sweep.dilation if sweep.filter > 1 else 1
    return WindowAxis(sweep.input, sweep.output, sweep.filter, stride, dilation, sweep.before)
