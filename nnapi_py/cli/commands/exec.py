"""nnapi-py exec: become a client, with the libraries and the settings of a stand-in phone."""

import os
import signal
from argparse import Namespace
from pathlib import Path

from nnapi_py import settings
from nnapi_py.capi.installation import library_path, library_path_for
from nnapi_py.cli.text import note
from nnapi_py.devices.simulated.profile import built_in_names
from nnapi_py.host.files import PRIVATE_MODE, make_directory
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import bad_data
from nnapi_py.runtime.settings import check

# As shells report them.
_CANNOT_RUN, _NOT_FOUND = 126, 127


def main(options: Namespace) -> int:
    if options.level:
        os.environ[settings.FEATURE_LEVEL.name] = str(options.level.number)
    if options.capture:
        os.environ[settings.CAPTURE.name] = str(options.capture.absolute())
    check()  # A mistake is reported here, since a client may hide stderr or fall back in silence.
    if options.capture:
        make_directory(options.capture, PRIVATE_MODE)
    if (phone := settings.PHONE.read()) and phone not in built_in_names():
        os.environ[settings.PHONE.name] = str(Path(phone).absolute())
    _provide_libraries(library_path_for(settings.FEATURE_LEVEL.read()))
    # Python ignores these, and the client would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(options.client[0], options.client)
    except OSError as error:
        note(f"cannot run {options.client[0]}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN


def _provide_libraries(library: Path) -> None:
    if not {":", ";"}.isdisjoint(str(library)):
        raise bad_data(f"the dynamic loader cannot search {library.parent}, which has a : or a ;")
    _undo_outer_exec()
    _prepend("LD_LIBRARY_PATH", str(library_path().parent))
    if library != library_path():
        _prepend("LD_LIBRARY_PATH", str(library.parent))
        # Loaded first, it answers to its name even if the client opens the whole library by its
        # path. LD_PRELOAD splits at spaces, but searches for a bare name.
        _prepend("LD_PRELOAD", library.name if " " in str(library) else str(library))
        # AddressSanitizer refuses to start behind a preloaded library, though ours has no malloc.
        _prepend("ASAN_OPTIONS", "verify_asan_link_order=0")


def _undo_outer_exec() -> None:
    """If this command itself runs under `exec`, that one's level must not stay preloaded."""
    older = (level for level in FeatureLevel if level < FeatureLevel.L8)
    ours = {library_path().name, *(str(library_path_for(level)) for level in older)}
    entries = os.environ.pop("LD_PRELOAD", "").split(":")
    if others := ":".join(entry for entry in entries if entry not in ours):
        os.environ["LD_PRELOAD"] = others


def _prepend(variable: str, entry: str) -> None:
    os.environ[variable] = ":".join(filter(None, [entry, os.environ.get(variable)]))
