"""A plugin that runs a share of the tests, for slow builds: `pytest -p capi_tests.share`.

The share is a time, so it does not grow with the suite. Files take turns, and so do the functions
in a file, in an order that depends only on the tests' names.
"""

import time
import zlib
from collections import defaultdict
from itertools import zip_longest

import pytest

from nnapi_py_native.instruction_sets import FLAGS

DEADLINE = pytest.StashKey[float]()


def pytest_addoption(parser):
    add = parser.addoption
    add("--isa", action="append", help="only the tests that run on this instruction set")
    add("--cpu-seconds", type=float, default="inf", help="start no test after this much CPU time")


def instruction_set_of(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in values if isinstance(value, str) and value in FLAGS), None)


def in_turns(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [item for turn in zip_longest(*groups.values()) for item in turn if item]


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("isa") or [None, *FLAGS]
    config.hook.pytest_deselected(items=[x for x in items if instruction_set_of(x) not in wanted])
    kept = [item for item in items if instruction_set_of(item) in wanted]
    kept.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    items[:] = in_turns(in_turns(kept, lambda item: item.function), lambda item: item.path)
    config.stash[DEADLINE] = time.process_time() + config.getoption("cpu_seconds")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """A hook that gives a result keeps pytest's own from running the test."""
    if time.process_time() < item.config.stash[DEADLINE]:
        return None
    item.config.hook.pytest_deselected(items=[item])
    return True
