"""FarmHash's Fingerprint64, for many keys of one length at once.

Every word is an array of uint64 with one element for each key, so the arithmetic wraps as in C.
"""

import numpy as np

from nnapi_py.ir.dtypes import Array

_K0 = 0xC3A5C85C97CB3127
_K1 = 0xB492B66FBE98F273
_K2 = 0x9AE16A3B2F90404F
_BLOCK = 64

_Pair = tuple[Array, Array]


def fingerprint64(keys: Array) -> Array:
    """Hash each row of a matrix of bytes."""
    length = keys.shape[1]
    if length > _BLOCK:
        return _hash_blocks(keys)
    if length >= 8:
        return _hash_words(keys)
    if length >= 4:
        first, last = _read(keys, 0, 4), _read(keys, length - 4, 4)
        return _mix(length + (first << 3), last, _K2 + 2 * length)
    if length == 0:
        return np.full(len(keys), _K2, np.uint64)
    first, middle, last = (_read(keys, at, 1) for at in (0, length // 2, length - 1))
    return _fold((first + (middle << 8)) * _K2 ^ (length + (last << 2)) * _K0) * _K2


def _read(keys: Array, start: int, size: int = 8) -> Array:
    """A little-endian number. A negative start counts from the end."""
    start %= keys.shape[1]
    return keys[:, start : start + size].copy().view(f"<u{size}")[:, 0].astype(np.uint64)


def _rotate(word: Array, bits: int) -> Array:
    return (word >> bits) | (word << (64 - bits))


def _fold(word: Array) -> Array:
    folded: Array = word ^ (word >> 47)
    return folded


def _mix(first: Array, second: Array, factor: Array | int) -> Array:
    return _fold((second ^ _fold((first ^ second) * factor)) * factor) * factor


def _hash_words(keys: Array) -> Array:
    """Keys of 8 to 64 bytes."""
    length = keys.shape[1]
    factor = _K2 + 2 * length
    if length <= 16:
        first, last = _read(keys, 0) + _K2, _read(keys, -8)
        left, right = _rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor
        return _mix(left, right, factor)

    def stir(a: Array, b: Array, c: Array, d: Array, offset: Array | int) -> _Pair:
        total = _rotate(a + b, 43) + _rotate(c, 30) + d
        return total, _mix(total, a + _rotate(b + offset, 18) + c, factor)

    head = _read(keys, 0) * (_K1 if length <= 32 else _K2)
    total, mixed = stir(head, _read(keys, 8), _read(keys, -8) * factor, _read(keys, -16) * _K2, _K2)
    if length <= 32:
        return mixed
    tail = (total + _read(keys, -32)) * factor, (mixed + _read(keys, -24)) * factor
    return stir(_read(keys, 16) * factor, _read(keys, 24), *tail, head)[1]


def _absorb(words: Array, first: Array, second: Array) -> _Pair:
    """Take four words into a pair."""
    first = first + words[0]
    total = first + words[1] + words[2]
    return total + words[3], _rotate(second + first + words[3], 21) + _rotate(total, 44) + first


def _hash_blocks(keys: Array) -> Array:
    """Longer keys go by blocks. The last one ends with the key, so it may overlap another."""
    length = keys.shape[1]
    zero: Array = np.zeros(len(keys), np.uint64)
    seed = zero + 81
    x, y = seed * _K2 + _read(keys, 0), seed * _K1 + 113
    z = _fold(y * _K2 + 113) * _K2
    v: _Pair = (zero, zero)
    w = v
    factor: Array | int = _K1
    weight = 1
    for start in range(0, length, _BLOCK):
        if start + _BLOCK >= length:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            carried = w[0] + (length - 1) % _BLOCK
            v = (v[0] + carried, v[1])
            w = (carried + v[0], w[1])
        begin = min(start, length - _BLOCK)
        words = keys[:, begin : begin + _BLOCK].copy().view("<u8").T
        x = (_rotate(x + y + v[0] + words[1], 37) * factor) ^ (w[1] * weight)
        y = _rotate(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = (
            _absorb(words[:4], v[1] * factor, x + w[0]),
            _absorb(words[4:], z + w[1], y + words[2]),
        )
        x, z = z, x
    return _mix(_mix(v[0], w[0], factor) + _fold(y) * _K0 + z, _mix(v[1], w[1], factor) + x, factor)
