"""Hold the model of the delegate to what the real one did with each sample.

answers.txt was recorded from TensorFlow Lite 2.17.1 under `nnapi-py exec`, with a column for each
of PHONES. A + means that it took the whole file, and a - that it did not or could not be applied.
The samples that are missing there are those that TFLite's own kernels refuse.
"""

from pathlib import Path

import numpy as np
import pytest

from capi_tests.formats.delegate.samples import SAMPLES
from nnapi_py.devices.registry import all_devices
from nnapi_py.formats.tflite.budget import TooLarge
from nnapi_py.formats.tflite.delegate.planning import Phone, delegate
from nnapi_py.formats.tflite.delegate.rules import RULES
from nnapi_py.formats.tflite.reader import read
from nnapi_py.formats.tflite.records import Damaged
from nnapi_py.ir.enums import FeatureLevel

PHONES = [*((level, "") for level in (1, 2, 3, 4, 5, 8)), (3, "gpu"), (8, "gpu"), (8, "npu")]
LINES = Path(__file__).with_name("answers.txt").read_text().splitlines()
ANSWERS = {title: marks for marks, title in (line.split(" ", 1) for line in LINES)}


@pytest.fixture(scope="module")
def files():
    return {title: read(write(), "tflite") for title, write in SAMPLES.items()}


@pytest.mark.parametrize(("level", "profile"), PHONES)
def test_it_takes_what_the_real_delegate_took(files, monkeypatch, level, profile):
    monkeypatch.setenv("NNAPI_PY_PHONE", profile)
    drivers = [device for device in all_devices() if device.is_vendor_driver]
    phone, column = Phone(FeatureLevel[f"L{level}"], drivers), PHONES.index((level, profile))
    ours = {}
    for title in ANSWERS:
        _, verdicts, unlimited, _ = delegate(files[title], phone)
        ours[title] = "+" if unlimited.delegated == len(verdicts) else "-"
    assert ours == {title: marks[column] for title, marks in ANSWERS.items()}


def test_every_operator_in_the_table_was_seen_to_be_taken():
    taken = {word for title, marks in ANSWERS.items() if "+" in marks for word in title.split()}
    assert RULES.keys() - taken == set()


def test_an_operator_with_the_wrong_operands_is_damage_at_worst(files):
    generator, outcomes = np.random.default_rng(0), set()
    for file in files.values():
        (subgraph,) = file.subgraphs
        operator = subgraph.operators[-1]
        count = len(operator.inputs)
        inputs = generator.integers(-1, len(subgraph.tensors), count - generator.integers(2))
        changed = operator._replace(inputs=tuple(inputs.tolist()))
        file = file._replace(subgraphs=[subgraph._replace(operators=[changed])])
        try:
            outcomes.add(delegate(file, Phone(FeatureLevel.L4)).unlimited.delegated)
        except (Damaged, TooLarge):
            outcomes.add(None)
    assert outcomes == {None, 0, 1}
