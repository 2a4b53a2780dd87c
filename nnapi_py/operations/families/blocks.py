"""Operations that trade blocks of pixels, channels and batches for each other."""

from typing import NamedTuple

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.families.padding import (
    Border,
    pad,
    padded_shape,
    read_widths,
    zero_padding_level,
)
from nnapi_py.operations.rearranging import (
    INPUT_UP_TO_4D,
    OUTPUT_LIKE_INPUT,
    REALS,
    Along,
    along,
    require_at_least,
    require_divisor,
    resized,
)
from nnapi_py.operations.signature import INTS, NCHW, ImageData, Param, Scalar, Signature, Slot
from nnapi_py.operations.tensor import Tensor

_BLOCK_SIZE = Scalar("block_size", Type.INT32, minimum=1)
_BLOCK_SHAPE = Param("block_shape", INTS)


class Block(NamedTuple):
    height: int
    width: int


class PaddedBlock(NamedTuple):
    block: Block
    border: Border  # For all four axes, as NHWC.


def _on_images(*parameters: Slot) -> tuple[Signature]:
    inputs = [ImageData("input", run_rank=4), *parameters]
    output = ImageData("output", run_rank=4, quantized_like="input")
    return (Signature(REALS, inputs, [output], optional=[[NCHW]]),)


def _read_block(block_shape: Tensor) -> Block:
    require_shape(block_shape, [2], ": a height and a width")
    require_at_least(block_shape, 1)
    return Block(*block_shape.data.tolist())


def _cut_into_blocks(image: Array, block: Block) -> Array:
    """[batch, row of blocks, row in a block, column of blocks, column in a block, channel]."""
    batches, height, _, channels = image.shape
    return image.reshape(batches, height // block.height, block.height, -1, block.width, channels)


@operation(Op.DEPTH_TO_SPACE)
class DepthToSpace:
    """Spread each pixel's channels over a square block of pixels."""

    signatures = _on_images(_BLOCK_SIZE)

    @staticmethod
    def shape(input: Tensor, block_size: int) -> Shape:
        batches, height, width, channels = input.shape
        area = block_size**2
        require_divisor("block_size", block_size, area, channels, "number of channels")
        return (batches, height * block_size, width * block_size, channels // area)

    @staticmethod
    def run(input: Tensor, block_size: int, output: Tensor) -> Array:
        blocks = input.data.reshape(*input.shape[:3], block_size, block_size, -1)
        return blocks.swapaxes(2, 3).reshape(output.shape)


@operation(Op.SPACE_TO_DEPTH)
class SpaceToDepth:
    """Collect each square block of pixels into the channels of one."""

    signatures = _on_images(_BLOCK_SIZE)

    @staticmethod
    def shape(input: Tensor, block_size: int) -> Shape:
        batches, height, width, channels = input.shape
        require_divisor("block_size", block_size, block_size, height, "height")
        require_divisor("block_size", block_size, block_size, width, "width")
        return (batches, height // block_size, width // block_size, channels * block_size**2)

    @staticmethod
    def run(input: Tensor, block_size: int, output: Tensor) -> Array:
        blocks = _cut_into_blocks(input.data, Block(block_size, block_size))
        return blocks.swapaxes(2, 3).reshape(output.shape)


@operation(Op.BATCH_TO_SPACE_ND, since=FeatureLevel.L2)
class BatchToSpace:
    """Interleave the images of a batch into blocks of pixels."""

    signatures = _on_images(_BLOCK_SHAPE)

    @staticmethod
    def decode(block_shape: Tensor) -> Block:
        return _read_block(block_shape)

    @staticmethod
    def shape(input: Tensor, params: Block) -> Shape:
        batches, height, width, channels = input.shape
        area = params.height * params.width
        require_divisor("block_shape", show_shape(params), area, batches, "batch size")
        return (batches // area, height * params.height, width * params.width, channels)

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Block) -> Array:
        blocks = input.data.reshape(*params, -1, *input.shape[1:])
        return blocks.transpose(2, 3, 0, 4, 1, 5).reshape(output.shape)


@operation(Op.SPACE_TO_BATCH_ND, since=FeatureLevel.L2)
class SpaceToBatch:
    """Pad images with zeros, then make one image of each position in a block of pixels."""

    signatures = _on_images(_BLOCK_SHAPE, Param("paddings", INTS))
    level = staticmethod(zero_padding_level)

    @staticmethod
    def decode(input: Tensor, block_shape: Tensor, paddings: Tensor) -> PaddedBlock:
        widths = ((0, 0), *read_widths(paddings, 2, "of height and width"), (0, 0))
        return PaddedBlock(_read_block(block_shape), Border(widths, input.zero_point))

    @staticmethod
    def shape(input: Tensor, params: PaddedBlock) -> Shape:
        block, given = params.block, show_shape(params.block)
        batches, height, width, channels = padded_shape(input.shape, params.border.widths)
        require(
            (height % block.height == 0) & (width % block.width == 0),
            "block_shape",
            f"is {given}; it must divide the padded height and width, [{height},{width}]",
        )
        batches *= block.height * block.width
        return (batches, height // block.height, width // block.width, channels)

    @staticmethod
    def run(input: Tensor, output: Tensor, params: PaddedBlock) -> Array:
        blocks = _cut_into_blocks(pad(input.data, params.border), params.block)
        return blocks.transpose(2, 4, 0, 1, 3, 5).reshape(output.shape)


@operation(Op.CHANNEL_SHUFFLE, since=FeatureLevel.L3)
class ChannelShuffle:
    """Divide an axis into groups, and take one element from each group in turn."""

    signatures = (
        Signature(
            REALS,
            [
                INPUT_UP_TO_4D,
                Scalar("groups", Type.INT32, minimum=1),
                Scalar("axis", Type.INT32, default=-1),
            ],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, groups: int, params: Along) -> Shape:
        size = input.shape[params.axis]
        require_divisor("groups", groups, groups, size, f"size on axis {params.axis}")
        return input.shape

    @staticmethod
    def run(input: Tensor, groups: int, params: Along) -> Array:
        grouped = input.data.reshape(resized(input.shape, params.axis, groups, -1))
        return grouped.swapaxes(params.axis, params.axis + 1).reshape(input.shape)
