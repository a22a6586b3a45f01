"""Turns what happened to records into metrics, log lines and replay outcomes."""

import logging
import traceback

from towpath.runtime.classify import class_name
from towpath.runtime.copies import Parcel
from towpath.runtime.result import Failure, Result
from towpath.runtime.routing import Route
from towpath.runtime.scheduler import Job
from towpath.runtime.signals import Signals, log
from towpath.runtime.verdicts import DeadLetter, Retry, Verdict, Wait
from towpath.wire.report import BUCKETS


class Accounting:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals

    def ran(self, job: Job, result: Result, tally: dict[Route, int], seconds: float) -> None:
        """Counts by the job, not by the record: only slow calls were timed one by one."""
        signals, source = self._signals, job.partition.source
        timings: dict[Route, list[tuple[float, int]]] = {}
        quick = tally.copy()
        for route, each, times in result.slow:
            quick[route] = quick.get(route, 0) - times
            seconds -= each * times
            timings.setdefault(route, []).append((each, times))
        for route, records in quick.items():
            if records > 0:
                mean = min(max(seconds, 0) / len(result.done), BUCKETS[0])
                timings.setdefault(route, []).append((mean, records))
        for route, taken in timings.items():
            if route.handler:
                signals.observe(("handler_seconds", source.topic, route.label), taken)
        for route, records in tally.items():
            labels = (source.topic, route.label)
            if job.is_new:
                signals.count("records_received", *labels, by=records)
            signals.count("records_processed", *labels, route.outcome, by=records)
            signals.count("acks", source.topic, "handled", by=records)
            if route.outcome in ("duplicate", "stale"):
                if route.outcome == "duplicate":
                    signals.count("duplicates", *labels, by=records)
                message = "Skipped %d %s records of %s."
                log.info(message, records, route.outcome, source, extra={"event": route.outcome})
        if result.gaps:
            self._gaps(result)
        if source.role != "source" or job.partition.unparked:
            for record, route in zip(result.done, result.routes, strict=True):
                signals.outcome(record.stamp, route.outcome)
        for stamp, outcome in result.overtaken:
            signals.outcome(stamp, outcome)

    def _gaps(self, result: Result) -> None:
        record, expected = result.gaps[0]
        self._signals.count("sequence_gaps", record.source.topic, by=len(result.gaps))
        message = "%r is number %s of its key, which expected %d."
        log.warning(message, record, record.facts.sequence, expected, extra={"event": "gap"})

    def failed(self, job: Job, failure: Failure, verdict: Verdict) -> None:
        signals, (record, route, error, kind) = self._signals, failure
        topic = record.source.topic
        if job.is_new:
            signals.count("records_received", topic, route.label)
        if kind == "outage":
            signals.count("downstream_errors", topic)
        if isinstance(verdict, Wait | Retry):
            signals.count("retries", topic, verdict.reason)
            if log.isEnabledFor(logging.INFO):
                message = "%r failed with %s; it runs again in %.1f s."
                log.info(
                    message, record, describe(error), verdict.seconds, extra={"event": "retry"}
                )
        elif isinstance(verdict, DeadLetter):
            signals.count("records_processed", topic, route.label, "failed")
            if verdict.reason in ("undecodable", "invalid"):
                signals.count("deserialization_failures", topic)
                log.warning("%r is %s.", record, verdict.reason, extra={"event": "undecodable"})

    def forwarded(self, parcel: Parcel) -> None:
        record = parcel.record
        self._signals.count("acks", record.source.topic, "forwarded")
        if parcel.is_dead_letter:
            self._signals.count("dead_letters", record.source.topic, parcel.reason)
            self._signals.outcome(record.stamp, "failed")
            message, cause = "%r went to %s after %s.", describe(parcel.error)
            log.warning(message, record, parcel.topic, cause, extra={"event": "dead-letter"})


def describe(error: BaseException) -> str:
    """An exception's type and place. Its message may quote a payload, so it is never logged."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        return f"{class_name(error)} at {frame.f_globals.get('__name__')}:{line}"
    return class_name(error)
