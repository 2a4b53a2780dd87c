import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

GREY = np.uint8([[0, 51, 102], [153, 204, 255]])
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 3])


@pytest.fixture
def tensor(nnapi, echo):
    """What a model with this input receives of a picture."""

    def read(picture, dtype=np.uint8, shape=(1, 2, 3, 3), options=(), name="x.png", exif=b"", **q):
        picture.save(name, exif=exif)
        model = echo(dtype, shape, **(q or ({} if np.dtype(dtype).itemsize > 1 else {"scale": 1})))
        outcome = nnapi("run", model, name, "-o", "out.npz", *options)
        assert (outcome.status, outcome.err) == (0, "")
        return np.load("out.npz")["output_0"]

    return read


def test_pixels_suit_the_type_of_the_input(tensor):
    picture, pixels = Image.fromarray(COLOUR), COLOUR[None].astype(int)
    assert_array_equal(tensor(picture), pixels)
    assert_array_equal(tensor(picture, np.int32), pixels)
    assert_array_equal(tensor(picture, np.int8), pixels - 128)
    assert_allclose(tensor(picture, np.float32), pixels / 127.5 - 1, atol=1e-6)


def test_a_range_gives_the_real_values_of_black_and_white(tensor):
    picture = Image.fromarray(GREY)
    floats = tensor(picture, np.float32, (2, 3), ["--range", "0", "255"])
    assert_allclose(floats, GREY)
    quantized = tensor(picture, np.int8, (2, 3), ["--range", "-1", "1"], scale=0.1, zero_point=5)
    assert_array_equal(quantized, [[-5, -1, 3], [7, 11, 15]])


def test_layouts(tensor):
    picture = Image.fromarray(COLOUR[:, :2])
    assert_array_equal(tensor(picture, shape=(1, 3, 2, 2))[0], COLOUR[:, :2].transpose(2, 0, 1))
    assert_array_equal(tensor(picture, shape=(2, 2, 3)), COLOUR[:, :2])
    assert_array_equal(tensor(picture, shape=(None, None, None, 3))[0], COLOUR[:, :2])
    assert_array_equal(tensor(picture, shape=(1, 2, 2, 4))[0, ..., 3], np.full((2, 2), 255))
    assert_array_equal(tensor(Image.fromarray(GREY), shape=(1, 2, 3, 1))[0, ..., 0], GREY)
    assert_array_equal(tensor(Image.new("L", (40, 9), 77)), np.full((1, 2, 3, 3), 77))


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        (Image.fromarray(GREY), "x.png"),
        (Image.fromarray(GREY).convert("LA"), "x.png"),
        (Image.fromarray(GREY).convert("RGBA"), "X.PNG"),
        (Image.fromarray(GREY).convert("RGB").quantize(), "x.gif"),
        (Image.fromarray(GREY).convert("CMYK"), "x.tif"),
        (Image.fromarray(GREY * np.uint16(257)), "x.png"),
        (Image.fromarray(GREY * np.uint16(257)), "x.pgm"),
        (Image.fromarray(GREY * np.uint16(257)), "x.tif"),
        (Image.fromarray(GREY).convert("RGB"), "x.jp2"),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_every_mode_gives_the_same_pixels(tensor, picture, name):
    assert_array_equal(tensor(picture, name=name)[0], np.dstack([GREY] * 3))


def test_what_is_transparent_is_white(tensor):
    assert_array_equal(tensor(Image.new("RGBA", (3, 2), (9, 9, 9, 0))), np.full((1, 2, 3, 3), 255))


