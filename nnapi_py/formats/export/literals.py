"""Numbers and text, spelled for C and for make."""

import math
import shlex
import string
from collections.abc import Iterable, Sequence

from nnapi_py.ir.errors import bad_data

# Without the quote, the backslash and the question mark, which begins a trigraph.
_PLAIN = frozenset(
    (string.ascii_letters + string.digits + " !#$%&'()*+,-./:;<=>@[]^_{|}~").encode()
)
_ESCAPED = {ord(character): f"\\{character}" for character in '"\\?'}
_LONGEST_TEXT = 900  # C compilers need not take a literal of more than 4095 bytes.


def c_string(text: str) -> str:
    """It ends in a quote and has no line break, so it is safe in a // comment too."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)[:_LONGEST_TEXT]
    spelled = (
        chr(byte) if byte in _PLAIN else _ESCAPED.get(byte, f"\\{byte:03o}")
        for byte in printable.encode()
    )
    return f'"{"".join(spelled)}"'


def c_float(number: float) -> str:
    """Nine digits give back the same float32."""
    if math.isnan(number):
        return "NAN"
    if math.isinf(number):
        return "INFINITY" if number > 0 else "-INFINITY"
    digits = f"{number:.9g}"
    return f"{digits}{'.0' if digits.lstrip('-').isdigit() else ''}f"


def c_list(numbers: Iterable[int]) -> str:
    items = ", ".join(map(str, numbers))
    return f"LIST({items})" if items else "{0, NULL}"


def make_words(words: Sequence[str]) -> str:
    """For the value of a make variable that a shell command will use."""
    for word in words:
        if "\n" in word or "\\#" in word:
            raise bad_data(f"a Makefile cannot hold the compiler flag {word!r}")
    return shlex.join(words).replace("$", "$$").replace("#", "\\#")
