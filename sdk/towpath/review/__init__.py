"""The design review: pure rules over a definition and what is known of its cluster."""

from towpath.review.items import Evidence, Item, Review, Status
from towpath.review.rules import review

__all__ = ["Evidence", "Item", "Review", "Status", "review"]
