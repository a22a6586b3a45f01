"""Reads what a dead letter says about its failure. Anyone can write headers: none is trusted."""

from dataclasses import dataclass

from dlq.records import Record
from towpath.wire.headers import Headers, Stamp, without_stamp


@dataclass(frozen=True)
class Failure:
    format: str
    """`towpath` or `unknown`."""
    stamp: Stamp
    """Every format's facts, in the terms of ours."""
    own_headers: Headers
    """The headers that the record had before it failed."""


def read_failure(record: Record) -> Failure:
    stamp = Stamp.read(record.headers)
    known = stamp.reason or stamp.error_class
    return Failure("towpath" if known else "unknown", stamp, without_stamp(record.headers))
