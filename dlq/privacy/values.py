"""Hides known values wherever a text quotes them."""

import json
import re
from collections.abc import Collection
from itertools import takewhile
from operator import eq
from urllib.parse import quote

from django.utils.functional import cached_property

MASK = "[masked]"

_HOLE = "\uffff"
"""Stands for `MASK` until all values are out, since one of them may be part of it."""
_MANY = 50
_SHORT = 4
_TELLING = 10
_WORD = re.compile(r"[^\W_]+")
_NEVER_ESCAPED = re.compile(r"[\w.@-]*", re.ASCII)
_LAST_WORD = re.compile(r"[^\W_]{1,200}\Z")


class Values:
    def __init__(self, values: Collection[str]) -> None:
        self._values = values

    def __bool__(self) -> bool:
        return bool(self._values)

    def hide(self, text: str, limit: int) -> str:
        """Gives at most the first `limit` characters, never cut within a value."""
        if len(text) > limit:
            text = self._cut(text, limit) + "…"
        if not self._values:
            return text
        if len(self._values) > _MANY:
            # Seeking each would take time with their number, so each of their words is hidden.
            return _WORD.sub(lambda word: MASK if word[0].lower() in self._words else word[0], text)
        for spelling in self._spellings:
            if len(spelling) >= _SHORT:
                text = text.replace(spelling, _HOLE)
            elif spelling in text:
                # It would be part of nearly any text, so it counts only as a whole word.
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", _HOLE, text)
        for spelling in self._spellings:
            if len(spelling) > _TELLING and spelling[:_TELLING] in text:
                text = _without_beginnings(text, spelling)
        return text.replace(_HOLE, MASK)

    def _cut(self, text: str, limit: int) -> str:
        for spelling in self._spellings if len(self._values) <= _MANY else ():
            at = text.find(spelling, max(0, limit - len(spelling) + 1), limit + len(spelling) - 1)
            limit = limit if at < 0 else at
        stays = max(0, limit - 200)
        return text[:stays] + _LAST_WORD.sub("", text[stays:limit])

    @cached_property
    def _spellings(self) -> list[str]:
        found = set().union(*map(_spellings, self._values))
        return sorted(found - {""}, key=len, reverse=True)

    @cached_property
    def _words(self) -> set[str]:
        text = " ".join(self._values)
        escaped = f"{json.dumps(text)} {text.encode(errors='replace')!r}"
        return set(_WORD.findall(f"{text} {'' if text.isascii() else escaped}".lower()))


def _spellings(value: str) -> set[str]:
    """As a message may quote it: in another letter case, or escaped as JSON, a string, bytes or
    part of a URL."""
    found = {value, value.lower(), value.upper(), value.strip()}
    if _NEVER_ESCAPED.fullmatch(value):
        return found | {value.replace("@", "%40")}
    found.add(quote(value, safe="", errors="replace"))
    in_json = (json.dumps(value, ensure_ascii=choice)[1:-1] for choice in (True, False))
    for text in {value, *in_json}:
        # Python escapes a single quote only in a text that also has a double one.
        data = text.encode(errors="replace")
        found |= {text, repr(text)[1:-1], repr(f'"{text}')[2:-1]}
        found |= {repr(data)[2:-1], repr(b'"' + data)[3:-1]}
    return found


def _without_beginnings(text: str, spelling: str) -> str:
    """Databases and parsers cut the long values that they quote."""
    first, *rests = text.split(spelling[:_TELLING])
    ending = spelling[_TELLING:]
    return _HOLE.join([first, *(rest[_shared(rest, ending) :] for rest in rests)])


def _shared(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
