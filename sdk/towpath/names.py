"""The names that Towpath and Kafka accept."""

import re

CONTROL_TOPIC = "towpath.control"
MAX_RETRY_TIERS = 10


def check_name(name: str) -> str:
    """A consumer's, team's or cluster's name, which also stands in URLs and topic names."""
    if not re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9._-]{0,99}", name):
        raise ValueError(
            "use up to 100 letters, digits, dots, dashes or underscores, "
            "starting with a letter or a digit"
        )
    return name


def check_topic(topic: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", topic) or topic in {".", ".."}:
        raise ValueError(
            "a topic's name has up to 249 letters, digits, dots, dashes or underscores"
        )
    if topic == CONTROL_TOPIC:
        raise ValueError(f"{CONTROL_TOPIC} is Towpath's own topic: name another")
    return topic
