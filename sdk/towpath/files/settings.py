"""A file as a list of settings, each with its line. All values are text, as they were typed: the
definition's model decides what is a number, so that a group called 007 stays 007."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import javaproperties
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

MAX_BYTES = 1024 * 1024
_MAX_DEPTH = 30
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
        roots = list(YAML(typ="base", pure=True).compose_all(text))
    except RecursionError:
        raise DefinitionError(f"It is nested more than {_MAX_DEPTH} deep.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        # The parser's own words may quote the file.
        problem = re.sub(r"""(['"])(.*?)\1""", _unless_long, str(error.problem))
        hint = " Indent with spaces, not tabs." if "\\t" in problem else ""
        if (at := text.find("\xa0")) >= 0:
            hint += f" Line {text.count(chr(10), 0, at) + 1} has a no-break space: use a plain one."
        raise DefinitionError(f"Line {line}: this is not YAML ({problem}).{hint}") from None
    except (YAMLError, ValueError, OverflowError, AssertionError):
        raise DefinitionError(
            "It holds characters or directives that YAML does not allow."
        ) from None
    walk = _Walk()
    return [list(walk.settings(root, (), ())) for root in roots]


def _unless_long(quoted: re.Match[str]) -> str:
    return quoted[0] if re.fullmatch(r".{0,2}|<[a-z ]+>", quoted[2]) else "something"


class _Walk:
    """Follows aliases, and stops when what they stand for is larger than a file may be."""

    def __init__(self) -> None:
        self._size = 0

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
        if depth > _MAX_DEPTH:
            raise DefinitionError(f"Line {line}: it is nested more than {_MAX_DEPTH} deep.")
        if self._size > MAX_BYTES:
            raise DefinitionError("With its aliases written out, it is larger than 1 MB.")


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
