"""The Fourier transform, and the audio features that are built on it."""

import math

import numpy as np

from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import read_sizes
from nnapi_py.operations.signature import INTS, Data, Param, Scalar, Signature, at_least
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import not_below

_FLOAT32 = frozenset({Type.TENSOR_FLOAT32})
_QUIETEST_BAND = 1e-12  # So that silence has a logarithm.
_MOST_BANDS = 2**12


@operation(Op.RFFT2D)
class Rfft2d:
    """The Fourier transform of the last two axes, cut or padded with zeros to `lengths`."""

    signatures = (
        Signature(
            _FLOAT32,
            [Data("input", run_rank=at_least(2)), Param("lengths", INTS)],
            [Data("output", Type.TENSOR_COMPLEX64)],
        ),
    )

    @staticmethod
    def decode(lengths: Tensor) -> Shape:
        require_shape(lengths, [2])
        return read_sizes(lengths, minimum=1)

    @staticmethod
    def shape(input: Tensor, params: Shape) -> Shape:
        return (*input.shape[:-2], params[0], params[1] // 2 + 1)

    @staticmethod
    def run(input: Tensor, params: Shape) -> Array:
        return np.fft.rfft2(input.data.astype(np.float64), params)


def _fft_length(window_size: int) -> int:
    return 1 << (window_size - 1).bit_length()


@operation(Op.AUDIO_SPECTROGRAM)
class AudioSpectrogram:
    """From [samples, channels] to the magnitudes [channels, frames, bins] under a Hann window."""

    signatures = (
        Signature(
            _FLOAT32,
            [
                Data("input", run_rank=2),
                Scalar("window_size", Type.INT32, minimum=2),
                Scalar("stride", Type.INT32, minimum=1),
                Scalar("squared", Type.BOOL, default=False),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(input: Tensor, window_size: int, stride: int) -> Shape:
        samples, channels = input.shape
        frames = not_below((samples - window_size) // stride + 1, 0)
        return (channels, frames, _fft_length(window_size) // 2 + 1)

    @staticmethod
    def run(input: Tensor, window_size: int, stride: int, squared: bool) -> Array:
        frames = np.lib.stride_tricks.sliding_window_view(input.data.T, window_size, 1)[:, ::stride]
        periodic_hann = np.hanning(window_size + 1)[:-1]
        magnitudes: Array = abs(np.fft.rfft(frames * periodic_hann, _fft_length(window_size)))
        return np.square(magnitudes) if squared else magnitudes


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(np.divide(hertz, 700)))


def mel_filters(bins: int, sample_rate: int, low: float, high: float, bands: int) -> Array:
    """[bins, bands]: triangles that are evenly spaced in mels, each reaching to the next peaks."""
    bin_width = sample_rate / 2 / (bins - 1)
    position = (_mel(np.arange(bins) * bin_width) - _mel(low)) / (_mel(high) - _mel(low))
    distances = abs(position[:, None] * (bands + 1) - np.arange(1, bands + 1))
    filters: Array = np.maximum(1 - distances, 0)
    filters[: int(1.5 + low / bin_width)] = 0  # TensorFlow skips the bin nearest to `low`.
    return filters


def cosine_basis(bands: int, coefficients: int) -> Array:
    """[bands, coefficients]: the discrete cosine transform of type II."""
    angles = np.outer(np.arange(bands) + 0.5, np.arange(coefficients)) * math.pi / bands
    return np.asarray(np.cos(angles) * math.sqrt(2 / bands))


@operation(Op.MFCC)
class Mfcc:
    """Mel-frequency cepstral coefficients of a squared AUDIO_SPECTROGRAM."""

    signatures = (
        Signature(
            _FLOAT32,
            [
                Data("input", run_rank=3),
                Data("sample_rate", INTS),
                Scalar("lowest_frequency", Type.FLOAT32, minimum=0, default=20.0),
                Scalar("highest_frequency", Type.FLOAT32, default=4000.0),
                Scalar("bands", Type.INT32, minimum=1, default=40),
                Scalar("coefficients", Type.INT32, minimum=1, default=13),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(
        input: Tensor,
        sample_rate: Tensor,
        lowest_frequency: float,
        highest_frequency: float,
        bands: int,
        coefficients: int,
    ) -> Shape:
        require(sample_rate.size == 1, sample_rate, "must have one element")
        require(input.shape[2] >= 2, input, "must have at least 2 frequency bins")
        problem = f"is {highest_frequency:g}; it must be above the lowest, {lowest_frequency:g}"
        require(highest_frequency > lowest_frequency, "highest_frequency", problem)
        problem = f"is {bands}; it must be {coefficients}, the coefficients, to {_MOST_BANDS}"
        require(coefficients <= bands <= _MOST_BANDS, "bands", problem)
        return (*input.shape[:2], coefficients)

    @staticmethod
    def run(
        input: Tensor,
        sample_rate: Tensor,
        lowest_frequency: float,
        highest_frequency: float,
        bands: int,
        coefficients: int,
    ) -> Array:
        rate, bins = sample_rate.data.item(), input.shape[2]
        require(rate > 0, sample_rate, f"is {rate}; it must be greater than 0")
        if highest_frequency >= rate / 2 * bins / (bins - 1):
            # TensorFlow gives zeros for bands that reach past the spectrum.
            return np.zeros((*input.shape[:2], coefficients), np.float32)
        filters = mel_filters(bins, rate, lowest_frequency, highest_frequency, bands)
        heard = filters.any(1)
        energies = blas.matmul(np.sqrt(input.data[..., heard], dtype=np.float64), filters[heard])
        levels = np.log(np.maximum(energies, _QUIETEST_BAND))
        return blas.matmul(levels, cosine_basis(bands, coefficients))
