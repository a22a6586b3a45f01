"""Which fields and headers are masked: by default, by name, or for not being listed."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from consumers.models import Consumer
from dlq.privacy.patterns import is_secret_name

_HEADER = "header:"
_NOISE = re.compile(r"^\$(?!\w)|\[\*\]")
_STEP = re.compile(r"""[^./\[\]'"]+""")
_REMEMBERED_PLACES = 5000


class Rules:
    def __init__(self, masks: tuple[str, ...], show_only: tuple[tuple[str, ...], ...]) -> None:
        self.masks, self.show_only = masks, show_only
        self._headers, paths = _split(masks)
        self.endings = {path: (f".{path}", _ending(path)) for path in paths}
        self._names = {ending.rpartition(".")[2] for _, ending in self.endings.values()}
        self._names |= self._headers
        self._lists = [
            (headers, tuple(f"{_from_the_top(path)}." for path in listed))
            for headers, listed in map(_split, show_only)
        ]
        self.names_fields = bool(paths or show_only)
        self.names_headers = bool(self._headers or show_only)
        self.places = 0
        self.top = Place(self, "", "")

    @property
    def shown(self) -> tuple[str, ...]:
        """What `showOnly` leaves, for people to read. Empty where it is not in use."""
        lists = [set(listed) for listed in self.show_only]
        return tuple(sorted(set.intersection(*lists)) or ["nothing"]) if lists else ()

    def hides_header(self, name: str) -> bool:
        lower = name.lower()
        unlisted = any(lower not in headers for headers, _ in self._lists)
        return unlisted or lower in self._headers or is_secret_name(name)

    def hides_name(self, name: str) -> bool:
        """For `name=value` in text, which has no path."""
        return is_secret_name(name) or name.lower().rpartition(".")[2] in self._names

    def lists(self, path: str) -> bool:
        return all(f"{path}.".startswith(listed) for _, listed in self._lists)


class Place(dict[str, "Place"]):
    """A path into a payload, which leads to those below it by field name. Lists add no step. A
    mask matches at any depth, so that an envelope hides no field from it."""

    def __init__(self, rules: Rules, path: str, name: str) -> None:
        self._rules, self._path = rules, path
        self.masks = [mask for mask, endings in rules.endings.items() if path.endswith(endings)]
        self.is_masked = bool(self.masks) or is_secret_name(name)
        self.is_listed = rules.lists(path)
        self.may_hold_data = not name.replace("_", "").isalpha()

    def __missing__(self, name: str) -> "Place":
        place = Place(self._rules, f"{self._path[-1000:]}.{name.lower()}", name)
        if self._rules.places < _REMEMBERED_PLACES and len(name) < 100:
            self._rules.places += 1
            self[name] = place
        return place


def rules_of(consumers: Iterable[Consumer]) -> Rules:
    masks: set[str] = set()
    lists: set[tuple[str, ...]] = set()
    for consumer in consumers:
        masks.update(consumer.masks)
        lists.update(map(tuple, consumer.show_only))
    return _rules(tuple(sorted(masks)), tuple(sorted(lists)))


_rules = lru_cache(maxsize=100)(Rules)


def _split(places: Iterable[str]) -> tuple[set[str], list[str]]:
    """The names of headers, and the paths."""
    lower = [place.lower() for place in places]
    headers = {place[len(_HEADER) :].strip() for place in lower if place.startswith(_HEADER)}
    return headers, [place for place in lower if not place.startswith(_HEADER)]


def _steps(path: str) -> list[str]:
    """People write JSONPath and JSON Pointer too. An index stands for every item."""
    steps = [step for step in _STEP.findall(_NOISE.sub(".", path)) if not step.isdigit()]
    while steps and not steps[-1].strip("*"):
        steps.pop()
    return steps


def _ending(path: str) -> str:
    """A mask that matches nothing is a leak, so what leads up to a wildcard stands for anything."""
    if not path.strip("$.*"):
        return ""  # The whole payload.
    plain = takewhile(lambda step: step.strip("*"), reversed(_steps(path)))
    return "".join(f".{step}" for step in reversed(list(plain))) or f".{path}"


def _from_the_top(path: str) -> str:
    """A listed path that matched too much would be a leak, so it matches only there."""
    return "".join(f".{step}" for step in _steps(path)) or f".{path}"
