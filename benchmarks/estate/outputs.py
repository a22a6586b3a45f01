"""Work that goes through many records. Each function returns its process's peak megabytes."""

import re
from pathlib import Path

from django.http import QueryDict, StreamingHttpResponse

from benchmarks.row import expect
from controlplane.accounts.models import User
from controlplane.audit import chain, checking, exporting, registers
from dlq.actions import export
from dlq.actions.scope import Choice
from dlq.models import DeadLetter


def export_dead_letters(consumer: str) -> float:
    admin, held = _admin(), DeadLetter.objects.filter(consumer__name=consumer).count()
    choice = Choice.of(admin, QueryDict(f"consumer={consumer}"))
    answer = export.download(actor=admin, choice=choice, format="jsonl", reason="To measure it")
    expect("dead letters exported", _lines(answer), held)
    return _peak_megabytes()


def export_history(_: str) -> float:
    answer = exporting.of_register(
        actor=_admin(), register=registers.EVENTS, query={}, format="jsonl"
    )
    expect("events exported", _lines(answer), chain.head().position)
    return _peak_megabytes()


def check_history(_: str) -> float:
    total, check = chain.head().position, checking.verify([])
    expect("breaks, and events checked", (check.finding, check.position), ("", total))
    return _peak_megabytes()


def _admin() -> User:
    return User.objects.get(username="admin")


def _lines(answer: StreamingHttpResponse) -> int:
    return sum(chunk.count(b"\n") for chunk in answer)


def _peak_megabytes() -> float:
    """Not `getrusage`, whose peak a child inherits from its parent."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
