"""A second member joins the group while records flow, and takes over partitions."""

from towpath.context import Context
from towpath.labs import member
from towpath.labs.lab import Figures, Lab
from towpath.labs.trial import Design, Trial

PARTITIONS, COMMIT_EVERY = 4, 10_000


def naive() -> None:
    """Commits now and then, but not when a partition is taken away."""
    with member.by_hand({"enable.auto.commit": False}) as client:
        uncommitted = 0
        for events in member.batches(client, 100):
            for event in events:
                member.note("handled", event.number)
            uncommitted += len(events)
            if uncommitted >= COMMIT_EVERY:
                member.commit(client)
                uncommitted = 0


safe = member.managed()


@safe.on()
def on_event(event: member.Event, ctx: Context) -> None:
    member.note("handled", event.number)


def experiment(trial: Trial) -> Figures:
    journal = trial.journal

    def flow() -> None:
        trial.send(PARTITIONS)

    trial.send(100)
    first = trial.start()
    trial.wait("the first member to catch up", lambda: not trial.never_handled())
    before = journal.owned(first)
    second = trial.start()
    trial.wait("the second member to get partitions", lambda: journal.owned(second), flow)
    flow()  # Each partition's owner reaches these only after all that it repeats.
    trial.wait("both to catch up", lambda: not trial.never_handled())
    return {
        "records sent": trial.sent,
        "assigned to the first": before,
        "revoked from the first": [n for note in journal.notes("revoked") for n in note.numbers],
        "assigned to the second": journal.owned(second),
        "handled twice": journal.handled_twice(),
    }


lab = Lab(
    name="rebalance-listener",
    title="A rebalance repeats what was not committed on revoke",
    naive=Design("no commit on revoke", f"{__name__}:naive"),
    safe=Design("Towpath", f"{__name__}:safe", {}),
    partitions=PARTITIONS,
    experiment=experiment,
    expects=lambda naive, safe: {
        "partitions move": all(side["revoked from the first"] for side in (naive, safe)),
        "the loop's successor repeats records": naive["handled twice"] > 0,
        "Towpath's repeats none": safe["handled twice"] == 0,
    },
    lesson="A partition's next owner starts at the last commit, so finish its records and commit "
    "them in the revoke callback, before it moves.",
)
