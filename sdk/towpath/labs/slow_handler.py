"""The last record of a batch takes longer than the group waits for a member's next poll."""

import time

from towpath.context import Context
from towpath.labs import member
from towpath.labs.lab import Figures, Lab
from towpath.labs.trial import Design, Trial

RECORDS = 10
POLL_INTERVAL_MS = member.SESSION_MS  # The client allows no less.
SLOW_SECONDS = POLL_INTERVAL_MS / 1000 + 2


def handle(event: member.Event) -> None:
    if event.number == RECORDS - 1:
        member.note("stalled")
        time.sleep(SLOW_SECONDS)
    member.note("handled", event.number)


def naive() -> None:
    settings = {"enable.auto.commit": False, "max.poll.interval.ms": POLL_INTERVAL_MS}
    with member.by_hand(settings) as client:
        for events in member.batches(client, 500):
            for event in events:
                handle(event)
            member.commit(client)


safe = member.managed()


@safe.on()
def on_event(event: member.Event, ctx: Context) -> None:
    handle(event)


def experiment(trial: Trial) -> Figures:
    notes = trial.journal.notes
    trial.send(RECORDS)
    trial.start()
    trial.wait(
        "the slow record to be committed, or to come again",
        lambda: trial.is_caught_up() or len(notes("stalled")) > 1,
    )
    return {
        "records sent": trial.sent,
        "rebalances after joining": len(notes("assigned")) - 1,
        "evictions": len(notes("lost")),
        "handled twice": trial.journal.handled_twice(),
        "records committed": sum(trial.committed()),
    }


lab = Lab(
    name="slow-handler",
    title="A handler slower than the poll interval is evicted",
    naive=Design("on the poll thread", f"{__name__}:naive"),
    safe=Design("Towpath", f"{__name__}:safe", {"maxPollIntervalMs": POLL_INTERVAL_MS}),
    experiment=experiment,
    expects=lambda naive, safe: {
        "the loop is evicted": naive["evictions"] > 0,
        "it starts its batch again": naive["handled twice"] > 0,
        "Towpath keeps its partition": safe["rebalances after joining"] == safe["evictions"] == 0,
        "it commits every record": safe["records committed"] == safe["records sent"],
    },
    lesson="A member that does not poll in time loses its partitions and its commit, and meets "
    "the same slow record again: keep polling while the handlers run on other threads.",
)
