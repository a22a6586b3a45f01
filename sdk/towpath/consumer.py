"""What a service declares in code: its handlers, its hooks, and what its exceptions mean."""

import inspect
import typing
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from towpath.errors import SetupError
from towpath.stores.database import Database

FailureKind = Literal["permanent", "retryable", "outage"]
Moment = Literal["start", "assign", "revoke", "stop"]
F = TypeVar("F", bound=Callable[..., Any])
E = TypeVar("E", bound=BaseException)


@dataclass(frozen=True, eq=False)
class Handler:
    function: Callable[..., Any]
    batch: bool = False
    concurrency: int | None = None

    @property
    def name(self) -> str:
        return getattr(self.function, "__qualname__", type(self.function).__name__)

    @property
    def is_async(self) -> bool:
        return is_async(self.function)

    def payload_type(self) -> Any:
        """The annotation of the first parameter, or of its items for a batch handler."""
        try:
            signature = inspect.signature(self.function, eval_str=True)
        except NameError as error:
            raise SetupError(
                f"The annotations of {self.name} cannot be read ({error}). "
                "Import its types at module level, outside `if TYPE_CHECKING`."
            ) from error
        annotation = next(iter(signature.parameters.values())).annotation
        if self.batch:
            return next(iter(typing.get_args(annotation)), Any)
        return Any if annotation is inspect.Parameter.empty else annotation


@dataclass(frozen=True)
class Classification:
    exception: type[BaseException] | tuple[type[BaseException], ...]
    kind: FailureKind
    when: Callable[[Any], bool] | None


class Consumer:
    """The code of the consumer that Towpath knows by `name`. All else is in its definition."""

    def __init__(self, name: str, *, database: Database | None = None) -> None:
        """`database` replaces the one at `TOWPATH_DATABASE_URL`: see `towpath.django`."""
        self.name, self.database = name, database
        self.handlers: dict[str | None, Handler] = {}
        """By event type. The one under None takes every other type."""
        self.tombstone_handler: Handler | None = None
        self.hooks: defaultdict[Moment, list[Callable[..., Any]]] = defaultdict(list)
        self.classifications: list[Classification] = []

    @overload
    def on(self, function: F, /) -> F: ...
    @overload
    def on(self, *event_types: str, concurrency: int | None = None) -> Callable[[F], F]: ...
    def on(self, *event_types: Any, concurrency: int | None = None) -> Any:
        """Registers `handler(event, ctx)` for these event types, or for all if none is named.

        The annotation of `event` is what the payload is decoded into. `concurrency` limits the
        calls of this handler that run at once in a process.
        """
        return self._register(event_types, batch=False, concurrency=concurrency)

    @overload
    def on_batch(self, function: F, /) -> F: ...
    @overload
    def on_batch(self, *event_types: str, concurrency: int | None = None) -> Callable[[F], F]: ...
    def on_batch(self, *event_types: Any, concurrency: int | None = None) -> Any:
        """Like `on`, for `handler(events: list[Event], ctx: BatchContext)`."""
        return self._register(event_types, batch=True, concurrency=concurrency)

    def on_tombstone(self, function: F) -> F:
        """Registers `handler(ctx)` for records with no value."""
        _check_parameters(function, "ctx")
        self.tombstone_handler = Handler(function)
        return function

    def on_start(self, hook: F) -> F:
        """`hook()` runs before the first record: on the handlers' event loop, if it is async."""
        return self._hook("start", hook)

    def on_assign(self, hook: F) -> F:
        """`hook(partitions)` runs before any record of these `(topic, partition)` pairs."""
        return self._hook("assign", hook, "partitions")

    def on_revoke(self, hook: F) -> F:
        """`hook(partitions, lost)` runs after their handlers and before their last commit.

        If they were `lost`, another instance may have them already, and nothing is committed.
        """
        return self._hook("revoke", hook, "partitions", "lost")

    def on_stop(self, hook: F) -> F:
        """`hook()` runs after the instance has left its group."""
        return self._hook("stop", hook)

    def classify(
        self,
        exception: type[E] | tuple[type[E], ...],
        kind: FailureKind,
        *,
        when: Callable[[E], bool] | None = None,
    ) -> None:
        """Says what an exception means, also as the cause of another. The first match counts."""
        if kind not in typing.get_args(FailureKind):
            raise SetupError(f"A failure is 'permanent', 'retryable' or 'outage', not {kind!r}.")
        self.classifications.append(Classification(exception, kind, when))

    @property
    def all_handlers(self) -> list[Handler]:
        handlers = dict.fromkeys([*self.handlers.values(), self.tombstone_handler])
        return [handler for handler in handlers if handler]

    @property
    def is_async(self) -> bool:
        return any(handler.is_async for handler in self.all_handlers)

    def _register(self, event_types: Sequence[Any], *, batch: bool, concurrency: int | None) -> Any:
        if event_types and callable(event_types[0]):
            return self._register((), batch=batch, concurrency=concurrency)(event_types[0])
        if concurrency is not None and concurrency < 1:
            raise SetupError("A handler's concurrency is 1 or more.")

        def register(function: F) -> F:
            _check_parameters(function, "events" if batch else "event", "ctx")
            handler = Handler(function, batch, concurrency)
            for event_type in event_types or [None]:
                if rival := self.handlers.get(event_type):
                    raise SetupError(
                        f"{rival.name} and {handler.name} both handle "
                        f"{event_type or 'every event type'}. Keep one."
                    )
                self.handlers[event_type] = handler
            return function

        return register

    def _hook(self, moment: Moment, hook: F, *parameters: str) -> F:
        _check_parameters(hook, *parameters)
        self.hooks[moment].append(hook)
        return hook


def is_async(function: Callable[..., Any]) -> bool:
    """Whether a call gives a coroutine, which holds for a plain decorator around one, too."""
    candidates = (function, inspect.unwrap(function), type(function).__call__)
    return any(map(inspect.iscoroutinefunction, candidates))


def _check_parameters(function: Callable[..., Any], *names: str) -> None:
    name = Handler(function).name
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise SetupError(f"{name} is a generator, so calling it would do nothing. Remove `yield`.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*names)
    except TypeError:
        raise SetupError(f"{name} must take exactly ({', '.join(names)}).") from None
