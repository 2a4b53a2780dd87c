"""Bring a picture of any depth and colour mode to 8 bits, or raise ValueError with the cause."""

import io
import re
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFile
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    SAMPLEFORMAT,
    TiffImageFile,
)

WHITE = 255
_ADVICE = "save it with 8 bits, or the tensor as .npy"
_TIFF_SIGNED, _TIFF_PLANES, _TIFF_WHITE_IS_ZERO = 2, 2, 0
_JPEG2000_HEADER, _JPEG2000_DEPTH_OFFSET = b"\xff\x4f\xff\x51", 38
_FULL_RANGE_FORMATS = ("PNG", "PPM", "JPEG2000")  # Their deep grey reaches Pillow as 0 to 65535.


class Depth(NamedTuple):
    """How a file stores a sample, which Pillow's mode does not tell."""

    bits: int
    signed: bool = False
    white_is_zero: bool = False
    misread: bool = False  # Whether Pillow gives wrong colours for this layout above 8 bits.


def depth_of(stored: ImageFile.ImageFile, data: bytes) -> Depth:
    """Call it before the pixels are loaded. `data` is the whole file."""
    if isinstance(stored, TiffImageFile):
        tags = stored.tag_v2
        return Depth(
            max(tags.get(BITSPERSAMPLE, (1,))),
            _TIFF_SIGNED in tags.get(SAMPLEFORMAT, ()),
            tags.get(PHOTOMETRIC_INTERPRETATION) == _TIFF_WHITE_IS_ZERO,
            tags.get(PLANAR_CONFIGURATION) == _TIFF_PLANES and not stored.use_load_libtiff,
        )
    if stored.mode.startswith("I"):
        return Depth(16, signed=stored.format not in _FULL_RANGE_FORMATS)
    decoding = stored.tile[0][3] if stored.tile else None
    if stored.format == "PNG" and (packing := re.search(r";(\d+)", str(decoding))):  # "RGB;16B"
        return Depth(int(packing[1]))
    if stored.format == "PPM" and decoding == ("RGB", 2**16 - 1):
        return Depth(16)
    if stored.format == "JPEG2000":  # Pillow rounds a deep white up to 256, which wraps to black.
        (size,) = data.partition(_JPEG2000_HEADER)[2][_JPEG2000_DEPTH_OFFSET:][:1]
        return Depth((size & 0x7F) + 1, misread=True)
    return Depth(8)


def in_eight_bits(picture: Image.Image, depth: Depth) -> Image.Image:
    if picture.mode == "F":
        raise ValueError(f"its pixels are floats, which have no fixed range; {_ADVICE}")
    if depth.signed or depth.bits > 16:
        raise ValueError(
            f"its pixels are signed or 32-bit integers, which have no fixed range; {_ADVICE}"
        )
    if picture.mode.startswith("I"):
        return _scaled_grey(picture, depth)
    if depth.bits > 8 and depth.misread:
        raise ValueError(f"Pillow misreads {depth.bits}-bit colour in this layout; {_ADVICE}")
    if depth.bits == 16 and np.asarray(picture).max() <= 1:
        raise _unscaled(depth)
    # Pillow has scaled the samples of a PNG to 8 bits, but not its transparent colour.
    if key := picture.info.get("transparency"):
        if depth.bits == 16:
            picture.info["transparency"] = tuple(sample >> 8 for sample in key)
        elif picture.mode == "L" and key < 2**depth.bits:
            picture.info["transparency"] = key * WHITE // (2**depth.bits - 1)
    return picture


def _scaled_grey(picture: Image.Image, depth: Depth) -> Image.Image:
    """Pillow would clip it to 8 bits instead."""
    samples = np.asarray(picture)
    if 0 < samples.max() <= WHITE:
        raise _unscaled(depth)
    grey = np.rint(samples * (WHITE / (2**depth.bits - 1))).astype(np.uint8)
    result = Image.fromarray(WHITE - grey if depth.white_is_zero else grey)
    if (key := picture.info.get("transparency")) is not None:
        result.putalpha(Image.fromarray(samples != key))
    return result


def _unscaled(depth: Depth) -> ValueError:
    return ValueError(
        f"it is black at its {depth.bits} bits, so it may hold 8-bit values that were not scaled; "
        + _ADVICE
    )


def in_mode(picture: Image.Image, mode: str) -> Image.Image:
    """`mode` is L, RGB or RGBA."""
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        picture = _inks_as_rgb(picture, profile)
    if not picture.has_transparency_data:
        return picture.convert("RGB").convert(mode)  # Not every mode converts to grey directly.
    picture = picture.convert("RGBA")
    if mode != "RGBA":
        # What a transparent pixel stores is arbitrary, so show it as a viewer would.
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert(mode)


def _inks_as_rgb(picture: Image.Image, profile: bytes) -> Image.Image:
    """Amounts of ink mean a colour only through the printer's profile."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if source.profile.xcolor_space != "CMYK":  # Some tools leave that of the RGB original.
            return picture
        screen = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(picture, source, screen, outputMode="RGB")
    except ImageCms.PyCMSError as error:
        raise ValueError(f"its CMYK profile is unusable ({error}); save it as RGB") from None
    assert converted is not None
    return converted
