"""What a person's answer comes to. Every question is put so that yes is the safe answer."""

import re

from towpath.review.items import Status

_NO = re.compile(
    r"\W*(no|nope|n(?!/)|never|false|not(?! (applicable|needed))"
    r"|(we|it|they) (\w+n['\u2019]t|\w+ not|cannot))\b",
    re.IGNORECASE,
)
_PUT_OFF = re.compile(
    r"\W*($|(tbd|todo|unknown|unsure|maybe|((i|we) )?don['\u2019]?t know)\b)", re.IGNORECASE
)


def status_of(answer: str) -> Status:
    if _PUT_OFF.match(answer):
        return Status.WAITING
    return Status.WARNING if _NO.match(answer) else Status.PASSED
