"""Posts reports to the control plane. Nothing waits for it: consuming goes on if it is down."""

import threading
from collections.abc import Callable

import msgspec

from towpath.runtime.signals import Signals, log
from towpath.server import Refused, Server
from towpath.wire.report import PATH, Report

_INTERVAL = 5
_SHORTEST_GAP = 0.1


class Reporter:
    def __init__(self, server: Server, signals: Signals, make: Callable[[], Report]) -> None:
        self._server, self._signals, self._make = server, signals, make
        self._trouble: str | None = None

    def run(self, stopped: threading.Event) -> None:
        """Ends with one last report. Whoever sets `stopped` also sets the signals' `news`."""
        while not stopped.is_set():
            self._signals.news.clear()
            stopped.wait(_SHORTEST_GAP if self._send() else 1)
            if not stopped.is_set():
                self._signals.news.wait(_INTERVAL - _SHORTEST_GAP)
        while self._send() and any(self._signals.unreported()):
            pass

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
