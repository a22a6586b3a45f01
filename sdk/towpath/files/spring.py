"""A Spring Boot application's settings, as Boot would bind them."""

import re
from collections.abc import Callable, Collection
from datetime import timedelta

import pydantic

from towpath.files import client_properties
from towpath.files.draft import Draft
from towpath.files.settings import DefinitionError, Document, Setting, squash

_PLACEHOLDER = re.compile(r"\$\{([^${}:]*)(?::([^{}]*))?\}")
_LONGEST_VALUE = 2000
_UNIT_MS = {
    "ns": 1e-6,
    "us": 1e-3,
    "ms": 1,
    "s": 1000,
    "m": 60_000,
    "h": 3_600_000,
    "d": 86_400_000,
}
_ACK_MODES = {
    **dict.fromkeys(("time", "count", "counttime"), "batch"),
    "manualimmediate": "manual",
}
_ACTIVATION = (squash("spring.config.activate.on-profile"), squash("spring.profiles"))


def _milliseconds(text: str) -> str:
    """What is not a duration is left for the definition's model to refuse."""
    if found := re.fullmatch(r"(\d{1,12}) ?([a-z]{1,2})", text.lower()):
        return str(round(int(found[1]) * _UNIT_MS[found[2]])) if found[2] in _UNIT_MS else text
    if not text.upper().startswith("P"):
        return text
    try:
        return str(
            round(
                pydantic.TypeAdapter(timedelta).validate_python(text.upper()).total_seconds() * 1000
            )
        )
    except pydantic.ValidationError:
        return text


def _is_zero(number: str) -> bool:
    return not number.strip("0.")


def _wait(text: str, for_zero: str = "1") -> str:
    milliseconds = _milliseconds(text)
    return for_zero if _is_zero(milliseconds) else milliseconds


def _bytes(text: str) -> str:
    found = re.fullmatch(r"(\d{1,12}) ?([KM]?)B", text.upper())
    return str(int(found[1]) * 1024 ** " KM".index(found[2] or " ")) if found else text


def _seconds(text: str) -> object:
    milliseconds = _milliseconds(text)
    return int(milliseconds) / 1000 if re.fullmatch("[0-9]{1,20}", milliseconds) else text


# Boot's own keys under spring.kafka.consumer, each with the client's key.
_DEDICATED: dict[str, tuple[str, Callable[[str], str]]] = {
    "group-id": ("group.id", str),
    "enable-auto-commit": ("enable.auto.commit", str),
    "auto-offset-reset": ("auto.offset.reset", str),
    "isolation-level": ("isolation.level", str),
    "max-poll-records": ("max.poll.records", str),
    "max-poll-interval": ("max.poll.interval.ms", _milliseconds),
    "heartbeat-interval": ("heartbeat.interval.ms", _milliseconds),
    "fetch-min-size": ("fetch.min.bytes", _bytes),
    "fetch-max-wait": ("fetch.max.wait.ms", _milliseconds),
}
_OTHERS: dict[str, tuple[str, Callable[[str], object]]] = {
    "spring.kafka.listener.ack-mode": ("ackMode", lambda v: _ACK_MODES.get(squash(v), v.lower())),
    "spring.kafka.listener.concurrency": ("concurrency", str),
    "spring.lifecycle.timeout-per-shutdown-phase": ("shutdownGraceSeconds", _seconds),
}
_RETRY_BACKOFF: dict[str, tuple[str, Callable[[str], str], int]] = {
    "delay": ("errorHandling.backoffMs", _wait, 1000),
    "multiplier": ("errorHandling.backoffMultiplier", lambda v: "1" if _is_zero(v) else v, 1),
    "max-delay": ("errorHandling.maxBackoffMs", lambda v: _wait(v, "30000"), 30_000),
}
"""With Boot's defaults. The retry horizon follows from them."""


def is_spring(documents: list[Document]) -> bool:
    return any(key.startswith("spring") for document in documents for key in by_key(document))


def by_key(document: Document) -> dict[str, Setting]:
    """By squashed key. A list becomes its items with commas between, as Boot binds it."""
    found: dict[str, Setting] = {}
    items: dict[str, list[str]] = {}
    for setting in (setting for setting in document if isinstance(setting.value, str)):
        dotted = ".".join(f"[{p}]" if isinstance(p, int) else p for p in setting.path)
        key = squash(re.sub(r"\[\d+\]$", "", dotted))
        found[key] = setting
        if re.search(r"\[\d+\]$", dotted):
            items.setdefault(key, []).append(setting.value)
    return found | {key: found[key]._replace(value=",".join(v)) for key, v in items.items()}


