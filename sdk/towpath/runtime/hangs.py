"""Gets past a record whose handler never returns.

A thread cannot be stopped, so the call is abandoned: it keeps the records that it was given, and
the engine goes on with copies. When the skipped one's turn comes, it fails without being run.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from towpath.runtime.record import Place, Record
from towpath.runtime.routing import Opened


class HandlerHung(Exception):
    pass


class Abandoned(BaseException):
    """Ends an abandoned call that has returned after all: it must commit and publish nothing."""


def abandon(records: Sequence[Record]) -> list[Record]:
    """Gives copies that the abandoned call cannot touch."""
    copies = [replace(record, session=None) for record in records]
    for record in records:
        record.is_abandoned = True
    return copies


def up_to_hung(hung: Collection[Place], records: Sequence[Record], opened: Opened) -> Opened:
    """Cuts the records at the first that must not be run again."""
    for index, record in enumerate(records[: len(opened.routes)]):
        if record.coordinates in hung:
            error = HandlerHung("Its handler did not return, and an operator skipped it.")
            return Opened(opened.routes[:index], opened.events[:index], error)
    return opened
