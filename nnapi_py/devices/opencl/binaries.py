"""Built programs in the client's cache directory. No trouble here costs more than a rebuild.

A file holds a SHA-256 and then the driver's binary. The hash covers the binary and its recipe: the
driver's version, the options and the source. So a stale file and a damaged one fail the same check.
"""

import contextlib
import hashlib
from pathlib import Path

from nnapi_py.host.files import open_own, replacing_privately

_DIGEST_BYTES = 32


def _digest(recipe: str, binary: bytes) -> bytes:
    return hashlib.sha256(recipe.encode() + binary).digest()


def file_name(kernel: str, identity: str) -> str:
    return f"nnapi-opencl-{kernel}-{_digest(identity, b'').hex()[:16]}.bin"


def load(path: Path, recipe: str) -> bytes | None:
    try:
        with open_own(path) as file:
            contents = file.readall()
    except OSError:
        return None
    digest, binary = contents[:_DIGEST_BYTES], contents[_DIGEST_BYTES:]
    return binary if digest == _digest(recipe, binary) else None


def save(path: Path, recipe: str, binary: bytes) -> None:
    """Other processes see the old file or the new one, never a part."""
    with contextlib.suppress(OSError), replacing_privately(path) as file:
        file.write(_digest(recipe, binary) + binary)
