"""A Kafka client's own settings, Java's or librdkafka's. Only those listed here are ever read."""

import re
import unicodedata
from collections.abc import Callable, Mapping

from towpath.client_defaults import is_true
from towpath.files.draft import Draft
from towpath.files.settings import Setting, squash

Settings = Mapping[str, Setting]
"""By squashed key."""

_RESETS = {
    **dict.fromkeys(("smallest", "beginning"), "earliest"),
    **dict.fromkeys(("largest", "end"), "latest"),
    "error": "none",
}


def _reset(value: str) -> str:
    value = value.lower()
    # It reads back as far as it is told to, and so repeats old records as `earliest` does.
    return "earliest" if value.startswith("by_duration:") else _RESETS.get(value, value)


def _rebalancing(assignors: str) -> str:
    """A group is cooperative only if no eager assignor is on offer."""
    is_cooperative = all("cooperative" in name for name in assignors.lower().split(","))
    return "cooperative" if is_cooperative else "eager"


KEYS: dict[str, tuple[str, Callable[[str], object]]] = {
    "group.id": ("groupId", str),
    "enable.auto.commit": ("autoCommit", str),
    "auto.offset.reset": ("autoOffsetReset", _reset),
    "isolation.level": ("isolationLevel", lambda value: value.lower().replace("-", "_")),
    "max.poll.records": ("maxPollRecords", str),
    "max.poll.interval.ms": ("maxPollIntervalMs", str),
    "session.timeout.ms": ("sessionTimeoutMs", str),
    "heartbeat.interval.ms": ("heartbeatIntervalMs", str),
    "fetch.min.bytes": ("fetchMinBytes", lambda value: "1" if value == "0" else value),
    "fetch.max.wait.ms": ("fetchMaxWaitMs", lambda value: "1" if value == "0" else value),
    "fetch.wait.max.ms": ("fetchMaxWaitMs", lambda value: "1" if value == "0" else value),
    "partition.assignment.strategy": ("rebalancing", _rebalancing),
    "group.instance.id": ("staticMembership", bool),
    "group.protocol": ("rebalancing", lambda value: "kip-848" * (value.lower() == "consumer")),
}

_ONLY_LIBRDKAFKA = (
    *("fetch.wait.max.ms", "enable.auto.offset.store", "enable.partition.eof"),
    *("metadata.broker.list", "queued.min.messages", "queued.max.messages.kbytes"),
    *("sasl.mechanisms", "sasl.username", "ssl.ca.location", "statistics.interval.ms"),
)


def is_client_properties(settings: Settings) -> bool:
    keys = (*KEYS, *_ONLY_LIBRDKAFKA, "bootstrap.servers")
    return any(squash(key) in settings for key in keys)


def draft_of(settings: Settings, client: str | None) -> tuple[Draft, list[str]]:
    notes = []
    if not client:
        telling = next((key for key in _ONLY_LIBRDKAFKA if squash(key) in settings), None)
        client = "librdkafka" if telling else "java"
        why = (
            f"since it has {telling}" if telling else "since it has no key that only librdkafka has"
        )
        notes.append(f"It is read as a {client} client's, {why}.")
    draft = read_settings(settings, client)
    store = settings.get(squash("enable.auto.offset.store"))
    stores_itself = client == "librdkafka" and store and str(store.value).lower() == "false"
    if store and stores_itself and is_true(draft.values.get("autoCommit", True)):
        draft.set("autoCommit", False, store.line)
        notes.append("Its timer commits only offsets that its code stores, which counts as manual.")
    for key in KEYS:
        if (setting := settings.get(squash(key))) and (
            spelt := ".".join(map(str, setting.path))
        ) != key:
            notes.append(
                f"Line {setting.line}: {spelt} is read as {key}; the client needs that spelling."
            )
    return draft, notes


def read_settings(settings: Settings, client: str) -> Draft:
    draft = Draft({"mode": "observed", "client": client})
    for key, (path, convert) in KEYS.items():
        setting = settings.get(squash(key))
        if setting and isinstance(setting.value, str) and (value := convert(setting.value.strip())):
            draft.set(path, value, setting.line)
    draft.guesses["name"] = name_from(draft.values.get("groupId"))
    return draft


def name_from(text: str | None) -> str:
    """The nearest thing to it that can be a consumer's name."""
    fixed = re.sub(r"[$#]\{.*", "", text or "")
    fixed = unicodedata.normalize("NFKD", fixed).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-zA-Z0-9._-]+", "-", fixed)[:100].strip("._-") or "consumer"
