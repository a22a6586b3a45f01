"""A definition as a flat list of settings, and what differs between two."""

from typing import Any, NamedTuple


class Change(NamedTuple):
    path: str
    before: Any
    after: Any


def flatten(data: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{path}": inner for path, inner in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def changes_between(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    old, new = flatten(before), flatten(after)
    changes = (Change(path, old.get(path), new.get(path)) for path in sorted(old | new))
    return [change for change in changes if change.before != change.after]
