"""A single-shot detector that ends in TFLite's post-processing operator."""

import numpy as np
from flatbuffers import flexbuffers

from benchmarks.networks.architectures import inverted_residual
from benchmarks.networks.layers import NONE, RELU6, Layers, Value
from nnapi_py.ir.dtypes import Array

_CLASSES, _DETECTIONS = 90, 10
_ASPECTS = (1, 2, 1 / 2, 3, 1 / 3, 1.2)


def _anchors(side: int, size: float) -> Array:
    """[y, x, height, width] for each aspect ratio at each cell of a feature map."""
    centres = (np.arange(side) + 0.5) / side
    boxes = [
        (y, x, size * ratio**-0.5, size * ratio**0.5)
        for y in centres
        for x in centres
        for ratio in _ASPECTS
    ]
    return np.array(boxes, "f4")


def _head(n: Layers, maps: list[Value], values: int) -> Value:
    rows = []
    for x in maps:
        y = n.conv(n.depthwise(x, 3, 1, RELU6), len(_ASPECTS) * values, activation=NONE)
        rows.append(n.reshape(y, 1, x.shape[1] * x.shape[2] * len(_ASPECTS), values))
    return n.concatenate(*rows, axis=1)


def ssd_lite(n: Layers) -> Value:
    """SSDLite on MobileNetV2, on 320 x 320 pixels, with COCO's 90 classes."""
    stages = [(24, 2, 2), (32, 2, 3), (64, 2, 4), (96, 1, 3), (160, 2, 3), (320, 1, 1)]
    x = n.conv(n.input(1, 320, 320, 3), 32, 3, 2, RELU6)
    x, maps = n.conv(n.depthwise(x, 3, 1, RELU6), 16, activation=NONE), []
    for channels, stride, blocks in stages:
        for block in range(blocks):
            x = inverted_residual(n, x, channels, 3, 1 if block else stride)
        if channels == 96:
            maps.append(x)
    maps.append(n.conv(x, 1280, activation=RELU6))
    for channels in (512, 256, 256, 128):
        x = n.depthwise(n.conv(maps[-1], channels // 2, activation=RELU6), 3, 2, RELU6)
        maps.append(n.conv(x, channels, activation=RELU6))

    sizes = np.linspace(0.2, 0.95, len(maps))
    anchors = np.vstack([_anchors(x.shape[1], size) for x, size in zip(maps, sizes, strict=True)])
    inputs = [_head(n, maps, 4).index, n.logistic(_head(n, maps, _CLASSES + 1)).index, anchors]
    shapes = [(1, _DETECTIONS, 4), (1, _DETECTIONS), (1, _DETECTIONS), (1,)]
    *lists, count = outputs = [n.value(shape) for shape in shapes]
    options = {
        "max_detections": _DETECTIONS,
        "max_classes_per_detection": 1,
        "num_classes": _CLASSES,
        "nms_score_threshold": 1e-8,
        "nms_iou_threshold": 0.6,
        "y_scale": 10.0,
        "x_scale": 10.0,
        "h_scale": 5.0,
        "w_scale": 5.0,
    }
    indices = [each.index for each in outputs]
    n.net.op("TFLite_Detection_PostProcess", inputs, indices, bytes(flexbuffers.Dumps(options)))
    for each in lists:
        n.output(each)
    return count
