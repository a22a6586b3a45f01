import pytest

from towpath.files import read_text

RETRYING = """\
spring.application.name=settlement
spring.kafka.retry.topic.enabled=true
spring.kafka.retry.topic.attempts=4
"""


@pytest.mark.parametrize(
    ("backoff", "waits"),
    [
        ("", 3),
        ("delay=10m", 1800),
        ("backoff.delay=1m backoff.multiplier=2 backoff.max-delay=3m", 60 + 120 + 180),
        ("delay=2s multiplier=0.0 max-delay=0", 6),
    ],
)
def test_the_retry_horizon_follows_from_spring_s_retry_topics(backoff, waits):
    lines = "".join(f"spring.kafka.retry.topic.{each}\n" for each in backoff.split())
    [definition] = read_text(RETRYING + lines).definitions
    assert definition.retry_horizon_seconds == waits + 300
