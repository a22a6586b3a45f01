"""Replays, as the auditors' register shows them."""

from collections.abc import Collection, Iterable
from datetime import datetime

from controlplane.audit.entries import Facts
from controlplane.wording import count
from dlq.replay import outcomes
from dlq.replay.models import Replay, ReplayItem

_WORDS = {**dict(ReplayItem.Outcome.choices), "sent": "Sent, not yet heard of"}


def replays(ids: Collection[int]) -> dict[int, Facts]:
    found = Replay.objects.in_bulk(ids)
    return {pk: _facts(found[pk], tally) for pk, tally in outcomes.tallies(found.values()).items()}


def under_way(at: datetime) -> dict[str, Iterable[int]]:
    earlier = Replay.objects.filter(approval__requested_at__lt=at)
    unfinished = earlier.exclude(finished_at__lt=at).exclude(state=Replay.State.DECLINED)
    return {"replay": unfinished.values_list("pk", flat=True)}


def _facts(replay: Replay, tally: dict[str, int]) -> Facts:
    repaired = replay.facts.get("repaired")
    fates = (
        f"{n:,} {_WORDS.get(fate, fate.replace('-', ' ')).lower()}" for fate, n in tally.items()
    )
    return Facts(
        what=f"{count(replay.total, 'record')} to {replay.target}"
        + (f", {repaired:,} of them repaired" if repaired else ""),
        state=replay.state,
        outcome=f"{'; '.join(fates)}. {replay.why}".strip(),
        url=replay.get_absolute_url(),
        started_at=replay.started_at,
        ended_at=replay.finished_at,
    )
