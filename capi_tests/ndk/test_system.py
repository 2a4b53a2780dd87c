import signal

import pytest

from nnapi_py.ir.enums import FeatureLevel


def test_the_log_goes_to_stderr_line_by_line(scenario):
    result = scenario("write_log", LOG="off")
    lines = ["I/tag: 5%", "I/tag: next", "V/system: 100%s", f"E/long: {1:5000}"]
    assert (result.stderr.splitlines(), result.stdout) == (lines, "5 mine diverted")


def test_a_broken_stderr_does_not_kill_the_host(scenario):
    assert scenario("log_to_a_broken_pipe").stdout == "alive"


def test_an_assertion_aborts(scenario):
    result = scenario("fail_an_assertion", status=-signal.SIGABRT)
    assert result.stderr == "F/tag: Assertion failed: x > 0\n"


@pytest.mark.parametrize("level", FeatureLevel)
def test_versions_follow_the_feature_level(scenario, level):
    sdk = min(level.value, 33)
    release = level.android.replace("8.1", "8.1.0")
    support_library = min(max(level, FeatureLevel.L5), FeatureLevel.L7)
    for spelling in (level.number, level.value):
        result = scenario("print_versions", FEATURE_LEVEL=spelling)
        assert result.stdout == f"{sdk} {release} {int(sdk >= 30)} {support_library.value}"


@pytest.mark.parametrize(("setting", "complaints"), [("", 0), ("32", 1), ("3x", 1)])
def test_the_default_level_stands_in_for_a_bad_one(scenario, setting, complaints):
    result = scenario("print_versions", FEATURE_LEVEL=setting)
    assert result.stdout == "33 13 1 1000007"
    assert result.stderr.count("NNAPI_PY_FEATURE_LEVEL is") == complaints


def test_the_support_librarys_table(scenario):
    assert scenario("use_the_support_library").stderr == (
        "nnapi-py: Device_getVendorExtensionCount: a required pointer is NULL\n"
    )
