from pathlib import Path

import numpy as np
import pytest

from nnapi_py import NnapiError
from nnapi_py.cli.labels import read_detector_labels

PETS = ["cat", "3 toed sloth", "café dog"]
IMAGENET = [f"class {number}" for number in range(1000)]


@pytest.fixture
def classify(nnapi, echo):
    """Runs a model whose classes rank from the last to the first."""

    def run(content, classes=3, options=("--json",), name="labels.txt"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        np.save("x.npy", np.arange(classes, dtype=np.float32)[None])
        model = echo(np.float32, (1, classes))
        return nnapi("run", model, "x.npy", "--labels", name, "--top", classes, *options)

    return run


def labels(outcome):
    return [ranked["label"] for ranked in reversed(outcome.json["classes"])]


@pytest.mark.parametrize(
    "text",
    [
        "cat\n3 toed sloth\ncafé dog",
        "\ufeffcat\r\n3 toed sloth\r\ncafé dog\r\n",
        "cat\r3 toed sloth\rcafé dog\r",
        "\n cat \n\n3 toed sloth\t\ncafé dog\n\n\n",
        "0 cat\n1 3 toed sloth\n2 café dog\n",
        "2: café dog\n0: cat\n1:3 toed sloth\n",
        "1. cat\n2. 3 toed sloth\n3. café dog\n",
        "0,cat\n1,3 toed sloth\n2,café dog\n",
        "   0\tcat\n   1\t3 toed sloth\n   2\tcafé dog\n",
        "2.0 café dog\n0.0 cat\n1.0 3 toed sloth\n",
        "0E+00,cat\n1.000e+00,3 toed sloth\n2E+00,café dog\n",
        "My pets\n\nindex,name\n0,cat\n1,3 toed sloth\n2,café dog\n",
        "__background__\ncat\n3 toed sloth\ncafé dog\n",
    ],
)
def test_a_list_as_people_save_it(classify, text):
    assert labels(classify(text)) == PETS


def test_a_table_from_a_spreadsheet(classify):
    table = '"2","dog",\r\n,,\r\n"0","cat,\r\ntabby",\r\n1,sloth,\r\n'
    assert labels(classify(table, name="labels.csv")) == ["cat, tabby", "sloth", "dog"]


def test_classes_may_lack_a_label(classify):
    assert labels(classify("0 cat\n2 dog\n")) == ["cat", None, "dog"]
    assert labels(classify("cat\n\ndog\n")) == ["cat", None, "dog"]
    assert labels(classify("1 cat\n2 dog\n")) == [None, "cat", "dog"]


def test_labels_that_are_numbers_stay_labels(classify):
    assert labels(classify("20\n30\n50\n")) == ["20", "30", "50"]
    assert labels(classify("20 mph\n30 mph\n50 mph\n")) == ["20 mph", "30 mph", "50 mph"]
    for names in (["none", "1 finger", "2 fingers"], ["0.5 l", "1.0 l", "1.5 l"]):
        assert labels(classify("\n".join(names))) == names


@pytest.mark.parametrize("first", [0, 1])
def test_a_heading_does_not_shift_a_detectors_labels(tmp_path, first):
    (path := tmp_path / "labels.csv").write_text(f"id,name\n{first},cat\n{first + 1},dog\n")
    assert read_detector_labels(path) == {0: "cat", 1: "dog"}


def test_a_label_map_is_not_taken_for_a_list(tmp_path):
    (path := tmp_path / "labels.pbtxt").write_text("item {\n  id: 1\n  name: 'cat'\n}\n")
    with pytest.raises(NnapiError, match="is a label map"):
        read_detector_labels(path)


@pytest.mark.parametrize("listed", [IMAGENET, ["background", *IMAGENET]], ids=["1000", "1001"])
@pytest.mark.parametrize("classes", [1000, 1001])
@pytest.mark.parametrize("form", ["{1}", "{0}:{1}"])
def test_imagenet_with_and_without_its_background(classify, listed, classes, form):
    text = "\n".join(form.format(*pair) for pair in enumerate(listed))
    assert labels(classify(text, classes)) == ["background", *IMAGENET][-classes:]


@pytest.mark.parametrize(
    ("content", "classes", "message"),
    [
        ("cat\ndog\n", 3, "has 2 labels, but the model has 3 classes"),
        ("My pets\ncat\nsloth\ndog\n", 3, "has 4 labels, but the model has 3 classes"),
        ("\n".join(["background", *IMAGENET[:-1]]), 1001, "has 1000 labels"),
        ("\n".join(["tench", "goldfish", *IMAGENET[2:], "end"]), 1000, "a line too many"),
        ("\n".join(["tench", "goldfish", *IMAGENET[2:], "end"]), 1001, "a line too many"),
        ("\n".join(["background", "tench", "goldfish", *IMAGENET[3:]]), 1000, "or too few"),
        ("", 3, "has 0 labels"),
        ("0 cat\n7 dog\n", 3, "names class 7; the model's are 0 to 2"),
        ("\n".join(PETS).encode("cp1252"), 3, "is not UTF-8 text"),
        ("a\nb\nc".encode("utf-16"), 3, "is not UTF-8 text"),
        ("a\nb\nc".encode("utf-16-le"), 3, "is not UTF-8 text"),
    ],
    ids=range(11),
)
def test_a_list_that_might_be_misread_is_refused(classify, content, classes, message):
    assert message in classify(content, classes).error


def test_a_label_is_only_ever_text(classify):
    outcome = classify("[red]a[/b]\n\x1b[2Jb\n:smile:\n", options=())
    assert outcome.rows[2:] == ["2 :smile: 2.0000", r"1 \x1b[2Jb 1.0000", "0 [red]a[/b] 0.0000"]


def test_quantised_scores_are_real_numbers_for_each_item(nnapi, echo):
    np.save("x.npy", np.uint8([[10, 14], [30, 12]]))
    outcome = nnapi("run", echo(np.uint8, (2, 2), scale=0.5, zero_point=10), "x.npy", "--top", 1)
    assert [outcome.rows[0], *outcome.rows[2:]] == ["Item Index Score", "0 1 2.0000", "1 0 10.0000"]


def test_labels_need_scores(nnapi, echo):
    np.save("x.npy", np.zeros((1, 2, 2), np.float32))
    error = nnapi("run", echo(np.float32, (1, 2, 2)), "x.npy", "--top", 1).error
    assert "boxes, classes, scores and count; the model gives float32 [1,2,2]" in error
