"""The definitions that the runtime refuses, whatever the code. The review says so beforehand."""

from collections.abc import Iterator

from towpath.definition import Definition


def obstacles(definition: Definition) -> Iterator[str]:
    """Each with its fix."""
    if not definition.is_managed:
        yield f"{definition.name} is observed. To run it here, set `mode: managed`."
    yield from commit_obstacles(definition)
    yield from other_obstacles(definition)


def commit_obstacles(definition: Definition) -> Iterator[str]:
    """The review has a rule of its own for each of these."""
    if definition.auto_commit and not definition.loss_tolerable:
        yield "Auto commit loses records in a crash. Turn `autoCommit` off, or set `lossTolerable`."
    if definition.ack_mode == "transactional" and (
        definition.needs_tables or definition.auto_commit
    ):
        yield (
            "The transactional strategy relies on redelivery, so it goes with no inbox, sequence "
            "field or auto commit. Use `ackMode: manual`, or remove those."
        )


def other_obstacles(definition: Definition) -> Iterator[str]:
    payload, sequence = definition.payload, definition.ordering.sequence_field
    is_classic = definition.rebalancing != "kip-848"
    if is_classic and definition.poll_interval_ms < definition.session_timeout_ms:
        yield "`maxPollIntervalMs` must be at least `sessionTimeoutMs`."
    if definition.idempotency.strategy == "version" and not sequence:
        yield "The `version` strategy needs `ordering.sequenceField`."
    if payload.min_version and not payload.event_version:
        yield "`payload.minVersion` needs `payload.eventVersion`, to say where it is."
    for place in (payload.event_id, payload.event_type, payload.event_version, sequence):
        if payload.format == "bytes" and place and not place.startswith("header:"):
            yield (
                f"Bytes have no field {place}. Name a header, as `header:NAME`, "
                "or choose another `payload.format`."
            )
