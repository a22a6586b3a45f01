"""Within one transaction: which records are new and in turn, and the record of what they did."""

from collections.abc import Sequence
from functools import cache

from towpath.definition import Definition
from towpath.errors import Invalid
from towpath.runtime.record import Record
from towpath.runtime.result import Result
from towpath.runtime.routing import Opened, Route
from towpath.stores import inbox, parking, sequences
from towpath.stores.database import Session
from towpath.wire.headers import without_stamp
from towpath.wire.report import Outcome


class OutOfTurn(Exception):
    """An earlier event of the key is missing, and this one cannot be parked."""


class ParkingFull(OutOfTurn):
    pass


def identifiable(definition: Definition, records: Sequence[Record], opened: Opened) -> Opened:
    """Cuts the records at the first that lacks the id, key or sequence number that is needed."""
    needs_id = definition.idempotency.has_inbox and not definition.idempotency.identify_by_origin
    field = definition.ordering.sequence_field
    for index, (record, route) in enumerate(zip(records, opened.routes, strict=False)):
        try:
            facts = record.facts
            if needs_id and route.handler and facts.id is None and record.value is not None:
                raise Invalid(
                    "The event has no id. If it is elsewhere, set `payload.eventId`; if events "
                    "have none, set `idempotency.identifyByOrigin`."
                )
            if field and route.handler and (facts.sequence is None or record.key is None):
                raise Invalid(f"To be kept in order, a record needs a key and `{field}`.")
        except Exception as error:
            return Opened(opened.routes[:index], opened.events[:index], error)
    return opened


class Screening:
    def __init__(self, definition: Definition, session: Session) -> None:
        self._session, self._consumer = session, definition.name
        self._has_inbox, self._ordering = definition.idempotency.has_inbox, definition.ordering
        self._events: dict[Record, str] = {}
        self._claimed: set[str] = set()
        self._turns: dict[Record, tuple[str, int]] = {}
        self._advancing: set[Record] = set()
        self._early: dict[Record, int] = {}
        self._parking_room: int | None = None

    async def screen(self, records: Sequence[Record], opened: Opened) -> Opened:
        """Locks and claims for all at once. Those that must not run get a route with no handler."""
        records, routes = records[: len(opened.routes)], list(opened.routes)
        expected = await self.lock(records)
        if self._has_inbox:
            self._events = {
                record: inbox.storable(record.identity)
                for record, route in zip(records, routes, strict=True)
                if route.handler
            }
            self._claimed = await inbox.claim(self._session, self._consumer, self._events.values())
        if not expected and len(self._claimed) == len(self._events):
            return opened
        new = set(self._claimed)
        for index, record in enumerate(records):
            try:
                outcome = await self._take_turn(record, expected)
            except OutOfTurn as error:
                return Opened(routes[:index], opened.events[:index], error)
            event = self._events.get(record)
            if event and event not in new and outcome != "parked":
                outcome = "duplicate"
            if outcome:
                routes[index] = _without_handler(routes[index].label, outcome)
            elif event:
                new.remove(event)
        return opened._replace(routes=routes)

    async def lock(self, records: Sequence[Record]) -> dict[str, int]:
        """Locks the records' keys. For a new key, the first number seen is the baseline."""
        if not self._ordering.sequence_field:
            return {}
        baselines: dict[str, int] = {}
        fixed = self._ordering.first_sequence
        for record in records:
            if (sequence := record.facts.sequence) is not None and record.key is not None:
                key = inbox.storable(f"{record.topic}/{record.key.decode('latin-1')}")
                self._turns[record] = key, sequence
                baselines.setdefault(key, sequence if fixed is None else fixed)
        return await sequences.lock(self._session, self._consumer, baselines)

    async def _take_turn(self, record: Record, expected: dict[str, int]) -> Outcome | None:
        if record not in self._turns:
            return None
        key, sequence = self._turns[record]
        if sequence < expected[key]:
            return "stale"
        if sequence > expected[key]:
            self._early[record] = expected[key]
            if record.source.is_backfill:
                return "skipped"  # Parked, it would take the room that live records need.
            if await self._parks(record, key):
                await self._make_room(record)
                return "parked"
            if self._ordering.gap_policy == "stop-partition" and not record.passes_gap:
                raise OutOfTurn(f"its key expects number {expected[key]}, and it is {sequence}")
        expected[key] = sequence + 1
        self._advancing.add(record)
        return None

    async def _parks(self, record: Record, key: str) -> bool:
        match self._ordering.gap_policy, record.source.role:
            # A replay never stops its partition: what it waits for may be behind it.
            case ("park-key-and-alert", _) | ("stop-partition", "replay"):
                return True
        # What is parked keeps its place, whatever the policy is now.
        return await parking.holds(self._session, self._consumer, key)

    async def _make_room(self, record: Record) -> None:
        """A replay is parked even when there is no room: the one that frees it may come next."""
        if record.is_unparked or record.source.role == "replay":
            return
        limit = self._ordering.max_parked
        if self._parking_room is None:
            self._parking_room = limit - await parking.count(self._session, self._consumer)
        if self._parking_room <= 0:
            raise ParkingFull(f"it must wait for its key, and {limit:,} records are parked")
        self._parking_room -= 1

    async def record(self, result: Result) -> None:
        """Leaves claims, positions and parked records for exactly what is done."""
        session, consumer = self._session, self._consumer
        done = list(zip(result.done, result.routes, strict=True))
        if self._claimed:
            applied = {self._events[record] for record, route in done if route.handler}
            if unused := self._claimed - applied:
                await inbox.release(session, consumer, unused)
        turns = [self._turns[record] for record in result.done if record in self._advancing]
        passed: list[tuple[str, int, parking.Parked]] = []
        if expected := {key: sequence + 1 for key, sequence in turns}:
            own_rows = [-record.position for record in result.done if record.is_unparked]
            passed = await sequences.advance(session, consumer, expected, own_rows)
        if self._early:
            waiting = [(*self._turns[r], _parked(r)) for r, to in done if to.outcome == "parked"]
            # One that was overtaken within this transaction need not wait.
            passed += [row for row in waiting if row[1] < expected.get(row[0], 0)]
            if rows := [row for row in waiting if row[1] >= expected.get(row[0], 0)]:
                displaced = await parking.park(session, consumer, rows)
                result.overtaken += [(stamp, "duplicate") for stamp in displaced]
            result.gaps += [(r, self._early[r]) for r in result.done if r in self._early]
        if passed:
            taken = set(turns)
            result.overtaken += [
                (parked.stamp, "duplicate" if (key, sequence) in taken else "stale")
                for key, sequence, parked in passed
            ]


@cache
def _without_handler(label: str, outcome: Outcome) -> Route:
    return Route(label, outcome=outcome)


def _parked(record: Record) -> parking.Parked:
    headers = record.raw_headers()
    own = headers if record.source.role == "source" else without_stamp(headers)
    return parking.Parked(record.key, record.value, own, record.origin, record.headers_lost)
