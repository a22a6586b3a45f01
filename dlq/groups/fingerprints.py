"""What makes two failures the same."""

import re
from functools import lru_cache
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from dlq import traces
from dlq.columns import label

VERSION = 1
"""Raise it with any change that gives some failure another signature."""

GAP = "*"
_READ = 2000
_KEPT = 200
"""Far less than is read, so that ids of differing lengths do not move the cut."""

_NAMING = re.compile(
    r"(?:^|\b(?:attribute|argument|because|class|column|constraint|field|index|invoke|method"
    r"|module|named|parameter|property|relation|table|type):? )$",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)b?(?:'.*?'(?!\w)|"(?:\\.|[^"\\])*+"|`[^`]*+`|“[^”]*+”)""")
_DATA = re.compile(
    r"""\{.*\} | \{.* | \[[^\[\]]*+\]             # dumps, from first brace to last, and masks
    | (?:(?<==)|(?<=contains\ )) \([^\n]*\)       # a row, as PostgreSQL quotes it
    | (?<==) (?:[^,;)\]=]++(?=[,;)\]]) | [^\s,;)\]]++)  # what follows `name=`
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"""[^\s,;()\[\]'"=]++""")
_VARIES = re.compile(
    r"""[\d@*] | ://                              # numbers, ids, addresses and object hashes
    | (?<![A-Za-z])[a-fA-F]{6,}+(?![A-Za-z])      # ids that drew no digit
    | ^[a-z]{2,6}_(?=[a-z]*[A-Z])[A-Za-z]{10,}$
    | ^(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?
        |Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?
        |(?:Sept?|Nov|Dec)(?:ember)?|Oct(?:ober)?|[AP]M|UTC|GMT|[A-Z]{1,2}[SD]T|[CEW]ET)$
    """,
    re.VERBOSE,
)
_GAPS = re.compile(r"\*(?:[ ,;]++\*)++")


class Signature(NamedTuple):
    error_class: str
    frame: str
    message: str

    def fingerprint(self) -> str:
        """Keyed, so that it does not confirm a guess at a message that was masked or purged."""
        return salted_hmac("failure-group", repr((VERSION, *self)), algorithm="sha256").hexdigest()


def signature(error_class: str, message: str, trace: str) -> Signature:
    """The class and message count only where there is no trace: they are often a wrapper's."""
    parsed = traces.parse(trace)
    if root := parsed.root_cause:
        error_class, message = root.error_class, root.message
    frame = parsed.application_frame
    return Signature(label(error_class), label(frame.place if frame else ""), template(message))


def template(message: str) -> str:
    """The message with a gap in place of each part that varies from one record to the next."""
    text = " ".join(message[:_READ].split())
    text = _DATA.sub(GAP, _QUOTED.sub(_unless_a_name, text))
    text = _WORD.sub(lambda word: _unless_steady(word[0]), text)
    return label(_GAPS.sub(GAP, text)[:_KEPT])


def _unless_a_name(quoted: re.Match[str]) -> str:
    """`column "total"` tells one fault from another, where `customer "Acme"` does not."""
    start = quoted.start()
    return quoted[0] if _NAMING.search(quoted.string, max(0, start - 13), start) else GAP


@lru_cache(maxsize=1000)
def _unless_steady(word: str) -> str:
    stem = word.rstrip(".:!?")
    return GAP + word[len(stem) :] if _VARIES.search(stem) else word
