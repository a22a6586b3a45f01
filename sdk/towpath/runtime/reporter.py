"""Posts reports to the control plane. Nothing waits for it: consuming goes on if it is down."""

import threading
from collections.abc import Callable

import msgspec

from towpath.runtime.signals import Signals, log
from towpath.server import Refused, Server
from towpath.wire.report import PATH, Report

_INTERVAL = 5
_SHORTEST_GAP = 0.1
_LONGEST_FAREWELL = 30
_TO_EXIT = 2


class Reporter:
    def __init__(self, server: Server, signals: Signals, make: Callable[[], Report]) -> None:
        self._server, self._signals, self._make = server, signals, make
        self._trouble: str | None = None
        self._ended = threading.Event()

    def run(self, stopped: threading.Event) -> None:
        """Ends with one last report. Whoever sets `stopped` also sets the signals' `news`."""
        while not stopped.is_set():
            self._signals.news.clear()
            stopped.wait(_SHORTEST_GAP if self._send() else 1)
            if not stopped.is_set():
                self._signals.news.wait(_INTERVAL - _SHORTEST_GAP)
        while not self._ended.is_set():
            is_sent = self._send()
            events, outcomes = self._signals.unreported()
            if not (outcomes or (is_sent and events)):
                break
            if not is_sent:
                self._ended.wait(0.5)
        self._ended.set()

    def await_outcomes(self, grace_left: float) -> None:
        """No other instance can tell what became of the replayed records that this one has
        committed, so they are worth the rest of the grace."""
        if self._signals.unreported()[1]:
            self._ended.wait(max(0, min(grace_left - _TO_EXIT, _LONGEST_FAREWELL)))
            if self._signals.unreported()[1]:
                message = "Outcomes of replayed records never reached Towpath: they stay unknown."
                log.warning(message, extra={"event": "outcomes-lost"})
                self._ended.set()

    def _send(self) -> bool:
        report = self._make()
        try:
            self._server.post(PATH, msgspec.json.encode(report), timeout=5)
        except Refused as error:
            self._note(str(error))
        else:
            self._signals.reported(report)
            self._note(None)
        return self._trouble is None

    def _note(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            message = "Reports do not reach Towpath, and consuming goes on. %s"
            log.warning(message, trouble, extra={"event": "report-failed"})
        elif self._trouble and not trouble:
            log.info("Reports reach Towpath again.", extra={"event": "report-restored"})
        self._trouble = trouble
