import numpy as np
import pytest
from PIL import Image

from nnapi_py import Builder, Op

HINT = "; --shape sets the sizes that the model leaves open"


@pytest.fixture
def two(save):
    b = Builder()
    image, row = b.input(np.float32, (None, None, None, 3)), b.input(np.float32, (1, None))
    return save(b.finish(b.add(Op.RELU, image), b.add(Op.RELU, row)))


@pytest.mark.parametrize("command", ["bench", "compare"])
@pytest.mark.parametrize(
    ("shapes", "image", "row", "hint"),
    [
        ([], "[1,256,256,3]", "[1,1]", HINT),
        (["input_1=1,7"], "[1,256,256,3]", "[1,7]", HINT),
        (["2x4x5x3", "[1, 7]"], "[2,4,5,3]", "[1,7]", ""),
        (["1,7", "input_0=2,4,5,3"], "[2,4,5,3]", "[1,7]", ""),
    ],
)
def test_it_says_which_sizes_it_used(nnapi, two, command, shapes, image, row, hint):
    options = [f"--shape={shape}" for shape in shapes] + ["--runs=1"] * (command == "bench")
    said = nnapi(command, two, *options, "--json").json["inputs"]
    assert said == f"random inputs (seed 0), with 'input_0' as {image}, 'input_1' as {row}{hint}"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (["1,4,4,2"], "--shape [1,4,4,2] does not fit input 'input_0', which is float32 [?,?,?,3]"),
        (["x=1,4"], "no input is named 'x'; the model takes 2 inputs"),
        (["1,4,4,3", "1,2", "1,2"], "no input with an unknown size is left"),
        (["1,99999,99999,3"], "bytes"),
    ],
)
def test_a_shape_that_does_not_fit(nnapi, two, shapes, message):
    assert message in nnapi("bench", two, *(f"--shape={shape}" for shape in shapes)).error


@pytest.mark.parametrize("text", ["1,0,3", "1,-1", "x=", "1,,2"])
def test_what_is_no_shape(nnapi, two, text):
    outcome = nnapi("bench", two, f"--shape={text}")
    assert outcome.status == 2
    assert "is not a shape" in outcome.err


def test_an_image_is_stretched_to_the_shape(nnapi, echo):
    Image.new("RGB", (9, 9)).save("a.png")
    report = nnapi(
        "run", echo(np.float32, (1, None, None, 3)), "a.png", "--shape=1,4,5,3", "--json"
    )
    assert report.json["outputs"][0]["shape"] == [1, 4, 5, 3]
