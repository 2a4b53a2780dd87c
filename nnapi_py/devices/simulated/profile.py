"""Read a phone's profile: a TOML file with one [[device]] table for each of its drivers."""

import difflib
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nnapi_py.devices.simulated.faults import FAILS_TO_COMPILE, WRONG_RESULTS, Fault
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import DeviceType, FeatureLevel, Op, Type
from nnapi_py.ir.errors import bad_data, one_of
from nnapi_py.settings import FEATURE_LEVEL, PHONE
from nnapi_py.version import VERSION

Value = TypeVar("Value")
Reader = Callable[[str, Any], Any]  # Takes a key's whole name and its value.

_BUILT_IN = Path(__file__).parent / "profiles"
_MOST_BYTES = 2**20
_MOST_LISTED = 8  # A message suggests the nearest of more choices than this.
_OPERATIONS = {op.name: op for op in Op if op.is_nnapi and op is not Op.OEM_OPERATION}
_TENSOR_TYPES = {code.name: code for code in Type if code.is_nnapi and ELEMENTS[code].is_tensor}


@dataclass(frozen=True)
class Driver:
    """One [[device]] table. The fields are its keys."""

    name: str
    type: DeviceType = DeviceType.ACCELERATOR
    version: str = f"{VERSION}, simulated"
    level: FeatureLevel = FeatureLevel.L8
    operations: frozenset[Op] = frozenset(_OPERATIONS.values())
    types: frozenset[Type] = frozenset(_TENSOR_TYPES.values())
    precision: Type = Type.TENSOR_FLOAT32
    constant_weights: bool = False
    static_shapes: bool = False
    max_rank: int | None = None
    max_dimension: int | None = None
    max_elements: int | None = None
    time: float = 0.5
    power: float = 0.5
    fault: Fault | None = None


class _ProfileError(Exception):
    pass


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def read_profile(phone: str) -> list[Driver]:
    """`phone` is the name of a built-in profile, or a path."""
    path = _BUILT_IN / f"{phone}.toml" if phone in built_in_names() else Path(phone)
    if not os.path.isfile(path):
        choices = one_of([*built_in_names(), "a TOML file"])
        raise bad_data(f"{PHONE.name} is {phone!r}; it must be {choices} that exists")
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise _ProfileError(f"the file is over {_MOST_BYTES} bytes, so it is no profile")
        return _read_drivers(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        problem = "the file is not UTF-8 text, as TOML must be"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"the file is not valid TOML: {error}"
    except OSError as error:
        problem = error.strerror or str(error)
    except _ProfileError as error:
        problem = str(error)
    raise bad_data(f"the phone's profile {phone}: {problem}")


def _read_drivers(document: Mapping[str, Any]) -> list[Driver]:
    for key in document.keys() - {"device"}:
        raise _ProfileError(f"the key {key} is unknown; a profile has only [[device]] tables")
    tables = document.get("device")
    if not (isinstance(tables, list) and tables):
        raise _ProfileError("the key device must be one or more tables, each headed [[device]]")
    drivers = []
    taken = {"nnapi-reference"}
    for number, table in enumerate(tables):
        driver = Driver(**_read_table(f"device[{number}]", table, _DRIVER_KEYS, ["name"]))
        if driver.name in taken:
            raise _wrong(f"device[{number}].name", driver.name, "a name that no other device has")
        taken.add(driver.name)
        drivers.append(driver)
    return drivers


def _read_table(
    name: str, table: Any, readers: Mapping[str, Reader], required: Collection[str]
) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise _wrong(name, table, "a table")
    for key in table:
        if key not in readers:
            raise _ProfileError(f"the key {name}.{key} is unknown; {_advice(key, readers)}")
    for key in required:
        if key not in table:
            raise _ProfileError(f"the key {name}.{key} is missing")
    return {key: readers[key](f"{name}.{key}", value) for key, value in table.items()}


def _wrong(key: str, value: Any, allowed: str) -> _ProfileError:
    return _ProfileError(f"{key} is {value!r}; it must be {allowed}")


def _advice(given: str, choices: Collection[str]) -> str:
    near = difflib.get_close_matches(given, choices, n=1)
    if len(choices) <= _MOST_LISTED or (not near and len(choices) <= 2 * _MOST_LISTED):
        return f"it must be {one_of(choices)}"
    return f"did you mean {near[0]}?" if near else f"it must be a name such as {min(choices)}"


def _text(key: str, value: Any) -> str:
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise _wrong(key, value, "one line of text, in quotes")
    return value


def _flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _wrong(key, value, "true or false")
    return value


def _size(key: str, value: Any) -> int:
    if type(value) is not int or value < 1:
        raise _wrong(key, value, "a whole number of 1 or more")
    return value


def _ratio(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not value > 0:
        raise _wrong(key, value, "a number above 0, where 1 is the CPU's")
    return float(value)


def _level(key: str, value: Any) -> FeatureLevel:
    try:
        return FEATURE_LEVEL.parse(str(value))
    except (ValueError, KeyError):
        raise _wrong(key, value, FEATURE_LEVEL.allowed) from None


def _choice(choices: Mapping[str, Value]) -> Callable[[str, Any], Value]:
    """Names may be in either case, and have the prefix that they have in C."""
    spellings = {name.upper(): name for name in choices}

    def read(key: str, value: Any) -> Value:
        name = _text(key, value).upper().removeprefix("ANEURALNETWORKS_")
        if name not in spellings:
            raise _ProfileError(f"{key} is {value!r}, which is unknown; {_advice(name, choices)}")
        return choices[spellings[name]]

    return read


def _choices(choices: Mapping[str, Value]) -> Callable[[str, Any], frozenset[Value]]:
    read_one = _choice(choices)

    def read(key: str, value: Any) -> frozenset[Value]:
        if not isinstance(value, list):
            raise _wrong(key, value, f'a list of names, such as ["{min(choices)}"]')
        return frozenset(read_one(f"{key}[{place}]", each) for place, each in enumerate(value))

    return read


def _operation(key: str, value: Any) -> Op | int:
    return value if type(value) is int and value >= 0 else _choice(_OPERATIONS)(key, value)


def _fault(key: str, value: Any) -> Fault:
    effects = {effect: effect for effect in (*WRONG_RESULTS, FAILS_TO_COMPILE)}
    readers: dict[str, Reader] = {"operation": _operation, "effect": _choice(effects)}
    return Fault(**_read_table(key, value, readers, readers.keys()))


_DRIVER_KEYS: Mapping[str, Reader] = {
    "name": _text,
    "type": _choice({kind.name.lower(): kind for kind in DeviceType}),
    "version": _text,
    "level": _level,
    "operations": _choices(_OPERATIONS),
    "types": _choices(_TENSOR_TYPES),
    "precision": _choice({"float32": Type.TENSOR_FLOAT32, "float16": Type.TENSOR_FLOAT16}),
    "constant_weights": _flag,
    "static_shapes": _flag,
    "max_rank": _size,
    "max_dimension": _size,
    "max_elements": _size,
    "time": _ratio,
    "power": _ratio,
    "fault": _fault,
}
