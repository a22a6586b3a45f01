"""A lab is one experiment, run on two designs at once, and what it expects of each."""

import secrets
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from confluent_kafka import KafkaException

from towpath.labs.cluster import Cluster, LabError
from towpath.labs.trial import Design, Interrupted, Trial

PREFIX = "towpath-lab-"

Figures = Mapping[str, Any]


class Findings(NamedTuple):
    naive: Figures
    safe: Figures
    unmet: list[str]
    """What was expected, and did not show."""


@dataclass(frozen=True)
class Lab:
    name: str
    title: str
    naive: Design
    safe: Design
    experiment: Callable[[Trial], Figures]
    expects: Callable[[Figures, Figures], Mapping[str, bool]]
    lesson: str
    partitions: int = 1

    def run(self, cluster: Cluster, interrupted: threading.Event) -> Findings:
        """Returns or raises only after both trials have cleaned up."""
        name = f"{PREFIX}{self.name}-{secrets.token_hex(4)}"

        def observe(side: str, design: Design) -> Figures:
            try:
                with closing(Trial(f"{name}-{side}", design, cluster, interrupted)) as trial:
                    trial.create_topic(self.partitions)
                    return self.experiment(trial)
            except Exception:
                interrupted.set()
                raise

        with ThreadPoolExecutor() as pool:
            trials = (
                pool.submit(observe, "naive", self.naive),
                pool.submit(observe, "safe", self.safe),
            )
        errors = [error for trial in trials if (error := trial.exception())]
        if failures := [_explain(e) for e in errors if isinstance(e, LabError | KafkaException)]:
            raise LabError("\n".join(dict.fromkeys(failures)))
        for error in errors:
            if not isinstance(error, Interrupted):
                raise error
        naive, safe = (trial.result() for trial in trials)
        unmet = [claim for claim, held in self.expects(naive, safe).items() if not held]
        return Findings(naive, safe, unmet)


def _explain(error: BaseException) -> str:
    """A failure to clean up is told after the failure that came before it."""
    text = f"Kafka: {error.args[0].str()}" if isinstance(error, KafkaException) else str(error)
    before = error.__context__
    return f"{_explain(before)}\n{text}" if isinstance(before, LabError | KafkaException) else text
