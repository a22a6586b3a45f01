"""A definition's data as a file gave it, which still knows the line of each setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic

from towpath.changes import flatten, nest
from towpath.definition import Definition, explain
from towpath.files.settings import DefinitionError

_MOST_ERRORS = 20


@dataclass
class Draft:
    values: dict[str, Any] = field(default_factory=dict)
    """By dotted path."""
    lines: dict[str, int] = field(default_factory=dict)
    guesses: dict[str, Any] = field(default_factory=dict)
    """For what neither the file nor its reader states, such as a name."""

    def set(self, path: str, value: Any, line: int) -> None:
        self.values[path], self.lines[path] = value, line

    def definition(self, given: Mapping[str, Any]) -> Definition:
        """`given` fills in what the file lacks."""
        stated = {path: value for path, value in self.values.items() if value is not None}
        extra = {path: value for path, value in flatten(given).items() if value}
        if "topic" in stated:
            extra.pop("topics", None)
        try:
            return Definition.model_validate(nest(self.guesses | extra | stated))
        except pydantic.ValidationError as error:
            problems = [self._located(path, why) for path, why in explain(error).items()]
            raise listed(problems) from None

    def _located(self, path: str, why: str) -> str:
        line = (
            self.lines.get(path) or self.lines.get(path.removesuffix("s")) or self.lines.get("name")
        )
        return f"Line {line}: " * bool(line) + f"`{path}`: " * bool(path) + why


def listed(problems: list[str]) -> DefinitionError:
    more = len(problems) - _MOST_ERRORS
    return DefinitionError("\n".join(problems[:_MOST_ERRORS] + [f"And {more} more."] * (more > 0)))
