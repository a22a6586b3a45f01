"""Posts reports to the control plane. Nothing waits for it: consuming goes on if it is down."""

import http.client
import threading
import urllib.error
import urllib.request
from collections.abc import Callable

import msgspec

from towpath.runtime.signals import Signals, log
from towpath.wire.report import PATH, Report

_INTERVAL = 5
_SHORTEST_GAP = 0.1
_ADVICE = {
    401: "TOWPATH_TOKEN is wrong, expired or revoked",
    403: "TOWPATH_TOKEN is not this consumer's token",
    404: "TOWPATH_URL is not a Towpath server",
}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would drop the report, and hand the token to wherever it points."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Reporter:
    def __init__(self, url: str, token: str, signals: Signals, make: Callable[[], Report]) -> None:
        self._url = url + PATH
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._signals, self._make = signals, make
        self._opener = urllib.request.build_opener(_NoRedirects)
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
        request = urllib.request.Request(self._url, msgspec.json.encode(report), self._headers)
        try:
            self._opener.open(request, timeout=5).close()
        except urllib.error.HTTPError as error:
            error.close()
            self._note(_ADVICE.get(error.code, f"it answers {error.code}"))
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            self._note(str(getattr(error, "reason", error)))
        else:
            self._signals.reported(report)
            self._note(None)
        return self._trouble is None

    def _note(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            message = "Reports do not reach %s: %s. Consuming goes on."
            log.warning(message, self._url, trouble, extra={"event": "report-failed"})
        elif self._trouble and not trouble:
            log.info("Reports reach Towpath again.", extra={"event": "report-restored"})
        self._trouble = trouble
