"""A plugin that runs a share of the tests, for slow builds: `pytest -p capi_tests.share`."""

from nnapi_py_native.instruction_sets import FLAGS


def pytest_addoption(parser):
    add = parser.addoption
    add("--isa", action="append", help="only the tests that run on this instruction set")
    add("--share", default="0/1", metavar="K/N", help="only every Nth test, from the Kth")


def instruction_set_of(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in values if isinstance(value, str) and value in FLAGS), None)


def pytest_collection_modifyitems(config, items):
    """Each instruction set gets a share of its own, since they take turns in the list."""
    first, step = map(int, config.getoption("share").split("/"))
    wanted = config.getoption("isa") or [None, *FLAGS]
    by_set = [[item for item in items if instruction_set_of(item) == isa] for isa in wanted]
    kept = {item for group in by_set for item in group[first % step :: step]}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
