"""An export that can be checked with no server. It is JSON Lines: a `Scope`, an unbroken stretch of
the chain, and a line that marks the end. An event outside the scope appears only as its link."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec

from towpath.audit.heads import PublishedHead, Unreadable
from towpath.audit.links import FIELDS, STAMP, VERSION, Broken, Link, Walk, link_of

FORMAT = "towpath-audit-evidence"

_CLOCK_SKEW = timedelta(minutes=1)
_EVENT_KEYS = {*FIELDS, "hash"}
_LINK_KEYS = {*Link._fields, "hash"}


class Scope(msgspec.Struct, forbid_unknown_fields=True):
    """The file claims to hold every event of this consumer and period. Empty is no limit."""

    format: str = FORMAT
    version: int = VERSION
    consumer: str = ""
    since: str = ""
    until: str = ""
    after_position: int = 0
    after_hash: str = ""

    def holds(self, link: Link) -> bool:
        in_period = self.since <= link.at and not self.ends_by(link)
        return in_period and self.consumer in ("", link.consumer)

    def ends_by(self, link: Link) -> bool:
        return bool(self.until) and self.until <= link.at

    def __str__(self) -> str:
        limits = {"on": self.consumer, "from": self.since, "until": self.until}
        return "".join(f" {word} {limit}" for word, limit in limits.items() if limit)


@dataclass
class Proof:
    scope: Scope
    events: int = 0
    last: Link | None = None
    vouched: Link | None = None
    """The latest event that a published head matched."""
    head: PublishedHead | None = None

    def sentences(self) -> Iterator[str]:
        noun = "event" if self.events == 1 else "events"
        yield f"The file is whole: {self.events:,} {noun}{self.scope}."
        if not self.vouched or not self.head:
            yield (
                "No published head vouches for it, so whoever held the file or the database could "
                "have recomputed it all. Pass --heads with heads from the time that it covers."
            )
            return
        yield (
            f"The head published at {self.head.published_at} vouches for it up to event "
            f"{self.vouched.position:,}, of {self.vouched.at}."
        )
        if self.scope.ends_by(self.vouched):
            yield "That is past the period's end: none of its events was changed or left out."
        else:
            yield "None was changed or left out up to there. Of later events there is no proof."


def write(scope: Scope, events: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """`events` follow `scope.after_position` with no gap, each with its `hash`."""
    yield _line(scope)
    end = scope.after_position
    for event in events:
        end, link = event["position"], link_of(event)
        yield _line(event if scope.holds(link) else {**link._asdict(), "hash": event["hash"]})
    yield _line({"end": end})


def verify(lines: Iterable[str], heads: Iterable[PublishedHead] = ()) -> Proof:
    """Raises `Broken` at the first break, or `Unreadable`."""
    published = defaultdict(list)
    for head in heads:
        published[head.position].append(head)
    rows = _rows(lines)
    proof = Proof(scope := _scope(next(rows, (1, {}))[1]))
    walk = Walk(scope.after_position, scope.after_hash)
    for number, row in rows:
        if row.keys() == {"end"}:
            _check_end(walk, row["end"], next(rows, None))
            break
        link = _link(number, row)
        walk.step(link, row["hash"])
        if not proof.last and link.position > 1 and link.at >= scope.since:
            raise Broken(f"Events before {link.position:,} are missing.")
        if scope.holds(link) != ("digest" not in row):
            fault = "was left out" if scope.holds(link) else "is outside the file's stated scope"
            raise Broken(f"Event {link.position:,} {fault}.")
        proof.last, proof.events = link, proof.events + scope.holds(link)
        for head in published.get(link.position, ()):
            if head.hash != walk.hash:
                raise head.rewritten()
        if link.position in published:
            proof.vouched, proof.head = link, published[link.position][0]
    else:
        raise Broken(f"The file is cut off after event {walk.position:,}.")
    if not proof.last:
        raise Broken("Every event is missing.")
    _check_beyond(proof.last, published)
    return proof


def _check_end(walk: Walk, end: object, following: tuple[int, Any] | None) -> None:
    if end != walk.position:
        raise Broken(f"The file is cut off after event {walk.position:,}.")
    if following:
        raise Broken(f"Line {following[0]:,} was added after the file's end.")


def _check_beyond(last: Link, published: Mapping[int, list[PublishedHead]]) -> None:
    """An export may stop early, but no later event can have been published before its last."""
    for position in sorted(position for position in published if position > last.position):
        for head in published[position]:
            if _time(last.at) - _time(head.published_at) > _CLOCK_SKEW:
                raise head.cut_off(last.position)


def _time(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")
    except ValueError as error:
        raise Unreadable(f"{text!r} is not a time.") from error


def _line(data: object) -> bytes:
    return msgspec.json.encode(data) + b"\n"


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, msgspec.json.decode(line, type=dict[str, Any])
            except (msgspec.DecodeError, RecursionError) as error:
                raise Unreadable(
                    f"Line {number:,} is not a JSON object ({error}). Only the History page's "
                    "Evidence download can be checked, whole and with one object to a line."
                ) from error


def _scope(row: dict[str, Any]) -> Scope:
    if row.get("format") != FORMAT:
        raise Unreadable("This is not evidence. On the History page, download Evidence.")
    if row.get("version") != VERSION:
        raise Unreadable(f"Its format is version {row.get('version')!r}. Upgrade towpath.")
    try:
        return msgspec.convert(row, Scope)
    except msgspec.ValidationError as error:
        raise Unreadable(f"Its first line cannot be read: {error}.") from error


def _link(number: int, row: dict[str, Any]) -> Link:
    if row.keys() == _EVENT_KEYS:
        link = link_of(row)
    elif row.keys() == _LINK_KEYS:
        link = Link(*(row[field] for field in Link._fields))
    else:
        raise Broken(f"Line {number:,} was altered: it does not have an event's fields.")
    if list(map(type, link)) != [int, str, str, str]:
        raise Broken(f"Line {number:,} was altered: a field has the wrong type.")
    if not re.fullmatch(STAMP, link.at):
        raise Broken(f"Line {number:,} was altered: a tool respelled its time. Use the original.")
    return link
