"""What other Kafka clients do when a setting is left out."""

from typing import Any

import pydantic

_JAVA = {
    "autoCommit": True,
    "autoOffsetReset": "latest",
    "isolationLevel": "read_uncommitted",
    "maxPollRecords": 500,
    "maxPollIntervalMs": 300_000,
    "sessionTimeoutMs": 45_000,
    "heartbeatIntervalMs": 3000,
    "fetchMinBytes": 1,
    "fetchMaxWaitMs": 500,
    "rebalancing": "eager",
}

DEFAULTS: dict[str, dict[str, Any]] = {
    "java": _JAVA,
    # Its listener container turns auto commit off, and tries a failed record ten times.
    "spring": _JAVA
    | {"autoCommit": False, "ackMode": "batch", "concurrency": 1, "errorHandling.maxAttempts": 10},
    # It hands over one record at a time.
    "librdkafka": _JAVA | {"isolationLevel": "read_committed", "maxPollRecords": 1},
}


def with_defaults(data: dict[str, Any]) -> dict[str, Any]:
    """Fills in what an observed definition leaves out, and lists it as assumed: code may well
    override a default."""
    data, assumed = dict(data), []
    for path, value in DEFAULTS.get(str(data.get("client")), {}).items():
        section, _, key = path.rpartition(".")
        holder = data.get(section, {}) if section else data
        if not isinstance(holder, dict) or holder.get(key) is not None:
            continue
        if key == "ackMode" and is_true(data["autoCommit"]):
            continue
        data |= {section: {**holder, key: value}} if section else {key: value}
        assumed.append(path)
    if assumed and isinstance(stated := data.get("assumed", ()), list | tuple):
        data["assumed"] = [*stated, *(path for path in assumed if path not in stated)]
    return data


def is_true(value: Any) -> bool:
    try:
        return _read_boolean(value)
    except pydantic.ValidationError:
        return False  # The field's own validation says what is wrong with it.


_read_boolean = pydantic.TypeAdapter(bool).validate_python
