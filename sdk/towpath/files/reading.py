"""Tells what kind of file a text is, and reads it."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from towpath.definition import Definition
from towpath.files import client_properties, ours, spring
from towpath.files.settings import (
    MAX_BYTES,
    DefinitionError,
    properties_documents,
    yaml_documents,
)

_PROPERTY = re.compile(r"^[\w.\[\]-]+[ \t]*=", re.MULTILINE)
_YAML_SECTION = re.compile(r"^[\w.-]+:[ \t]*(#.*)?\r?\n[ \t]+[\w-]", re.MULTILINE)


class Imported(NamedTuple):
    definitions: list[Definition]
    notes: list[str]
    """What was left out or taken for granted, for the reader to check."""


def decode(content: bytes) -> str:
    _check_size(content)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DefinitionError(f"Line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def read_text(
    text: str,
    *,
    filename: str = "",
    profiles: Collection[str] = (),
    given: Mapping[str, Any] | None = None,
) -> Imported:
    """`profiles` are Spring's. `given` is definition data for what the file leaves out."""
    _check_size(text.encode(errors="replace"))
    text, given = text.removeprefix("\ufeff"), given or {}
    if "\0" in text:
        raise DefinitionError("It is not UTF-8 text. Save the file as UTF-8.")
    documents = (properties_documents if _is_properties(text, filename) else yaml_documents)(text)
    if ours.is_ours(documents):
        return Imported([draft.definition(given) for draft in ours.drafts_of(documents)], [])
    settings = spring.by_key([setting for document in documents for setting in document])
    if spring.is_spring(documents):
        draft, notes = spring.draft_of(documents, profiles)
    elif client_properties.is_client_properties(settings):
        draft, notes = client_properties.draft_of(settings, given.get("client"))
    else:
        raise DefinitionError(
            "It has no `kafkaConsumer:`, no `spring.kafka` settings and no Kafka client properties."
        )
    return Imported([draft.definition(given)], notes)


def read_file(
    file: Path, *, profiles: Collection[str] = (), given: Mapping[str, Any] | None = None
) -> Imported:
    try:
        with file.open("rb") as stream:
            text = decode(stream.read(MAX_BYTES + 1))
        return read_text(text, filename=file.name, profiles=profiles, given=given)
    except OSError as error:
        raise DefinitionError(f"{file}: {error.strerror}.") from error
    except DefinitionError as error:
        lines = (f"{file}: {line}" for line in str(error).splitlines())
        raise DefinitionError("\n".join(lines)) from None


def definition_named(name: str, file: Path) -> Definition:
    definitions = {definition.name: definition for definition in read_file(file).definitions}
    if name not in definitions:
        raise DefinitionError(
            f"The code is for {name}, but {file} defines {', '.join(definitions)}. "
            "Make the names agree."
        )
    return definitions[name]


def _check_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise DefinitionError("It is larger than 1 MB, which is the limit.")


def _is_properties(text: str, filename: str) -> bool:
    suffix = Path(filename).suffix.lower()
    if suffix in (".yml", ".yaml", ".json", ".properties"):
        return suffix == ".properties"
    return bool(_PROPERTY.search(text)) and not _YAML_SECTION.search(text)
