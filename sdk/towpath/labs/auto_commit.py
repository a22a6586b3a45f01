"""A process takes 100 records, and is killed before it has handled them all."""

from towpath.context import Context
from towpath.labs import member
from towpath.labs.lab import Figures, Lab
from towpath.labs.trial import Design, Trial

RECORDS, KILLED_AT = 100, 40


def handle(event: member.Event) -> None:
    if event.number == KILLED_AT:
        member.stall_until_killed()
    member.note("handled", event.number)


def naive() -> None:
    with member.by_hand({"enable.auto.commit": True, "auto.commit.interval.ms": 500}) as client:
        for events in member.batches(client, RECORDS):
            for event in events:
                handle(event)


safe = member.managed()


@safe.on()
def on_event(event: member.Event, ctx: Context) -> None:
    handle(event)


def experiment(trial: Trial) -> Figures:
    trial.send(RECORDS)
    first = trial.start()
    trial.wait("the handler to stall", lambda: trial.journal.notes("stalled"))
    trial.wait("a commit", lambda: sum(trial.committed()) >= KILLED_AT)
    trial.kill(first)
    handled, committed = len(trial.journal.handled()), sum(trial.committed())
    second = trial.start()
    trial.wait("the restart", lambda: trial.journal.owned(second) and trial.is_caught_up())
    return {
        "records sent": trial.sent,
        "handled at SIGKILL": handled,
        "committed at SIGKILL": committed,
        "lag after the restart": sum(trial.lag()),
        "records lost": trial.never_handled(),
    }


lab = Lab(
    name="auto-commit",
    title="Auto commit loses records",
    naive=Design("auto commit", f"{__name__}:naive"),
    safe=Design("Towpath", f"{__name__}:safe", {"ackMode": "record"}),
    experiment=experiment,
    expects=lambda naive, safe: {
        "auto commit loses records": naive["records lost"] > 0,
        "Towpath loses none": safe["records lost"] == 0,
    },
    lesson="Auto commit records what was fetched, not what was handled, so a crash loses the "
    "difference and the lag shows nothing: commit only after the effect.",
)
