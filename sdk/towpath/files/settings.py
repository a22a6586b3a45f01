"""A file as a list of settings, each with its line. All values are text, as they were typed: the
definition's model decides what is a number, so that a group called 007 stays 007."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import javaproperties
import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

MAX_BYTES = 1024 * 1024
_MAX_DEPTH = 30
_MAX_NODES = 200_000
_TOO_DEEP = f"It is nested more than {_MAX_DEPTH} deep."
_TOO_MANY = f"It has more than {_MAX_NODES:,} keys and values, which is the limit."
_NULLS = {"", "~", "null", "Null", "NULL"}


class DefinitionError(Exception):
    """A file cannot be read as definitions. The message says where and why, and quotes no value
    but those of settings that Towpath reads: the others may be secrets."""


class Setting(NamedTuple):
    path: tuple[str | int, ...]
    """Keys, and positions in lists."""
    value: Any
    """Text, None, or an empty list or mapping."""
    lines: tuple[int, ...]
    """The line of each step of the path."""

    @property
    def line(self) -> int:
        return self.lines[-1] if self.lines else 1


Document = list[Setting]


def squash(key: str) -> str:
    """`group-id`, `groupId`, `GROUP_ID` and `group.id` are one key."""
    return re.sub(r"[-_.\[\] ]", "", key).lower()


def yaml_documents(text: str) -> list[Document]:
    try:
        _check_shape(text)
        roots = list(yaml.compose_all(text, yaml.CBaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # libyaml's words never quote the file.
        problem = ": ".join(filter(None, (error.context, error.problem)))
        if "nesting depth" in problem:
            raise DefinitionError(_TOO_DEEP) from None
        is_tabbed = re.match(rf"(.*\n){{{line - 1}}} *\t", text)
        hint = " Indent with spaces, not tabs." if is_tabbed else ""
        if (at := text.find("\xa0")) >= 0:
            hint += f" Line {text.count(chr(10), 0, at) + 1} has a no-break space: use a plain one."
        raise DefinitionError(f"Line {line}: this is not YAML ({problem}).{hint}") from None
    except (yaml.YAMLError, ValueError):
        raise DefinitionError(
            "It holds characters or directives that YAML does not allow."
        ) from None
    walk = _Walk()
    return [list(walk.settings(root, (), ())) for root in roots]


def _check_shape(text: str) -> None:
    """Comes before composing, which recurses in C: nesting without end would crash the process."""
    depth = nodes = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.CollectionStartEvent) and (depth := depth + 1) > 2 * _MAX_DEPTH:
            raise DefinitionError(_TOO_DEEP)
        if isinstance(event, yaml.NodeEvent) and (nodes := nodes + 1) > _MAX_NODES:
            raise DefinitionError(_TOO_MANY)


class _Walk:
    """Follows aliases, and stops when what they stand for is larger than a file may be."""

    def __init__(self) -> None:
        self._size = self._nodes = 0

    def settings(
        self, node: Node, path: tuple[str | int, ...], lines: tuple[int, ...]
    ) -> Iterator[Setting]:
        line = lines[-1] if lines else 1
        self._spend(1 + (len(node.value) if isinstance(node, ScalarNode) else 0), len(path), line)
        if isinstance(node, ScalarNode):
            is_null = not node.style and node.value in _NULLS
            yield Setting(path, None if is_null else node.value, lines)
        elif not node.value:
            yield Setting(path, [] if isinstance(node, SequenceNode) else {}, lines)
        elif isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                yield from self.settings(item, (*path, index), (*lines, item.start_mark.line + 1))
        else:
            for key, (value, at) in self._entries(node, len(path)).items():
                yield from self.settings(value, (*path, key), (*lines, at))

    def _entries(self, node: Node, depth: int) -> dict[str, tuple[Node, int]]:
        own: dict[str, tuple[Node, int]] = {}
        merged: dict[str, tuple[Node, int]] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise DefinitionError(f"Line {line}: a key must be plain text. Quote it.")
            self._spend(1 + len(key.value), depth, line)
            if key.value == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    self._spend(1, depth, line)
                    if not isinstance(source, MappingNode):
                        raise DefinitionError(f"Line {line}: `<<` takes a mapping.")
                    for name, entry in self._entries(source, depth + 1).items():
                        merged.setdefault(name, entry)
            elif key.value in own:
                first = own[key.value][1]
                raise DefinitionError(f"Line {line}: this key is on line {first} too. Keep one.")
            else:
                own[key.value] = value, line
        return merged | own

    def _spend(self, size: int, depth: int, line: int) -> None:
        self._size += size
        self._nodes += 1
        if depth > _MAX_DEPTH:
            raise DefinitionError(f"Line {line}: it is nested more than {_MAX_DEPTH} deep.")
        if self._size > MAX_BYTES:
            raise DefinitionError("With its aliases written out, it is larger than 1 MB.")
        if self._nodes > _MAX_NODES:
            raise DefinitionError(f"{_TOO_MANY} That is with its aliases written out.")


def properties_documents(text: str) -> list[Document]:
    """Spring starts a new document at a line of `#---`."""
    documents: list[Document] = [[]]
    line = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                value = re.sub(r"""^(["'])(.*)\1$""", r"\2", element.value.strip())
                documents[-1].append(Setting((element.key,), value or None, (line,)))
            elif element.source.strip() in ("#---", "!---"):
                documents.append([])
            line += len(re.findall(r"\r\n?|\n", element.source))
    except javaproperties.InvalidUEscapeError:
        raise DefinitionError(
            f"Line {line}: `\\u` needs four hex digits. Double the `\\`."
        ) from None
    return documents
