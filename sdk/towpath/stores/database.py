"""What the runtime needs of a database. All its SQL is written once, against this.

The methods are coroutines. Those of a driver that blocks never suspend, and so run on a thread.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

import msgspec

Rows = Sequence[Sequence[Any]]


class Session(ABC):
    """One open transaction."""

    handle: Any
    """What a handler gets as `ctx.db`."""

    @abstractmethod
    async def query(self, sql: str, *parameters: Any) -> Rows: ...

    @property
    @abstractmethod
    def is_intact(self) -> bool:
        """False once an error has doomed the transaction: COMMIT would then silently roll back."""

    def hold_writes(self) -> None:  # noqa: B027
        """Lets the driver hold handlers' writes back and send many at once, until `catch_up`."""

    async def catch_up(self) -> bool:
        """Sends what is held. False if holding it may have changed what a handler did: then the
        transaction must roll back."""
        return True

    def on_commit(self, callback: Callable[[], None]) -> bool:
        """If the driver lets handlers leave work until after the commit, puts this before that
        work and says so."""
        return False


class Database(ABC):
    @abstractmethod
    def transaction(self) -> AbstractAsyncContextManager[Session]:
        """Commits when the block ends, and rolls back if it raises. Reopens a lost connection."""

    def for_async(self) -> "Database | None":
        """The same database for handlers on an event loop, if the driver can do that."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Lets go of the connections that are not in use."""


def as_json(rows: object) -> str:
    """Many rows travel as one JSON parameter, which every driver passes on untouched."""
    return msgspec.json.encode(rows).decode()
