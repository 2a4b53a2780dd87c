"""The Fourier transform, and the audio features of TensorFlow's speech examples."""

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.ir.enums import Op


@converts("RFFT2D")
def _fourier_transform(call: Call) -> Value:
    return call.add(Op.RFFT2D, call.input(), call.indices(1))


@converts("AudioSpectrogram", table=CUSTOM)
def _spectrogram(call: Call) -> Value:
    options = call.custom_options("window_size", "stride", magnitude_squared=False)
    sizes = int(options["window_size"]), int(options["stride"])
    return call.add(Op.AUDIO_SPECTROGRAM, call.input(), *sizes, bool(options["magnitude_squared"]))


@converts("Mfcc", table=CUSTOM)
def _mfcc(call: Call) -> Value:
    """TFLite reads all four options as integers."""
    names = (
        "lower_frequency_limit",
        "upper_frequency_limit",
        "filterbank_channel_count",
        "dct_coefficient_count",
    )
    options = call.custom_options(*names)
    return call.add(Op.MFCC, call.input(), call.indices(1), *(int(options[name]) for name in names))
