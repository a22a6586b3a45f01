"""Definitions as files: ours, Spring Boot's, and a plain client's properties."""

from towpath.files.reading import (
    Imported,
    decode,
    definition_named,
    read_file,
    read_text,
)
from towpath.files.settings import MAX_BYTES, DefinitionError
from towpath.files.writing import json_schema, to_yaml

__all__ = [
    "MAX_BYTES",
    "DefinitionError",
    "Imported",
    "decode",
    "definition_named",
    "json_schema",
    "read_file",
    "read_text",
    "to_yaml",
]
