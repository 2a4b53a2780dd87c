"""ResNet-18 through PyTorch's own NNAPI backend, against eager PyTorch."""

import copy
import warnings
from typing import Any

from benchmarks.checking import check_outputs
from benchmarks.engines import settings
from benchmarks.results import Race, Result, SkippedError, race_table
from benchmarks.timing import median_times
from benchmarks.workloads import Workloads


def resnet18(loads: Workloads) -> Result:
    names = loads.chosen(("resnet18_nchw", "resnet18_nhwc"))
    try:
        import torch
    except ImportError:
        raise SkippedError("PyTorch is not installed") from None
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with torch.no_grad(), settings(threads=1), warnings.catch_warnings(action="ignore"):
        module = _network().eval()
        races = [_race(name, copy.deepcopy(module), loads.seconds) for name in names]
    return Result(race_table(races, "Eager"), races, f"PyTorch {torch.__version__}.")


def _race(name: str, module: Any, seconds: float) -> Race:
    import torch
    from torch.backends._nnapi.prepare import convert_model_to_nnapi

    image: Any = torch.randn(1, 3, 224, 224)
    layout = torch.channels_last if name.endswith("nhwc") else torch.contiguous_format
    image = image.contiguous(memory_format=layout)
    image.nnapi_nhwc = layout is torch.channels_last
    converted = convert_model_to_nnapi(torch.jit.trace(module, image), image)
    eager = module.to(memory_format=layout)

    outputs: dict[str, Any] = {}
    ours, theirs = median_times(
        [
            lambda: outputs.update(ours=converted(image).numpy()),
            lambda: outputs.update(theirs=eager(image).numpy()),
        ],
        seconds,
    )
    gap = check_outputs(name, [outputs["ours"]], [[outputs["theirs"]]], [0])
    return Race(name, ours, theirs, gap)


def _network() -> Any:
    """Batch normalisation is left out, as if it had been folded into the convolutions."""
    from torch import nn

    def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2)
        nn.init.kaiming_normal_(layer.weight)
        return layer

    class Block(nn.Module):  # type: ignore[misc]
        def __init__(self, inputs: int, outputs: int) -> None:
            super().__init__()
            stride = outputs // inputs
            self.first, self.second = conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3)
            self.skip = conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return (self.second(self.first(x).relu()) + self.skip(x)).relu()

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return nn.Sequential(*stem, *map(Block, widths[:-1], widths[1:]), *head)
