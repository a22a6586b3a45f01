"""Tells the parts of an error that may quote a record from those that only name code."""

import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from dlq.privacy.values import MASK

_CODE = re.compile(
    r"""^(
        (?:(?:
            [ \t]+at\ [\w$./<>@-]+\([\w\ .:$-]*\)(?:\ ~?\[[\w.:/?+-]*\])?
          | [ \t]+\.\.\.\ [0-9]+\ (?:more|common\ frames\ omitted)
          | [ |]+File\ "[^"\n]*",\ line\ [0-9]+,\ in\ [\w<>.]+
          | [ +|]*(?:Exception\ Group\ )?Traceback\ \(most\ recent\ call\ last\):
          | The\ above\ exception\ was\ the\ direct\ cause\ of\ the\ following\ exception:
          | During\ handling\ of\ the\ above\ exception,\ another\ exception\ occurred:
        )\r?(?:\n+|\Z))+
      | [ \t|]*(?:Caused\ by:\ |Suppressed:\ )?
        (?:(?:[a-z_<][\w>]*\.)+[A-Z][\w$]*|[A-Z]\w*(?:Error|Exception))(?::\ |\r?$)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CAUSE = "\nCaused by: "
_FRAME = "\n\tat "
_QUOTATION = re.compile(
    r"""\{.*|<[\w?/].*|\[[-0-9, ]{5,}\]?|(?<!\w)b?(?:'.*'|".*"|['"].*)|(?<!\S)\S*(?:\\x|@)\S*"""
)
_WORD = re.compile(r"[^\W_]{3,}")
_MASKS = re.compile(rf"{re.escape(MASK)}(?:[^\w\n]{{0,5}}{re.escape(MASK)})+")
_SEARCHED_BYTES = 64 * 1024


def pieces(trace: str) -> list[str]:
    """Prose at the even places, and code at the odd ones. Masks leave code alone: a masked 42 that
    took a line number with it would split groups, and give itself away."""
    found = [""]
    for number, section in enumerate(trace.split(_CAUSE)):
        head, start, frames = section.partition(_FRAME)
        if number:
            found += [_CAUSE, ""]
        own = _CODE.split(head)
        found[-1:] = own
        if start:
            rest = _frames(frames) if len(frames) < 20_000 else _frames.__wrapped__(frames)
            found += ["\n", *rest]
    return found


@lru_cache(maxsize=500)
def _frames(frames: str) -> list[str]:
    """They are much the same from one dead letter to the next."""
    return _CODE.split(f"\tat {frames}")


def unquoting(payload: bytes) -> Callable[[str], str]:
    """For a payload whose fields are unknown: takes out all that may come from it. What is left
    says what went wrong, and reads the same for most records that failed in that way."""
    if payload.startswith(b'"'):
        with suppress(ValueError):  # Spring copies what it could not read in base64.
            payload += b" " + b64decode(payload)
    words = set() if len(payload) <= _SEARCHED_BYTES else _words_of(payload)

    def hide(found: re.Match[str]) -> str:
        word = found[0]
        is_quoted = word in words if words else word.encode() in payload
        is_prose = word.isalpha() or len(word) < 4
        return word if word == "masked" or (is_prose and not is_quoted) else MASK

    return lambda text: _MASKS.sub(MASK, _WORD.sub(hide, _QUOTATION.sub(MASK, text)))


def blank(text: str) -> str:
    """Keeps only the line breaks around it, which a trace's shape needs."""
    prose = text.strip()
    return text.replace(prose, MASK) if prose else text


def _words_of(payload: bytes) -> set[str]:
    return set(_WORD.findall(payload.decode(errors="replace")))
