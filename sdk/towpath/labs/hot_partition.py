"""Three members read three partitions. The designs differ only in the key of the records."""

import time

from towpath.labs import member
from towpath.labs.lab import Figures, Lab
from towpath.labs.trial import Design, Trial

RECORDS, PARTITIONS, WATCH_SECONDS = 30_000, 3, 2


def loop() -> None:
    with member.by_hand({"enable.auto.commit": False}) as client:
        for events in member.batches(client, 20):
            for event in events:
                time.sleep(0.005)
                member.note("handled", event.number)
            member.commit(client)


def experiment(trial: Trial) -> Figures:
    journal = trial.journal
    members = [trial.start() for _ in range(PARTITIONS)]
    trial.wait("a partition for each member", lambda: all(map(journal.owned, members)))
    trial.send(RECORDS)
    trial.wait(
        "a commit in each partition that has records",
        lambda: all(
            done or not lag for lag, done in zip(trial.lag(), trial.committed(), strict=True)
        ),
    )
    since, before = time.monotonic(), journal.handled().total()
    trial.wait("the watch to end", lambda: time.monotonic() - since > WATCH_SECONDS)
    rate = (journal.handled().total() - before) / (time.monotonic() - since)
    return {
        "records sent": trial.sent,
        "lag by partition": trial.lag(),
        "idle members": sum(not journal.handled(number) for number in members),
        "records a second": round(rate),
    }


lab = Lab(
    name="hot-partition",
    title="A hot key leaves all but one member idle",
    naive=Design("one key", f"{__name__}:loop", key=lambda number: "the-big-tenant"),
    safe=Design("a key per account", f"{__name__}:loop", key=lambda n: f"account-{n % 1000}"),
    partitions=PARTITIONS,
    experiment=experiment,
    expects=lambda naive, safe: {
        "one key's lag is in one partition": sum(map(bool, naive["lag by partition"])) == 1,
        "its other members are idle": naive["idle members"] == PARTITIONS - 1,
        "many keys leave no member idle": safe["idle members"] == 0,
    },
    lesson="A key has one partition and a partition has one member, so more members cannot help "
    "a hot key: key by the smallest thing whose order matters.",
)
