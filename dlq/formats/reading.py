"""The one reader of every format. Anyone can write headers: a malformed one counts as absent."""

import re
from typing import Any

import msgspec

from dlq.formats.catalog import ARROYO, FORMATS, TOWPATH, UNKNOWN
from dlq.formats.description import Format
from dlq.records import Record
from towpath.wire.headers import PREFIX, Headers, Stamp, without_stamp

_MARKED = {mark: each.name for each in FORMATS.values() for mark in each.marks}
_OF_ORIGIN = {field for field in Stamp.__struct_fields__ if field.startswith("origin_")}


class Failure(msgspec.Struct, frozen=True):
    format: str
    """A name in `catalog.FORMATS`."""
    stamp: Stamp
    """Every format's facts, in the terms of ours."""
    own_headers: Headers
    """The headers that the record had before it failed."""

    @property
    def format_label(self) -> str:
        return FORMATS[self.format].label

    @property
    def keeps_source(self) -> bool:
        """Whether the dead letter is certain to hold the bytes that the consumer read."""
        return FORMATS[self.format].keeps == "record" and not self.stamp.not_copied

    def is_of_group(self, group_id: str) -> bool:
        """Whether that group, or one of its retry hops, failed. False if no group is named."""
        named = self.stamp.group
        if not (named and group_id and named.startswith(group_id)):
            return False
        rest = named.removeprefix(group_id)
        return not rest or bool(re.fullmatch(FORMATS[self.format].hop_suffix, rest))


def read_failure(record: Record) -> Failure:
    headers = record.headers
    last = dict(headers)
    seen = _formats_in(last)
    writer = _last_writer(seen, headers)
    own = headers
    for each in seen:
        names, prefixes = each.strip, each.prefixes
        own = [pair for pair in own if not (pair[0].startswith(prefixes) or pair[0] in names)]
    own = without_stamp(own)
    if writer in (TOWPATH, UNKNOWN):
        return Failure(writer.name, Stamp.read(headers), own)
    facts = _facts(writer, dict(reversed(headers)), last)
    # Beside a failure of ours, a replay's headers tell of that earlier failure.
    if f"{PREFIX}replay" in last and TOWPATH not in seen:
        ours = Stamp.read(headers)
        facts |= {"replay": ours.replay, "replay_item": ours.replay_item}
    return Failure(writer.name, Stamp(**facts), own)


def _formats_in(values: dict[str, bytes | None]) -> list[Format]:
    names = {_MARKED[name] for name in values if name in _MARKED and values[name]}
    marked = [FORMATS[name] for name in sorted(names)]
    return [each for each in marked if not each.yields] or marked


def _last_writer(seen: list[Format], headers: Headers) -> Format:
    if len(seen) < 2:
        return seen[0] if seen else UNKNOWN

    def recency(each: Format) -> int:
        places = [place for place, (name, _) in enumerate(headers) if name in each.marks]
        return -places[0] if each.prepends else places[-1]

    return max(seen, key=recency)


def _facts(
    writer: Format, first: dict[str, bytes | None], last: dict[str, bytes | None]
) -> dict[str, Any]:
    """The origin is that of the earliest failure, and all else is of the latest."""
    earliest, latest = (last, first) if writer.prepends else (first, last)
    facts: dict[str, Any] = {"reason": "error"}
    for header, (field, decode) in writer.facts.items():
        value = (earliest if field in _OF_ORIGIN else latest).get(header)
        if value is not None and facts.get(field) is None:
            facts[field] = decode(value)
    for header, endings in writer.undecodable.items():
        if (value := latest.get(header)) and value.endswith(endings):
            facts["reason"] = "undecodable"
    # Arroyo's Rust library writes the offset in place of the partition.
    if writer is ARROYO and facts.get("origin_partition") == facts.get("origin_offset"):
        facts["origin_partition"] = None
    return facts