def png(samples, bits, transparent=None):
    """Pillow writes neither 2-bit grey nor 16-bit colour."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    def packed(row):
        digits = np.unpackbits(row.astype(">u2").view(np.uint8).reshape(-1, 2), axis=1)
        return b"\0" + np.packbits(digits[:, -bits:]).tobytes()

    colour_type = 2 if samples.ndim == 3 else 0
    bodies = [b"IHDR" + struct.pack(">2I5B", 3, 2, bits, colour_type, 0, 0, 0)]
    if transparent is not None:
        bodies.append(b"tRNS" + np.array(transparent, ">u2").tobytes())
    bodies += [b"IDAT" + zlib.compress(b"".join(map(packed, samples))), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


@pytest.fixture
def pixels_of(nnapi, echo):
    return lambda name: nnapi("run", echo(np.uint8, (2, 3, 3), scale=1), name, "--json")


@pytest.mark.parametrize(("twin", "bits"), [(GREY, 4), (GREY, 16), (COLOUR, 16)])
def test_a_transparent_colour_at_any_depth(pixels_of, twin, bits):
    samples = twin.astype(int) * (2**bits - 1) // 255
    Path("x.png").write_bytes(png(samples, bits, transparent=samples[0, 1]))
    expected = np.broadcast_to(np.atleast_3d(twin), (2, 3, 3)).copy()
    expected[0, 1] = 255
    assert_array_equal(pixels_of("x.png").json["outputs"][0]["values"], expected)


def test_deep_grey_in_which_zero_is_white(pixels_of):
    Image.fromarray((255 - GREY) * np.uint16(257)).save("x.tif", tiffinfo={262: 0})
    assert_array_equal(pixels_of("x.tif").json["outputs"][0]["values"], np.dstack([GREY] * 3))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda f: Image.fromarray(GREY.astype("i4")).save(f, "TIFF"), "32-bit integers"),
        (lambda f: Image.fromarray(GREY.astype("f4")).save(f, "TIFF"), "floats"),
        (lambda f: Image.fromarray(GREY.astype("u2")).save(f, "PNG"), "not scaled"),
        (lambda f: f.write(png(COLOUR, 16)), "not scaled"),
        (lambda f: f.write(b"P6 3 2 65535 " + COLOUR.astype(">u2").tobytes()), "not scaled"),
    ],
)
def test_pixels_of_an_unknown_range_are_not_guessed_at(pixels_of, write, cause):
    with open("picture", "wb") as file:
        write(file)
    assert cause in pixels_of("picture").error


def test_a_photo_is_turned_upright(tensor):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be shown turned clockwise.
    assert_array_equal(tensor(Image.fromarray(np.rot90(COLOUR)), exif=exif)[0], COLOUR)


def test_what_cannot_be_used_is_explained(nnapi, echo):
    Image.effect_noise((64, 64), 50).save("x.png")
    assert "an image needs [1,H,W,C]" in nnapi("run", echo(np.float32, (1, 640)), "x.png").error
    model = echo(np.float32, (1, 8, 8, 3))
    Path("cut.png").write_bytes(Path("x.png").read_bytes()[:500])
    assert "cut.png cannot be read as an image" in nnapi("run", model, "cut.png").error
    Path("page.jpg").write_text("<html>")
    assert "page.jpg is damaged, or is not an image" in nnapi("run", model, "page.jpg").error
    np.zeros(8 * 8 * 3, np.float32).tofile("x.raw")
    assert "--range is for images" in nnapi("run", model, "x.raw", "--range", 0, 1).error


def test_raw_data_that_starts_like_a_picture_is_still_raw(nnapi, echo):
    Path("x.dat").write_bytes(b"BM" + bytes(62))
    outcome = nnapi("run", echo(np.uint8, (1, 64), scale=1), "x.dat", "--json")
    assert outcome.json["outputs"][0]["values"][0][:3] == [ord("B"), ord("M"), 0]


def test_a_damaged_tag_costs_one_line(nnapi, echo):
    Image.fromarray(COLOUR).save("x.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12")
    outcome = nnapi("run", echo(np.float32, (1, 2, 3, 3)), "x.jpg")
    assert outcome.status == 0
    assert outcome.err.startswith("nnapi-py: warning: Corrupt EXIF data")
    assert ".py" not in outcome.err
