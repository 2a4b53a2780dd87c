"""All that `inspect` learns of one file. Either half may be missing."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from nnapi_py import settings
from nnapi_py.api.devices import find_devices
from nnapi_py.cli.survey import Survey, take_survey
from nnapi_py.devices.registry import all_devices
from nnapi_py.formats.loading import Flatbuffer, recognize
from nnapi_py.formats.tflite.budget import TooLarge
from nnapi_py.formats.tflite.delegate.planning import Delegation, Phone, delegate
from nnapi_py.formats.tflite.delegate.shapes import with_computed_shapes
from nnapi_py.formats.tflite.reader import read
from nnapi_py.formats.tflite.records import Damaged
from nnapi_py.ir.errors import NnapiError, bad_data


class Inspection(NamedTuple):
    path: Path
    survey: Survey | None  # Of the model as nnapi-py runs it, unless `refusal` says why it cannot.
    delegation: Delegation | None = None  # Of a .tflite file.
    refusal: NnapiError | None = None


def inspect_file(path: Path, options: Namespace) -> Inspection:
    found, devices = recognize(path, options.signature), find_devices(options.devices)
    if not isinstance(found, Flatbuffer):
        return Inspection(path, take_survey(found, devices))
    if found.format != "tflite":
        return Inspection(path, take_survey(found.imported(options.signature), devices))
    imported, survey, refusal = None, None, None
    try:
        imported = found.imported(options.signature)
        survey = take_survey(imported, devices)
    except NnapiError as error:
        refusal = error
    try:
        file = read(found.content, found.format)
        if refusal and options.signature not in (None, *file.signatures):
            raise refusal
        if imported:
            with contextlib.suppress(NnapiError):
                file = with_computed_shapes(file, imported)
        return Inspection(path, survey, delegate(file, _phone(options)), refusal)
    except (Damaged, TooLarge) as error:
        # What is damaged may lie in a subgraph that the import never reaches.
        raise refusal or bad_data(f"{path}: the file is damaged: {error}") from None


def _phone(options: Namespace) -> Phone:
    drivers = [device for device in all_devices() if device.is_vendor_driver]
    named = [device for device in drivers if device.name in (options.devices or ())]
    return Phone(options.level or settings.FEATURE_LEVEL.read(), named or drivers)
