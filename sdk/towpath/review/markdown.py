"""A review as a Markdown document."""

import re
from collections.abc import Iterator

from towpath.definition import Definition
from towpath.review.crashes import crash_table
from towpath.review.items import Item, Review, Status


def as_markdown(definition: Definition, review: Review, note: str = "") -> str:
    """`note` is a line under the title: which revision this is, and who approved it."""
    lines = [f"# Design review of {_text(definition.name)}", ""]
    lines += [_text(note), ""] * bool(note) + [f"{review.summary.capitalize()}.", ""]
    for status in Status:
        if items := review.having(status):
            lines += [f"## {status.replace('-', ' ').capitalize()}", ""]
            lines += [line for item in items for line in _item(item)] + [""]
    lines += ["## What a crash does", "", "| when | result | why |", "|---|---|---|"]
    lines += [f"| {' | '.join(row)} |" for row in crash_table(definition)]
    return "\n".join(lines) + "\n"


def _item(item: Item) -> Iterator[str]:
    yield f"- **{item.question}** {_text(item.evidence)}"
    if item.risk:
        yield f"  - Risk: {item.risk}"
        yield f"  - Fix: {item.fix}"
    if waiver := item.waiver:
        state = "Waiver expired" if waiver.has_expired else "Waived until"
        yield f"  - {state} {waiver.until:%Y-%m-%d %H:%M %Z}: {_text(waiver.reason)}"


def _text(text: str) -> str:
    """Evidence quotes what people typed, which must not become links, markup or new lines."""
    plain = re.sub(r"`([\w.: -]+)`", r"\1", " ".join(text.split()))
    return re.sub(r"([\\`*_\[\]<>|#&~!]|(?<=\w):(?=//))", r"\\\1", plain)
