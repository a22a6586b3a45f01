"""Names a missing ACL. Kafka's own refusal gives neither the operation nor the resource."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from confluent_kafka import KafkaError, KafkaException

Kind = Literal["topic", "group", "transactional id"]

_REFUSALS: dict[int, Kind] = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transactional id",
}


class Acl(NamedTuple):
    operation: str
    kind: Kind
    name: str
    """Ends in `*` if it is a prefix."""

    def __str__(self) -> str:
        return f"{self.operation} on the {self.kind} {self.name}"


def lacking(error: KafkaError, *acls: Acl) -> str | None:
    """Says which of the ACLs the error is about, if any."""
    suspects = [str(acl) for acl in acls if acl.kind == _REFUSALS.get(error.code())]
    return f"The ACL {' or '.join(suspects)} is missing." if suspects else None


@contextmanager
def needing(*acls: Acl) -> Iterator[None]:
    """Rewords a refusal, and keeps its code."""
    try:
        yield
    except KafkaException as failure:
        if message := lacking(failure.args[0], *acls):
            raise KafkaException(KafkaError(failure.args[0].code(), message)) from failure
        raise
