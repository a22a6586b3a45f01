"""What a pipeline may use besides handlers: the service's database, and a way to publish."""

from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from towpath.consumer import Consumer
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.runtime.outbox import Outgoing
from towpath.runtime.publisher import Refusal
from towpath.runtime.workers import run_to_end
from towpath.stores import schema
from towpath.stores.database import Database

T = TypeVar("T")


@dataclass
class Facilities:
    consumer: Consumer
    database_url: str | None
    publish: Callable[[Sequence[Outgoing]], Future[Refusal | None]]
    refused: dict[tuple[str, int, int], Exception] = field(default_factory=dict)
    """Records whose output spoilt a Kafka transaction. They fail when they come again."""
    _opened: list[Database] = field(default_factory=list)

    def database_for(self, definition: Definition) -> Database | None:
        """The one that handlers run in, if they run in any. It is checked first."""
        is_named = self.consumer.database or self.database_url
        if definition.needs_tables:
            set_up(schema.check(self.plain_database))
        elif not (definition.effect == "database" and is_named):
            return None
        return self._handlers_database

    @cached_property
    def plain_database(self) -> Database:
        self._opened.append(self.consumer.database or database_at(self.database_url))
        return self._opened[-1]

    @cached_property
    def _handlers_database(self) -> Database:
        if not self.consumer.is_async:
            return self.plain_database
        if not all(handler.is_async for handler in self.consumer.all_handlers):
            raise SetupError("Handlers share transactions, so make them all plain or all async.")
        if not (database := self.plain_database.for_async()):
            raise SetupError("Django has no async transactions. Make the handlers plain.")
        self._opened.append(database)
        return database

    def close(self) -> None:
        for database in self._opened:
            database.close()


def database_at(url: str | None) -> Database:
    if not url:
        raise SetupError(
            "Set TOWPATH_DATABASE_URL to the service's own PostgreSQL, where the inbox and the "
            "keys' positions are kept."
        )
    try:
        from towpath.stores.postgres import Postgres
    except ModuleNotFoundError as error:
        raise SetupError(
            "This needs psycopg. Install towpath with its `postgres` extra."
        ) from error
    return Postgres(url)


def set_up(step: Coroutine[Any, Any, T]) -> T:
    """Runs a step on the database before any record, when its own message is safe to show."""
    try:
        return run_to_end(step)
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(f"The service's database cannot be used: {error}") from error
