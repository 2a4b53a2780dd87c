"""The settings that make the runtime stand in for a phone: its level, drivers and failures."""

import functools
import itertools
from collections.abc import Callable, Iterator

from nnapi_py import settings
from nnapi_py.devices.registry import all_devices
from nnapi_py.ir.enums import FeatureLevel, Result
from nnapi_py.ir.errors import NnapiError, bad_data
from nnapi_py.operations.levels import too_new
from nnapi_py.runtime import capture, log
from nnapi_py_native import function_levels

_calls_with_codes: set[str] = set()


def check() -> None:
    """Report a bad value in any setting, even one that nothing would read."""
    for setting in settings.ALL:
        setting.read()
    capture.directory()
    if settings.PHONE.read():
        all_devices()  # This reads the profile.
    for failure in settings.FAIL.read() if _calls_with_codes else ():
        if failure.call not in _calls_with_codes:
            raise bad_data(
                f"{settings.FAIL.name} names {failure.call!r}; it must name a function that "
                "returns a result code, such as Compilation_finish"
            )


def forced_failure(call_name: str) -> Callable[[], Result | None] | None:
    """For a C function that returns a code: what says, call by call, the code to fail with."""
    _calls_with_codes.add(call_name)
    failures = [each for each in _read_or_default(settings.FAIL) if each.call == call_name]
    return functools.partial(_next_failure, failures, itertools.count(1)) if failures else None


def level_warning(function: str, call_name: str) -> Callable[[], None] | None:
    """For a C function that is newer than the feature level: what says so, once.

    A phone would lack the symbol, but clients that have found it here expect it to work.
    """
    allowed = _read_or_default(settings.FEATURE_LEVEL)
    needed = FeatureLevel[f"L{function_levels.LEVELS.get(function, 1)}"]
    if needed <= allowed or call_name == "getRuntimeFeatureLevel":  # It is how one finds out.
        return None
    return functools.cache(functools.partial(log.warning, too_new(needed, allowed, call_name)))


def _read_or_default(setting: settings.Setting[settings.Value]) -> settings.Value:
    try:
        return setting.read()
    except NnapiError:
        return setting.default  # `check` reports it, at a call that can return a code.


def _next_failure(failures: list[settings.ForcedFailure], counter: Iterator[int]) -> Result | None:
    occurrence = next(counter)
    return next((each.code for each in failures if each.occurrence in (None, occurrence)), None)
