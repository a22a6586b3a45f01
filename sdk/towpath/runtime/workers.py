"""Where handlers and hooks run: on threads, or on one event loop beside them."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

import uvloop

from towpath.consumer import is_async

T = TypeVar("T")
Work = Coroutine[Any, Any, None]


class Workers:
    """The scheduler bounds what runs at once, so nothing here queues. Threads start as needed."""

    def __init__(self, *, use_asyncio: bool, on_crash: Callable[[BaseException], None]) -> None:
        self._use_asyncio = use_asyncio
        self._on_crash = on_crash
        self._threads = ThreadPoolExecutor(1_000_000, thread_name_prefix="towpath-worker")
        self._loop = uvloop.new_event_loop()
        self._loop.set_default_executor(self._threads)
        self._loop_thread = threading.Thread(
            target=self._loop.run_forever, name="towpath-asyncio", daemon=True
        )
        self._loop_thread.start()
        self._futures: set[Future[Any]] = set()  # The loop holds its tasks only weakly.

    def submit(self, work: Work) -> None:
        """The engine's work. It raises only for a fault of ours, which ends the process."""
        if self._use_asyncio:
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        else:
            future = self._threads.submit(run_to_end, work)
        self._futures.add(future)
        future.add_done_callback(self._done)

    def spawn(self, name: str, duty: Callable[[], None]) -> threading.Thread:
        """Starts one of the runtime's own long-lived threads."""

        def guarded() -> None:
            try:
                duty()
            except BaseException as error:
                self._on_crash(error)

        thread = threading.Thread(target=guarded, name=f"towpath-{name}", daemon=True)
        thread.start()
        return thread

    def start(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Runs a hook, or anything else that the poll loop must not run itself."""
        if is_async(function):
            return asyncio.run_coroutine_threadsafe(function(*arguments), self._loop)
        return self._threads.submit(function, *arguments)

    @property
    def are_idle(self) -> bool:
        return not self._futures

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._loop_thread.join(timeout=0.5)
        if not self._loop.is_running():
            self._loop.close()

    def _done(self, future: Future[Any]) -> None:
        self._futures.discard(future)
        if error := asyncio.CancelledError() if future.cancelled() else future.exception():
            self._on_crash(error)


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        work.send(None)
    except StopIteration as end:
        return cast("T", end.value)
    raise RuntimeError("nothing that runs on a thread may suspend")
