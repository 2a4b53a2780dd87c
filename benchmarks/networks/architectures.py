"""Well-known convolutional networks. All pad as SAME, and the classifiers end in logits."""

from benchmarks.networks.layers import NONE, RELU, RELU6, Layers, Value

_CLASSES = 1000
_BRANCH_GAIN = 0.5  # Without training, residual sums would grow from block to block.


def _project(n: Layers, block_input: Value, x: Value, channels: int) -> Value:
    """The end of an inverted residual block."""
    if block_input.shape != (*x.shape[:3], channels):
        return n.conv(x, channels, activation=NONE)
    return n.add(block_input, n.conv(x, channels, activation=NONE, gain=_BRANCH_GAIN))


def inverted_residual(n: Layers, x: Value, channels: int, size: int, stride: int) -> Value:
    expanded = n.conv(x, 6 * x.channels, activation=RELU6)
    return _project(n, x, n.depthwise(expanded, size, stride, RELU6), channels)


def mobilenet_v3(n: Layers) -> Value:
    """The large form, with a sigmoid gate in its squeeze-and-excite blocks."""
    blocks = [  # Kernel, expanded channels, output channels, stride, gated.
        (3, 16, 16, 1, False),
        (3, 64, 24, 2, False),
        (3, 72, 24, 1, False),
        (5, 72, 40, 2, True),
        *[(5, 120, 40, 1, True)] * 2,
        (3, 240, 80, 2, False),
        (3, 200, 80, 1, False),
        *[(3, 184, 80, 1, False)] * 2,
        (3, 480, 112, 1, True),
        (3, 672, 112, 1, True),
        (5, 672, 160, 2, True),
        *[(5, 960, 160, 1, True)] * 2,
    ]
    x = n.hard_swish(n.conv(n.input(1, 224, 224, 3), 16, 3, 2, NONE, gain=2))
    for size, expanded, channels, stride, gated in blocks:
        if channels < 80:
            y = x if expanded == x.channels else n.conv(x, expanded)
            y = n.depthwise(y, size, stride, RELU)
        else:
            y = n.hard_swish(n.conv(x, expanded, activation=NONE, gain=2))
            y = n.hard_swish(n.depthwise(y, size, stride, NONE))
        if gated:
            squeezed = n.conv(n.mean(y), 8 * -(-expanded // 32))
            y = n.mul(y, n.logistic(n.conv(squeezed, expanded, activation=NONE)))
        x = _project(n, x, y, channels)
    x = n.mean(n.hard_swish(n.conv(x, 960, activation=NONE, gain=2)))
    return n.dense(n.hard_swish(n.conv(x, 1280, activation=NONE)), _CLASSES)


def efficientnet_lite0(n: Layers) -> Value:
    stages = [  # Kernel, output channels, stride, blocks.
        (3, 24, 2, 2),
        (5, 40, 2, 2),
        (3, 80, 2, 3),
        (5, 112, 1, 3),
        (5, 192, 2, 4),
        (3, 320, 1, 1),
    ]
    x = n.conv(n.input(1, 224, 224, 3), 32, 3, 2, RELU6)
    x = _project(n, x, n.depthwise(x, 3, 1, RELU6), 16)
    for size, channels, stride, blocks in stages:
        for block in range(blocks):
            x = inverted_residual(n, x, channels, size, 1 if block else stride)
    return n.dense(n.mean(n.conv(x, 1280, activation=RELU6)), _CLASSES)


def inception_v1(n: Layers) -> Value:
    stages = [  # Channels: 1x1; 3x3 before and after; 5x5 before and after; pooled.
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    x = n.max_pool(n.conv(n.input(1, 224, 224, 3), 64, 7, 2), 3, 2)
    x = n.conv(n.conv(x, 64), 192, 3)
    for stage in stages:
        x = n.max_pool(x, 3, 2)
        for plain, before_3, after_3, before_5, after_5, pooled in stage:
            x = n.concatenate(
                n.conv(x, plain),
                n.conv(n.conv(x, before_3), after_3, 3),
                n.conv(n.conv(x, before_5), after_5, 5),
                n.conv(n.max_pool(x, 3, 1), pooled),
            )
    return n.dense(n.mean(x), _CLASSES)


def squeezenet(n: Layers) -> Value:
    """Version 1.1."""
    x = n.conv(n.input(1, 224, 224, 3), 64, 3, 2)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = n.max_pool(x, 3, 2)
        for channels in stage:
            x = n.conv(x, channels)
            x = n.concatenate(n.conv(x, 4 * channels), n.conv(x, 4 * channels, 3))
    return n.mean(n.conv(x, _CLASSES))


def unet(n: Layers) -> Value:
    """With a quarter of the original's channels, on 128 x 128 pixels."""

    def twice(x: Value, channels: int) -> Value:
        return n.conv(n.conv(x, channels, 3), channels, 3)

    def level(x: Value, channels: int) -> Value:
        x = twice(x, channels)
        if channels == 256:
            return x
        below = level(n.max_pool(x, 2, 2), 2 * channels)
        return twice(n.concatenate(x, n.up_conv(below, channels)), channels)

    return n.conv(level(n.input(1, 128, 128, 3), 16), 2, activation=NONE)


def resnet50(n: Layers) -> Value:
    x = n.max_pool(n.conv(n.input(1, 224, 224, 3), 64, 7, 2), 3, 2)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = n.conv(n.conv(x, width), width, 3, stride)
            y = n.conv(y, 4 * width, activation=NONE, gain=_BRANCH_GAIN)
            x = n.add(x if block else n.conv(x, 4 * width, 1, stride, NONE), y, RELU)
    return n.dense(n.mean(x), _CLASSES)


def shufflenet_v2(n: Layers) -> Value:
    def branch(x: Value, channels: int, stride: int) -> Value:
        return n.conv(n.depthwise(n.conv(x, channels), 3, stride, NONE), channels)

    def shuffled(left: Value, right: Value) -> Value:
        x = n.concatenate(left, right)
        groups = n.reshape(x, *x.shape[:3], 2, left.channels)
        return n.reshape(n.transpose(groups, 0, 1, 2, 4, 3), *x.shape)

    x = n.max_pool(n.conv(n.input(1, 224, 224, 3), 24, 3, 2), 3, 2)
    for channels, blocks in ((58, 3), (116, 7), (232, 3)):
        x = shuffled(n.conv(n.depthwise(x, 3, 2, NONE), channels), branch(x, channels, 2))
        for _ in range(blocks):
            x = shuffled(n.half(x, 0), branch(n.half(x, 1), channels, 1))
    return n.dense(n.mean(n.conv(x, 1024)), _CLASSES)


def tiny_yolo(n: Layers) -> Value:
    """Version 3, with its finer head only, on 256 x 256 pixels."""

    def conv(x: Value, channels: int, size: int) -> Value:
        return n.leaky_relu(n.conv(x, channels, size, activation=NONE, gain=1.4))

    x = n.input(1, 256, 256, 3)
    for channels in (16, 32, 64, 128):
        x = n.max_pool(conv(x, channels, 3), 2, 2)
    fine = conv(x, 256, 3)
    x = conv(n.max_pool(conv(n.max_pool(fine, 2, 2), 512, 3), 2, 1), 1024, 3)
    x = n.upsample(conv(conv(x, 256, 1), 128, 1))
    return n.conv(conv(n.concatenate(x, fine), 256, 3), 255, activation=NONE)


def espcn(n: Layers) -> Value:
    """Super-resolution by three."""
    x = n.tanh(n.conv(n.input(1, 120, 160, 1), 64, 5, activation=NONE))
    x = n.tanh(n.conv(x, 32, 3, activation=NONE))
    return n.depth_to_space(n.conv(x, 9, 3, activation=NONE), 3)
