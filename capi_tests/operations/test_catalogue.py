"""The set of definitions as a whole, and the page that is generated from it."""

import keyword
import re
import runpy
from pathlib import Path

import pytest

from nnapi_py.ir.enums import Op
from nnapi_py.operations.validation import definition_of

OPS = sorted(op for op in Op if op < Op.OEM_OPERATION)
SCRIPT = Path(__file__).parents[2] / "docs" / "make_operations.py"
# Hooks and the Python API have parameters of their own by these names.
RESERVED = {"op", "args", "params", "scale", "zero_point", "type", "name", "out"}


def test_all_106_operations_are_defined():
    assert list(range(106)) == OPS
    without_kernel = {op for op in OPS if definition_of(op).run is None}
    assert without_kernel == {Op.IF, Op.WHILE}  # The runtime runs these itself.


def test_each_has_a_summary_of_its_own_on_one_line():
    summaries = {definition_of(op).summary for op in OPS}
    assert len(summaries) == len(OPS)
    assert all(re.fullmatch(r".+\.", summary) for summary in summaries)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_slot_names_can_be_keyword_parameters(op):
    for signature in definition_of(op).signatures:
        names = [slot.name for slot in (*signature.input_forms()[-1], *signature.outputs)]
        assert len(set(names)) == len(names)
        for name in names:
            assert re.fullmatch(r"[a-z][a-z0-9_]*", name)
            assert name not in RESERVED and not keyword.iskeyword(name)


def test_the_page_is_current():
    script = runpy.run_path(str(SCRIPT))
    assert script["PAGE"].read_text() == script["render"](), "run python docs/make_operations.py"
