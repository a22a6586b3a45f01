"""Every kind of alert, and how patient it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    title: str
    fires_after: int = 0
    """Seconds for which its condition must hold."""
    resolves_after: int = 60
    """Seconds for which its condition must be known not to hold."""
    is_urgent: bool = True
    insists: str = ""
    """If set, it is sent again and again, and this is why it cannot be silenced."""
    is_for_admins: bool = False


KINDS = {
    "lag-age": Kind("Behind", fires_after=30, resolves_after=120),
    "no-progress": Kind("No progress", fires_after=30, resolves_after=120),
    "no-members": Kind("No live members", fires_after=120),
    # Rebalances count for five minutes, so this lets a rollout of five more pass.
    "rebalance-storm": Kind("Rebalance storm", fires_after=600, resolves_after=120),
    "commit-failures": Kind("Commits fail", fires_after=120, resolves_after=120),
    "retry-storm": Kind("Retry storm", fires_after=120, resolves_after=120),
    "breaker-open": Kind("Breaker open", fires_after=60, resolves_after=120),
    "partition-held": Kind("Partition held", fires_after=30),
    "sequence-gap": Kind("Sequence gap", fires_after=60, is_urgent=False),
    "dead-letters": Kind("New dead letters", resolves_after=0, is_urgent=False),
    "replay-halted": Kind("Replay halted", resolves_after=0),
    "drift": Kind("Drift", resolves_after=0, is_urgent=False),
    "retention-risk": Kind(
        "Retention risk",
        fires_after=30,
        resolves_after=300,
        insists="Retention risk is never silenced: what Kafka deletes does not come back.",
    ),
    "pause-ending": Kind("Pause nears its deadline", resolves_after=0, is_urgent=False),
    "pause-overdue": Kind(
        "Pause overdue",
        resolves_after=0,
        insists="An overdue pause is never silenced. Resume it, or extend it with a reason.",
    ),
    "watcher-quiet": Kind("Watcher quiet", fires_after=30),
    "cluster-unreachable": Kind("Cluster unreachable", fires_after=120),
    "audit-log": Kind("Audit log in doubt", resolves_after=0, is_for_admins=True),
}
