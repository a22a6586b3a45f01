"""The design review: pure rules over a definition and what is known of it. Drift is the same
review, run again on newer evidence."""

from towpath.review.crashes import CrashPoint, crash_table
from towpath.review.evidence import Evidence, GroupFacts, Telemetry, TopicFacts, Waiver
from towpath.review.items import Item, Review, Status
from towpath.review.markdown import as_markdown
from towpath.review.rules import RULES, review

__all__ = [
    "RULES",
    "CrashPoint",
    "Evidence",
    "GroupFacts",
    "Item",
    "Review",
    "Status",
    "Telemetry",
    "TopicFacts",
    "Waiver",
    "as_markdown",
    "crash_table",
    "review",
]
