"""Our own YAML. Keys and choices may be in any letter case; an unknown key is an error."""

import difflib
import typing
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

from towpath.definition import Definition, Section
from towpath.files.draft import Draft, listed
from towpath.files.settings import DefinitionError, Document, Setting, squash
from towpath.review import RULES

ROOT = ("kafkaConsumer", "consumers")
_LISTS = {"topic", "topics", "mask", "showOnly", "assumed"}
_LONG_SPELLINGS = {"idempotency.strategy": ("aggregate-version-upsert",)}


def is_ours(documents: list[Document]) -> bool:
    """A near miss counts, so that it is reported as one."""
    tops = {squash(str(s.path[0])) for document in documents for s in document if s.path}
    return bool(difflib.get_close_matches(squash(ROOT[0]), tops, 1, cutoff=0.85))


def drafts_of(documents: list[Document]) -> list[Draft]:
    drafts: dict[tuple[int, str], Draft] = {}
    problems: dict[str, None] = {}
    for number, document in enumerate(documents):
        # As in a Compose file, an `x-` key at the top is a place for anchors.
        for setting in (s for s in document if s.path and not str(s.path[0]).startswith("x-")):
            try:
                if name := _consumer_of(setting):
                    _take(drafts.setdefault((number, name), Draft()), name, setting)
            except DefinitionError as error:
                problems[str(error)] = None
                if len(problems) > 100:
                    raise listed(list(problems)) from None
    if problems:
        raise listed(list(problems))
    names: set[str] = set()
    for (_, name), draft in drafts.items():
        if name in names:
            raise DefinitionError(f"Line {draft.lines['name']}: {name} is defined twice.")
        names.add(name)
    if not drafts:
        raise DefinitionError("It defines no consumer under `kafkaConsumer:` and `consumers:`.")
    return list(drafts.values())


def _consumer_of(setting: Setting) -> str | None:
    for index, (key, wanted) in enumerate(zip(setting.path, ROOT, strict=False)):
        _known(key, [wanted], setting.lines[index])
    if len(setting.path) <= len(ROOT) and not setting.value:
        return None
    if len(setting.path) <= len(ROOT) or isinstance(setting.path[len(ROOT)], int):
        raise DefinitionError(f"Line {setting.line}: `consumers` takes a mapping from names.")
    return str(setting.path[len(ROOT)])


def _take(draft: Draft, name: str, setting: Setting) -> None:
    depth, line = len(ROOT) + 1, setting.line
    if "name" not in draft.values:
        draft.set("name", name, setting.lines[depth - 1])
    path, rest = "", list(setting.path[depth:])
    while rest and path in _keys():
        key = _known(rest.pop(0), _keys()[path], setting.lines[depth], within=path)
        path, depth = f"{path}.{key}".lstrip("."), depth + 1
    if path == "answers" and rest:
        path = "answers." + _known(rest.pop(0), RULES, setting.lines[depth], within=path)
    if path in _keys() or path == "answers":
        if setting.value:
            raise DefinitionError(f"Line {line}: `{path or name}` takes settings, not a value.")
    elif path in _LISTS and len(rest) == 1 and isinstance(rest[0], int):
        if not rest[0]:
            _set_once(draft, path, [], line)
        draft.values[path].append(setting.value)
    elif rest:
        raise DefinitionError(f"Line {line}: `{path}` takes one value. Check the indentation.")
    else:
        _set_once(draft, path, _value(path, setting.value), line)


def _set_once(draft: Draft, path: str, value: Any, line: int) -> None:
    if path in draft.values:
        raise DefinitionError(
            f"Line {line}: `{path}` is on line {draft.lines[path]} too. Keep one."
        )
    draft.set(path, value, line)


def _value(path: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if path in _LISTS:
        return [part.strip() for part in value.split(",")]
    choices = _choices().get(path, ())
    return next((choice for choice in choices if squash(choice) == squash(value)), value)


def _known(key: str | int, keys: Iterable[str], line: int, within: str = "") -> str:
    by_squash = {squash(known): known for known in keys}
    if (found := by_squash.get(squash(str(key)))) is not None:
        return found
    if isinstance(key, int):
        raise DefinitionError(f"Line {line}: this takes `key: value` lines, not a list.")
    homes = [place for place, known in _keys().items() if squash(key) in map(squash, known)]
    if homes and len(by_squash) > 1:
        home = f"under `{homes[0]}`" if homes[0] else "directly under the consumer's name"
        raise DefinitionError(f"Line {line}: `{key}` belongs {home}.")
    (nearest,) = difflib.get_close_matches(squash(key)[:100], by_squash, 1, cutoff=0)
    where = f" under `{within}`" if within else ""
    raise DefinitionError(
        f"Line {line}: there is no key `{key[:100]}`{where}. The nearest is `{by_squash[nearest]}`."
    )


@cache
def _keys() -> dict[str, dict[str, Any]]:
    """The annotation of each key, by section. The top is the section with no name."""
    top = {field.alias or "": field.annotation for field in Definition.model_fields.values()}
    sections = {
        key: {field.alias or "": field.annotation for field in kind.model_fields.values()}
        for key, kind in top.items()
        if isinstance(kind, type) and issubclass(kind, Section)
    }
    del top["name"]
    return {"": top | {"topic": str}, **sections}


@cache
def _choices() -> dict[str, tuple[str, ...]]:
    found = {
        f"{section}.{key}".lstrip("."): _literals(annotation)
        for section, keys in _keys().items()
        for key, annotation in keys.items()
    }
    return {path: choices + _LONG_SPELLINGS.get(path, ()) for path, choices in found.items()}


def _literals(annotation: Any) -> tuple[str, ...]:
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is Literal:
        return arguments
    return tuple(choice for argument in arguments for choice in _literals(argument))