def draft_of(documents: list[Document], profiles: Collection[str]) -> tuple[Draft, list[str]]:
    application = _Application([by_key(document) for document in documents], profiles)
    client: dict[str, Setting] = {}
    sources: list[tuple[str, str, Callable[[str], str]]] = [
        *((f"spring.kafka.properties.{key}", key, str) for key in client_properties.KEYS),
        *((f"spring.kafka.consumer.{own}", *how) for own, how in _DEDICATED.items()),
        *((f"spring.kafka.consumer.properties.{key}", key, str) for key in client_properties.KEYS),
    ]
    for source, key, convert in sources:  # Each overrides those before it.
        if setting := application.get(source):
            client[squash(key)] = setting._replace(value=convert(setting.value))
    draft = client_properties.read_settings(client, "spring")
    for source, (path, read) in _OTHERS.items():
        if setting := application.get(source):
            draft.set(path, read(setting.value), setting.line)
    retries = application.get("spring.kafka.retry.topic.enabled")
    if retries and retries.value.lower() == "true":
        attempts = application.get("spring.kafka.retry.topic.attempts")
        draft.set("errorHandling.retryStrategy", "retry-topics", retries.line)
        draft.set(
            "errorHandling.maxAttempts",
            attempts.value if attempts else 3,
            (attempts or retries).line,
        )
        for key, (path, convert, default) in _RETRY_BACKOFF.items():
            # In older versions of Boot, these stood one level up.
            spellings = (f"spring.kafka.retry.topic.{level}{key}" for level in ("backoff.", ""))
            stated = next(filter(None, map(application.get, spellings)), None)
            draft.set(path, convert(stated.value) if stated else default, (stated or retries).line)
    draft.values["assumed"] = [
        p for p, line in draft.lines.items() if line in application.defaulted
    ]
    if name := application.get("spring.application.name"):
        draft.guesses["name"] = client_properties.name_from(name.value)
    return draft, application.notes


class _Application:
    """The documents that the active profiles select, merged."""

    def __init__(self, documents: list[dict[str, Setting]], profiles: Collection[str]) -> None:
        self.notes: list[str] = []
        self.defaulted: set[int] = set()
        """The lines whose value is a placeholder's default, which the environment may replace."""
        conditions = [next(filter(None, map(d.get, _ACTIVATION)), None) for d in documents]
        self._settings: dict[str, Setting] = {}
        for document, condition in zip(documents, conditions, strict=True):
            self._settings |= {} if condition else document
        active = self._active(profiles)
        self._settings = {}
        for document, condition in zip(documents, conditions, strict=True):
            if condition is None or _holds(condition, active):
                self._settings |= document
            elif any(key.startswith("springkafka") for key in document):
                self.notes.append(
                    f"Line {condition.line}: the Kafka settings for `{condition.value[:100]}` "
                    "are left out, since that profile is not active."
                )
        if not any(key.startswith("springkafka") for d in documents for key in d):
            raise DefinitionError("It is a Spring file with no settings under `spring.kafka`.")
        named = {word for c in conditions if c for word in re.findall(r"[\w.-]+", c.value)}
        if unknown := [p for p in profiles if p not in named and not self._group(p)]:
            raise DefinitionError(f"It has no profile {unknown[0]}.")

    def _active(self, profiles: Collection[str]) -> set[str]:
        chosen = profiles or self._list("spring.profiles.active") or ["default"]
        included = [*chosen, *self._list("spring.profiles.include")]
        return {name for profile in included for name in (profile, *self._group(profile))}

    def _group(self, profile: str) -> list[str]:
        return self._list(f"spring.profiles.group.{profile}")

    def _list(self, key: str) -> list[str]:
        setting = self.get(key)
        return [name.strip() for name in setting.value.split(",")] if setting else []

    def get(self, key: str) -> Setting | None:
        """With its placeholders filled in. None if it is absent, or only the environment knows."""
        if (setting := self._settings.get(squash(key))) is None:
            return None
        value = setting.value
        for _ in range(20):
            found = next((m for m in _PLACEHOLDER.finditer(value) if not _is_varying(m[1])), None)
            if found is None:
                return setting._replace(value=value.strip()) if value.strip() else None
            other = self._settings.get(squash(found[1]))
            if other is None or other is setting:
                if found[2] is None:
                    self.notes.append(f"Line {setting.line}: only the environment knows {key}.")
                    return None
                self.defaulted.add(setting.line)
            filling = found[2] if other is None or other is setting else other.value
            value = value[: found.start()] + filling + value[found.end() :]
            if len(value) > _LONGEST_VALUE:
                break
        raise DefinitionError(f"Line {setting.line}: the placeholders of {key} never end.")


def _is_varying(name: str) -> bool:
    """These stay as they are, for the review to see."""
    return squash(name).startswith("random") or squash(name) in ("hostname", "podname", "pid")


def _holds(condition: Setting, active: Collection[str]) -> bool:
    """Evaluates a profile expression from its innermost brackets out."""

    def flat(expression: str) -> bool:
        return any(
            all(
                (term.strip(" !") in names) == (term.count("!") % 2 == 0)
                for term in option.split("&")
            )
            for option in re.split("[|,]", expression)
        )

    names, expression = {*active, "\0"}, condition.value[:_LONGEST_VALUE]
    while found := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(found[0], "\0" if flat(found[1]) else "\1")
    return flat(expression)
