"""Takes a job's records through decode, claim, handle and publish, up to the first failure.

It is one coroutine for plain and async handlers alike. With plain ones it never suspends, so a
thread can run it to its end without an event loop.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from towpath.definition import Definition
from towpath.payloads.codec import Codec
from towpath.runtime.calls import Calls
from towpath.runtime.classify import DatabaseDown, classify
from towpath.runtime.facilities import Facilities
from towpath.runtime.hangs import Abandoned, up_to_hung
from towpath.runtime.outbox import Held, Outbox
from towpath.runtime.record import Place, Record
from towpath.runtime.result import Failure, Result, halves
from towpath.runtime.routing import Crowded, Opened, Route, Router
from towpath.runtime.screening import Screening, identifiable
from towpath.stores.database import Database, Session

# Local to the transaction, so that they hold behind a connection pooler and touch nothing else.
# The timeouts keep a frozen instance from blocking the one that has taken over from it.
_SETTINGS = """
    SELECT set_config('lock_timeout', '5s', true),
        set_config('idle_in_transaction_session_timeout', %s, true),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""


class _RollBack(Exception):
    pass


class _Unpipelined(Exception):
    """These records must run again, with each statement sent as it is made."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records


class Pipeline:
    def __init__(self, definition: Definition, codec: Codec, facilities: Facilities) -> None:
        consumer = facilities.consumer
        self._definition, self._facilities = definition, facilities
        self._router = Router(consumer, definition, codec)
        self._calls = Calls(consumer, definition)
        self._database = facilities.database_for(definition)
        self._is_async = consumer.is_async
        self._needs_tables = definition.needs_tables
        self.outbox = Outbox()
        self.has_batches = self._calls.has_batches
        self._may_repeat = definition.effect == "database"
        """Only an effect that rolls back may be run again for a neighbour's sake."""
        self.hung: frozenset[Place] = frozenset()
        """Records that fail without being run. The engine replaces it whole."""

    def is_stepwise(self) -> bool:
        """Whether each record's effect is durable before the next one starts."""
        return not (self.has_batches or self._database or self.outbox.is_used)

    async def run(self, records: list[Record], cursor: Iterator[Record]) -> Result:
        """Never raises for anything that a record, a handler or the database does. It raises
        `Abandoned` if the engine has given up on this run."""
        if self._database and not (self._may_repeat or self.has_batches):
            result = await self._in_pieces(Result(), ([record] for record in cursor))
        else:
            result = await self._attempt(records, cursor)
            if result.pieces:
                result = await self._in_pieces(result, iter(result.pieces))
        if result.failures and self._database and self._definition.ordering.sequence_field:
            await self._keep_baselines(self._database, result)
        return result

    async def _in_pieces(self, result: Result, pieces: Iterator[list[Record]]) -> Result:
        while not result.failures and (piece := next(pieces, None)):
            attempt = await self._attempt(piece, iter(piece))
            result.add(await self._in_pieces(attempt, iter(attempt.pieces)))
        return result

    async def _attempt(
        self, records: list[Record], cursor: Iterator[Record], *, may_pipeline: bool = True
    ) -> Result:
        opened = self._router.open(records)
        if self.hung:
            opened = up_to_hung(self.hung, records, opened)
        if self._needs_tables:
            opened = identifiable(self._definition, records, opened)
        if self._database and opened.routes:
            pipelined = may_pipeline and self._may_repeat and len(records) > 1
            return await self._in_transaction(self._database, records, cursor, opened, pipelined)
        result, held = await self._handle(records, cursor, opened)
        if held:
            await self._publish(result, held)
        return result

    async def _handle(
        self,
        records: list[Record],
        cursor: Iterator[Record],
        opened: Opened,
        session: Session | None = None,
    ) -> tuple[Result, Held]:
        """Gives the result, and the output of its done records."""
        result = await self._calls.run(records, cursor, opened, session)
        is_true_to_handlers = session is None or await session.catch_up()
        if result.drawn and result.drawn[-1].is_abandoned:
            self.outbox.take(result.drawn)
            raise Abandoned
        if not is_true_to_handlers:
            self.outbox.take(result.drawn)
            raise _Unpipelined(result.drawn)
        if opened.error and not (result.failures or result.pieces):
            self._fail_next(cursor, opened.error, result)
        held = self.outbox.take(result.done)
        self.outbox.take(result.drawn)  # What is left is of records that did not succeed.
        return result, held

    def _fail_next(self, cursor: Iterator[Record], error: Exception, result: Result) -> None:
        if (record := next(cursor, None)) is not None:
            route = Route(self._router.label(record))
            result.failures.append(Failure(record, route, error, classify(error, ())))

    async def _in_transaction(
        self,
        database: Database,
        records: list[Record],
        cursor: Iterator[Record],
        opened: Opened,
        pipelined: bool,
    ) -> Result:
        result = None
        try:
            async with database.transaction() as session:
                screening = await self._begin(session)
                opened = await screening.screen(records, opened)
                if pipelined:
                    session.hold_writes()
                result, held = await self._handle(records, cursor, opened, session)
                if self._is_spoilt(result):
                    raise _RollBack
                if not session.is_intact:
                    raise RuntimeError(
                        "A handler went on after an SQL error, or ended the transaction. Let the "
                        "error rise, or catch it around a nested transaction."
                    )
                if not await self._publish(result, held):
                    raise _RollBack
                await screening.record(result)
            return result
        except _Unpipelined as spoilt:
            again = spoilt.records
        except Exception as error:
            if result is None:
                self._fail_next(cursor, _blameless(error), result := Result())
                return result
            return _rolled_back(records, result, error)
        # Outside the `except`, whose exception would become the context of a handler's own.
        return await self._attempt(again, iter(again), may_pipeline=False)

    async def _begin(self, session: Session) -> Screening:
        idle_ms = int(min(self._definition.limits.stuck_after_seconds, 86_400) * 1000)
        await session.query(_SETTINGS, str(max(idle_ms, 1)))
        return Screening(self._definition, session)

    def _is_spoilt(self, result: Result) -> bool:
        """Whether a handler that failed may have left some of its writes in the transaction."""
        if result.done and not self._may_repeat:
            return False  # Their effects have happened, so their claims must stand.
        return bool(result.pieces) or any(map(_is_handlers, result.failures))

    async def _publish(self, result: Result, held: Held) -> bool:
        """Waits until the broker has the output of the done records. If it refuses one, that
        record fails, and those after it are done no longer."""
        if not held:
            return True
        if self._definition.ack_mode == "transactional":
            refused = self._facilities.refused
            errors = (refused.get((*r.source.address, r.position)) for r, _ in held)
            refusal = next(((index, error) for index, error in enumerate(errors) if error), None)
            good = held[: refusal[0]] if refusal else held
            result.outputs += [(record.position, output) for record, output in good]
        else:
            future = self._facilities.publish([output for _, output in held])
            refusal = await asyncio.wrap_future(future) if self._is_async else future.result()
        if refusal is None:
            return True
        record, error = held[refusal[0]][0], refusal[1]
        index = result.done.index(record)
        result.failures = [Failure(record, result.routes[index], error, classify(error, ()))]
        result.together, result.pieces = False, ()
        del result.done[index:], result.routes[index:]
        return False

    async def _keep_baselines(self, database: Database, result: Result) -> None:
        """A key's first event stays its baseline though it failed and was rolled back. Otherwise
        the next would be taken for the first, and a replay of this one for stale."""
        readable = []
        for record, _, error, kind in result.failures:
            with suppress(Exception):  # Perhaps that is why it failed.
                stays = kind == "contention" or isinstance(error, DatabaseDown)
                if not stays and record.facts.sequence is not None:
                    readable.append(record)
        try:
            if readable:
                async with database.transaction() as session:
                    await (await self._begin(session)).lock(readable)
        except Exception as cause:
            error = _blameless(cause)
            kind = classify(error, ())
            result.failures = [f._replace(error=error, kind=kind) for f in result.failures]


def _is_handlers(failure: Failure) -> bool:
    return bool(failure.route.handler) and not isinstance(failure.error, Crowded)


def _blameless(cause: Exception) -> Exception:
    """For an error in the runtime's own statements, which no record has caused."""
    if classify(cause, ()) == "contention":
        return cause
    error = DatabaseDown("The service's database cannot be used.")
    error.__cause__ = cause
    return error


def _rolled_back(records: list[Record], result: Result, error: Exception) -> Result:
    """Only a record that fails first in its transaction is blamed: any other may have met what a
    neighbour left behind. Those before it run again without it."""
    again = Result(slow=result.slow)
    if not isinstance(error, _RollBack) and result.done:  # The commit failed, for whose sake?
        kind = classify(error, ())
        if len(result.done) > 1 and kind not in ("outage", "contention"):
            again.pieces = halves(result.done)
        else:
            again.failures = [Failure(result.done[0], result.routes[0], error, kind)]
    elif result.pieces:
        again.pieces = [piece for piece in (result.done, *result.pieces) if piece]
    elif result.failures:
        failed = result.failures[0].record
        if index := records.index(failed):
            again.pieces = records[:index], [failed]
        else:
            again.failures = result.failures if result.together else result.failures[:1]
            again.together = result.together
    return again
