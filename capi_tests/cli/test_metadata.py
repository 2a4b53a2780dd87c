"""`run` on detectors, and with the labels and the normalisation that a file packs."""

import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from PIL import Image

from benchmarks.tflite_writer import Net, table

BOXES = np.float32([[[0.1, 0.2, 0.3, 0.4], [0.5, 0.6, 0.7, 0.8], [9, 9, 9, 9]]])
DETECTOR = {
    "boxes": BOXES,
    "classes": np.float32([[0, 1, 0]]),
    "scores": np.float32([[0.25, 0.75, 0.875]]),
    "count": np.float32([2]),
}


def metadata(mean, std):
    """Its first input is normalised, and its first output has labels.txt."""
    builder = flatbuffers.Builder()

    def record(fields):
        builder.StartObject(8)
        for number, value in fields.items():
            if isinstance(value, bytes):
                builder.PrependUint8Slot(number, value[0], 0)
            else:
                builder.PrependUOffsetTRelativeSlot(number, value, 0)
        return builder.EndObject()

    def list_of(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    numbers = {n: builder.CreateNumpyVector(np.float32(v)) for n, v in enumerate((mean, std))}
    image = record({4: list_of(record({0: b"\1", 1: record(numbers)}))})
    scores = record({6: list_of(record({0: builder.CreateString("labels.txt"), 2: b"\2"}))})
    subgraph = record({2: list_of(image), 3: list_of(scores)})
    builder.Finish(record({3: list_of(subgraph)}), b"M001")
    return np.frombuffer(builder.Output(), np.uint8)


def write(net, outputs, labels=None, mean=(0,), std=(1,)):
    if labels is not None:
        net.model.buffers.append(table("Buffer", data=metadata(mean, std)))
        last = len(net.model.buffers) - 1
        net.model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=last)]
    Path("m.tflite").write_bytes(net.file(*outputs))
    if labels:
        with zipfile.ZipFile("m.tflite", "a") as archive:
            archive.writestr("labels.txt", labels)
    Image.new("RGB", (1, 1), (10, 20, 40)).save("a.png")


def write_classifier(labels, dtype="f4", **normalization):
    """Its scores are the three channels."""
    net, scale = Net(), None if dtype == "f4" else 1
    x = net.input(dtype, (1, 1, 1, 3), scale)
    scores = net.op("RESHAPE", [x, [1, 3]], net.tensor(dtype, (1, 3), scale))
    write(net, [scores], labels, **normalization)


def write_detector(order=tuple(DETECTOR), labels=None, **changes):
    net = Net()
    net.input("f4", (1, 1, 1, 3))
    values = [(DETECTOR | changes)[name] for name in order]
    write(net, [net.op("ABS", [v], net.tensor("f4", v.shape)) for v in values], labels)


def ranked(outcome, kind="classes"):
    return [(each["label"], round(each["score"], 4)) for each in outcome.json[kind]]


def test_a_classifier_brings_its_labels_and_its_normalisation(nnapi):
    write_classifier("red\r\ngreen\r\nblue\r\n", mean=(0, 10, 20), std=(1, 2, 10))
    assert ranked(nnapi("run", "m.tflite", "a.png", "--json")) == [
        ("red", 10),
        ("green", 5),
        ("blue", 2),
    ]
    Path("mine.txt").write_text("r\ng\nb")
    outcome = nnapi("run", "m.tflite", "a.png", "--json", "--range", 0, 255, "--labels", "mine.txt")
    assert ranked(outcome) == [("b", 40), ("g", 20), ("r", 10)]


def test_a_file_that_lost_its_archive_keeps_its_normalisation(nnapi):
    write_classifier("", mean=(0, 10, 20), std=(1, 2, 10))
    outcome = nnapi("run", "m.tflite", "a.png", "--json")
    assert ranked(outcome) == [(None, 10), (None, 5), (None, 2)]
    assert "--range" not in outcome.err


def test_a_uint8_input_takes_the_pixels(nnapi):
    write_classifier("r\ng\nb", "u1", mean=(127.5,), std=(127.5,))
    assert ranked(nnapi("run", "m.tflite", "a.png", "--json"))[0] == ("b", 40)


@pytest.mark.parametrize(
    ("labels", "std", "problem"),
    [
        ("r\ng", 1, "its metadata has 2 labels for 3 classes"),
        ("", 1, "their file is missing or damaged: File is not a zip file"),
        (
            "r\ng\nb",
            0,
            "its metadata is damaged: it normalises with mean [0.0] and deviation [0.0]",
        ),
    ],
)
def test_bad_metadata_is_named_and_stops_nothing(nnapi, labels, std, problem):
    write_classifier(labels, std=(std,))
    outcome = nnapi("run", "m.tflite", "a.png", "--json")
    assert problem in outcome.err
    assert [label for label, _ in ranked(outcome)] == [None] * 3


def test_a_normalisation_for_other_channels_is_refused(nnapi):
    write_classifier("r\ng\nb", mean=(1, 2))
    assert "has 2 values to normalise input 't0'" in nnapi("run", "m.tflite", "a.png").error


@pytest.mark.parametrize("order", [tuple(DETECTOR), ("scores", "boxes", "count", "classes")])
def test_a_detector_lists_its_boxes(nnapi, order):
    write_detector(order, "cat\ndog")
    header, _, *rows = nnapi("run", "m.tflite", "a.png").rows
    assert header == "Index Label Score Left Top Right Bottom"
    assert rows == ["1 dog 0.7500 0.600 0.500 0.800 0.700", "0 cat 0.2500 0.200 0.100 0.400 0.300"]
    assert ranked(nnapi("run", "m.tflite", "a.png", "--json", "--top", 1), "detections") == [
        ("dog", 0.75)
    ]


@pytest.mark.parametrize("text", ["cat\ndog\ncow", "???\ncat\ndog", "0 cat\n1 dog", "1 cat\n2 dog"])
def test_a_detector_s_labels_may_start_with_the_background(nnapi, text):
    write_detector()
    Path("labels.txt").write_text(text)
    outcome = nnapi("run", "m.tflite", "a.png", "--labels", "labels.txt", "--json")
    assert ranked(outcome, "detections") == [("dog", 0.75), ("cat", 0.25)]


def test_no_detections(nnapi):
    write_detector(count=np.float32([0]))
    assert nnapi("run", "m.tflite", "a.png").out == "The model detects nothing.\n"
