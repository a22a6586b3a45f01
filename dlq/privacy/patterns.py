"""What looks like a secret: the masks that hold for every consumer."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"pass ?(word|wd|phrase|code)|secret(?!ar)|credential|authori[sz]ation|cookie|tokens?\b"
    r"|(api|access|private|signing|encryption) ?key|(card|cc) ?(number|num|no)\b|security ?code"
    r"|\b(cvv|cvc|pin|pan|ssn|otp|pwd|jwt)\b"
)
_ABOUT_A_SECRET = frozenset(
    [
        *("id", "at", "date", "time", "count", "type", "status", "state", "name", "length"),
        *("amount", "expiry", "required", "enabled", "changed", "failed", "error", "exception"),
    ]
)

_DELIMITER = re.compile(r"[:=>](?<![0-9]:)\s*")
_NAME_BEFORE = re.compile(r"""\s?\)?["']?\\?([\w.-]+)""")
"""Reads backwards."""
_VALUE = re.compile(
    r"""b?\\?"((?:[^"\\\n]|\\[^"\n]|\\"(?![,}\]\s]))*)|b?'([^'\n]*)|\(([^)\n]*)"""
    r"""|(?:(?:Bearer|Basic) )?([^\s,;&)}\]<{\["']+)"""
)
_CREDENTIAL = re.compile(
    r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@"
    r"|[Bb]earer ((?=[\w.~+/-]{0,200}[0-9A-Z])[\w.~+/-]{8,}=*)"
    r"|Basic ((?=[\w+/]{1,200}[0-9A-Z=])[\w+/]{8,}=*)"
    r"|(eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{4,}\.[\w-]*)"
    r"|([sr]k_(?:live|test)_\w{8,}|A[KS]IA[0-9A-Z]{16}|gh[pousr]_\w{20,}|xox[a-z]-[\w-]{10,})"
    r"|PRIVATE KEY-----([^-]+)"
)
_CREDENTIAL_SIGNS = ("@", "earer ", "Basic ", "eyJ", "k_", "IA", "gh", "xox", "KEY-")

_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CARD = re.compile(
    r"(?=[2-6])(?<![0-9])(?<![0-9]\.)(?=("
    r"[0-9]{14,19}|[0-9]{4}([ .-])(?:[0-9]{4}\2[0-9]{4}\2[0-9]{4}|[0-9]{6}\2[0-9]{4,5})"
    r")(\2[0-9]{3}(?![0-9]))?(?![0-9]))"
)
_ISSUED = re.compile(r"(2[2-7]|35|[4-6][0-9])[0-9]{14}|3[47][0-9]{13}|3[0689][0-9]{12}|62[0-9]{17}")
_HEXADECIMAL_LETTERS = re.compile(r"[a-fA-F][0-9]|[0-9][a-fA-F]")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """`apiKey` and `x-auth-token` are. `tokenCount` and `authorizationId` are not."""
    words = [word.lower() for word in _NAME_WORDS.findall(name)]
    return bool(_SECRET_NAME.search(" ".join(words))) and words[-1] not in _ABOUT_A_SECRET


def secrets_in(text: str, is_masked_name: Callable[[str], bool]) -> Iterator[str]:
    """Card numbers, credentials, and the value in each `name=value` whose name is masked."""
    read_to = 0
    for delimiter in _DELIMITER.finditer(text):
        start = delimiter.start()
        name = _NAME_BEFORE.match(text[max(0, start - 64) : start][::-1])
        if start < read_to or not name or not is_masked_name(name[1][::-1]):
            continue
        if value := _VALUE.match(text, delimiter.end()):
            read_to = value.end()
            yield value[value.lastindex or 0]
    if any(map(text.__contains__, _CREDENTIAL_SIGNS)):
        yield from (found[found.lastindex or 0].strip() for found in _CREDENTIAL.finditer(text))
    shape = text.encode(errors="replace").translate(_AS_ZEROS, b" .-")
    if b"0" * 14 in shape:
        yield from _cards(text)


def _cards(text: str) -> Iterator[str]:
    """Only the prefixes and lengths that are issued count, which spares epoch times and most ids:
    one number in ten passes Luhn's check by chance."""
    for found in _CARD.finditer(text):
        start, end = found.span(1)
        around = text[max(0, start - 8) : end + 8]
        if _is_in_a_hash(around, text[start - 1 : start], text[end : end + 1]):
            continue
        digits = found[1].replace(found[2] or " ", "")
        if found[3] and _passes_luhn(digits + found[3][1:]):
            yield found[1] + found[3]
        if _ISSUED.fullmatch(digits) and _passes_luhn(digits):
            yield from (found[1], digits)


def _is_in_a_hash(around: str, before: str, after: str) -> bool:
    touches_letters = before.isalpha() or after.isalpha()
    return touches_letters and len(_HEXADECIMAL_LETTERS.findall(around)) > 2


def _passes_luhn(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0
