"""Turns masked text into search terms: keyed hashes, so that the index holds no text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from controlplane.keys.search import keyed_hash

MAX_WORDS = 1000
"""Of one dead letter. Later ones are not found."""
MAX_CHARACTERS = 32_000

_REMEMBERED = 50_000
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_WORD = re.compile(r"[^\W_]+")
_PART = re.compile(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_HEXADECIMAL = b"0123456789abcdefABCDEF"


class _TermsOfWords(dict[bytes, tuple[int, ...]]):
    """Most words of a dead letter were in the one before."""

    def __missing__(self, word: bytes) -> tuple[int, ...]:
        if len(word) > 64:
            return (word_term(word),)
        if len(self) >= _REMEMBERED:
            self.clear()
        terms = self[word] = (word_term(word), *map(word_term, parts(word)))
        return terms


_remembered_hash = lru_cache(maxsize=1000)(keyed_hash)
_terms_of = _TermsOfWords().__getitem__


def words(text: str) -> list[bytes]:
    if text.isascii():
        return text.encode().translate(_SEPARATORS).split()
    return [word.encode() for word in _WORD.findall(text)]


def parts(word: bytes) -> list[bytes]:
    """`orderId` has order and Id, and `ORD1234` has ORD and 1234. A hash has none."""
    if not word.strip(_HEXADECIMAL) or not word.isascii():
        return []
    found = _PART.findall(word)
    return found if 1 < len(found) <= 6 else []


def word_term(word: bytes) -> int:
    if word.isdigit():
        return keyed_hash(word.lstrip(b"0"))
    return keyed_hash(word.lower() if word.isascii() else word.decode().casefold().encode())


def text_terms(text: str) -> Iterator[int]:
    found = words(text[:MAX_CHARACTERS])
    if len(found) > MAX_WORDS:
        found = list(dict.fromkeys(found))[:MAX_WORDS]
    return chain.from_iterable(map(_terms_of, set(found)))


def key_term(key: bytes) -> int:
    return keyed_hash(b"key:" + key)


def event_id_term(event_id: str) -> int:
    return keyed_hash(b"event:" + event_id.encode(errors="replace"))


def header_term(name: str, value: bytes | None = None) -> int:
    """Without a value, the term of any header of that name."""
    prefix = b"header:" + name.lower().encode(errors="replace")
    whole = prefix if value is None else prefix + b"\x00" + value
    return _remembered_hash(whole) if len(whole) < 100 else keyed_hash(whole)
