import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

A, B = np.float32([[1, 9, 4, 2]]), np.float32([[0, 1, 1, 5]])
RESULTS = [[[16, 6]], [[1, 2]]]


def values(outcome):
    assert (outcome.status, outcome.err) == (0, "")
    return [output["values"] for output in outcome.json["outputs"]]


@pytest.fixture
def model(nnapi, save, mixed):
    np.save("a.npy", A)
    np.save("b.npy", B)
    return save(mixed)


def test_each_kind_of_file_gives_the_same_result(nnapi, model):
    B.tofile("b.raw")
    B.tofile("b")
    np.save("swapped.npy", B.astype(">f4"))
    np.savez("ordered.npz", A, B)
    np.savez_compressed("named.npz", spare=B, input_1=B, input_0=A)
    for files in ("b.npy", "b.raw", "b", "swapped.npy"):
        assert values(nnapi("run", model, "a.npy", "--json", files)) == RESULTS
    for archive in ("ordered.npz", "named.npz"):
        assert values(nnapi("run", model, archive, "--json")) == RESULTS


def test_the_outputs_are_summarised_and_saved_in_order(nnapi, model):
    outcome = nnapi("run", model, "a.npy", "b.npy", "--output", "out")
    assert outcome.rows[2:] == ["output_0 float32 [1,2] 6 16 16 6", "output_1 int32 [1,2] 1 2 1 2"]
    saved = np.load("out")
    assert [(name, array.dtype.name) for name, array in saved.items()] == [
        ("output_0", "float32"),
        ("output_1", "int32"),
    ]
    assert [array.tolist() for array in saved.values()] == RESULTS


def test_a_capture_brings_its_inputs_and_is_held_against_its_outputs(nnapi, save, mixed):
    outputs = [np.float32(RESULTS[0]), np.int32(RESULTS[1])]
    assert "equal those in the capture" in nnapi("run", save(mixed, [A, B], outputs)).out
    outputs[0] += 0.5
    assert "output_0 differs from the capture by up to 0.5" in (
        nnapi("run", save(mixed, [A, B], outputs)).out
    )


def test_a_raw_file_fixes_one_unknown_size(nnapi, echo):
    np.arange(6, dtype=np.int32).tofile("x.bin")
    model = echo(np.int32, (None, 2))
    assert values(nnapi("run", model, "x.bin", "--json")) == [[[0, 1], [2, 3], [4, 5]]]
    assert "takes a multiple of 16" in nnapi("run", echo(np.int32, (None, 4)), "x.bin").error


def test_any_byte_but_zero_is_true(nnapi, echo):
    Path("x.raw").write_bytes(bytes([0, 1, 7]))
    assert values(nnapi("run", echo(bool, (3,)), "x.raw", "--json")) == [[False, True, True]]


def test_json_has_no_nan(nnapi, echo):
    np.save("x.npy", np.float32([np.nan, np.inf, 1]))
    assert values(nnapi("run", echo(np.float32, (3,)), "x.npy", "--json")) == [[None, None, 1]]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: np.save(f, B.T), "has shape [4,1]; it must be float32 [1,4]"),
        (lambda f: np.save(f, B.astype("f8")), "is float64 [1,4]; it must be float32 [1,4]"),
        (lambda f: np.save(f, np.array([{}])), "x cannot be read as a NumPy file"),
        (lambda f: f.write(Path("b.npy").read_bytes()[:-3]), "x cannot be read as a NumPy file"),
        (lambda f: f.write(b"PK\x03\x04 cut short"), "x cannot be read as a NumPy file"),
        (lambda f: f.write(b"1,2,3,4"), "has 7 bytes; as raw data, input 'input_1'"),
        (lambda f: None, "has 0 bytes"),
        (lambda f: np.savez(f, A, B), "takes 2 inputs"),
    ],
)
def test_a_wrong_input_says_what_was_expected(nnapi, model, write, message):
    with open("x", "wb") as file:
        write(file)
    assert message in nnapi("run", model, "a.npy", "x").error


def test_an_archive_with_some_of_the_names_is_not_guessed_at(nnapi, model):
    np.savez("x.npz", input_1=B, inptu_0=A)
    assert "use all their names, or none" in nnapi("run", model, "x.npz").error


def test_missing_inputs_are_listed(nnapi, model):
    listing = "takes 2 inputs ('input_0' float32 [1,4], 'input_1' float32 [1,4])"
    assert listing in nnapi("run", model).error
    assert listing in nnapi("run", model, "a.npy").error
    assert nnapi("run", model, "a.npy", "no").error == "nnapi-py: no: No such file or directory\n"


def test_a_named_device_is_the_only_one(nnapi, model):
    command = ("run", model, "a.npy", "b.npy", "--json", "--device", "nnapi-cpu")
    error = nnapi(*command).error
    assert "nnapi-cpu: it has no TOPK_V2" in error
    assert "add --device nnapi-reference" in error
    assert values(nnapi(*command, "--device", "nnapi-reference")) == RESULTS


def test_an_output_never_replaces_an_input(nnapi, model):
    os.symlink("b.npy", "link")
    for target in (model, "./a.npy", "link"):
        assert (
            "is read by this command" in nnapi("run", model, "a.npy", "b.npy", "-o", target).error
        )
    assert_array_equal(np.load("b.npy"), B)


def test_a_failure_leaves_an_earlier_output_as_it_was(nnapi, model):
    np.savez("out.npz", A)
    earlier = Path("out.npz").read_bytes()
    before = set(os.listdir())
    assert nnapi("run", model, "a.npy", "b.npy", "-o", "out.npz", "--device", "nnapi-cpu").error
    assert (Path("out.npz").read_bytes(), set(os.listdir())) == (earlier, before)
    error = nnapi("run", model, "a.npy", "b.npy", "-o", "absent/out.npz").error
    assert error == "nnapi-py: absent/out.npz: No such file or directory\n"


@pytest.mark.parametrize(
    "name",
    ["mobilenet_v2_1.0_224_quant", "tf2_mobilenet_v2_1.0_224_ptq", "mobilenet_v2_1.0_224_float"],
)
@pytest.mark.parametrize(
    ("image", "best"), [("parrot.jpg", "89 macaw"), ("grace_hopper.bmp", "653 military uniform")]
)
def test_mobilenet_recognises_a_photo(nnapi, shared_models, name, image, best):
    model, labels = shared_models / f"{name}.tflite", shared_models / "imagenet_labels.txt"
    outcome = nnapi(
        "run", model, shared_models / image, "--labels", labels, "--device", "nnapi-cpu"
    )
    assert len(outcome.rows) == 2 + 5
    assert outcome.rows[2].startswith(f"{best} 0.")


def test_outputs_keep_the_dtype_that_the_file_declares(nnapi, shared_models):
    model = shared_models / "deeplabv3_mnv2_dm05_pascal_quant.tflite"
    assert nnapi("run", model, shared_models / "grace_hopper.bmp", "-o", "out.npz").status == 0
    (labels,) = np.load("out.npz").values()
    person = 15
    assert (labels.dtype, labels.shape, labels[0, 300, 256]) == (np.int64, (1, 513, 513), person)
