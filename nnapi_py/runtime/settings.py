"""The settings that make the runtime stand in for a phone: an older level, and forced failures."""

import functools
import itertools
from collections.abc import Callable

from nnapi_py.graph import settings
from nnapi_py.graph.enums import FeatureLevel
from nnapi_py.graph.errors import NnapiError, bad_data
from nnapi_py.runtime import log

# The C functions that came after level 1, by the start of their names.
_LATER_CALLS = {
    FeatureLevel.L2: "Model_relax",
    FeatureLevel.L3: """getDevice Device_get Burst_ Model_getSupported Model_setOperandSymm
        Compilation_createForDevices Compilation_setCaching Execution_compute Execution_burst
        Execution_get Execution_setMeasureTiming Memory_createFromAHardwareBuffer""",
    FeatureLevel.L4: """MemoryDesc_ Memory_createFromDesc Memory_copy Device_wait getDefaultLoop
        getMaximumLoop Model_setOperandValueFromModel Compilation_setPriority Compilation_setTimeout
        Execution_setTimeout Execution_setLoopTimeout Execution_startComputeWith Event_create
        Event_get""",
    FeatureLevel.L5: "Compilation_getPreferred Execution_enable Execution_setReusable",
}
_calls_with_codes: set[str] = set()


def check() -> None:
    """Report a bad value in any setting, even one that nothing would read."""
    for setting in settings.ALL:
        setting.read()
    for failure in settings.FAIL.read() if _calls_with_codes else ():
        if failure.call not in _calls_with_codes:
            raise bad_data(
                f"{settings.FAIL.name} names {failure.call!r}; it must name a function that "
                "returns a result code, such as Compilation_finish"
            )


def require_level(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> None:
    if needed > allowed:
        raise bad_data(_too_new(needed, allowed, subject))


def forced_failure(call_name: str) -> Callable[[], None] | None:
    """What must run before each call of a C function. Usually nothing."""
    if (
        not call_name.endswith(("_free", "LoopTimeout", "RuntimeFeatureLevel"))
        or "set" in call_name
    ):
        _calls_with_codes.add(call_name)
    try:
        failures = [failure for failure in settings.FAIL.read() if failure.call == call_name]
        allowed = settings.FEATURE_LEVEL.read()
    except NnapiError:
        return None  # `check` reports it, at a call that can return a code.
    if failures and call_name in _calls_with_codes:
        return functools.partial(_fail, failures, itertools.count(1))
    for needed, names in _LATER_CALLS.items():
        if needed > allowed and call_name.startswith(tuple(names.split())):
            # A phone would lack the symbol. Clients that found it here expect it to work.
            message = _too_new(needed, allowed, call_name)
            return functools.cache(functools.partial(log.warning, message))
    return None


def _too_new(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> str:
    return (
        f"{subject} needs feature level {needed.number} (Android {needed.android}), but "
        f"{settings.FEATURE_LEVEL.name} is {allowed.number}"
    )


def _fail(failures: list[settings.ForcedFailure], counter: "itertools.count[int]") -> None:
    occurrence = next(counter)
    for failure in failures:
        if failure.occurrence in (None, occurrence):
            raise NnapiError(failure.code, f"{failure.code.name}, as {settings.FAIL.name} asks")
