"""Reads definitions from a YAML file."""

from pathlib import Path

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from towpath.definition import Definition


class DefinitionError(Exception):
    """A file cannot be read as definitions. The message says where and why."""


def read_definitions(file: Path) -> list[Definition]:
    try:
        entries = dict(YAML(typ="safe").load(file.read_bytes())["kafkaConsumer"]["consumers"])
        named = [{**entry, "name": name} for name, entry in entries.items()]
    except OSError as error:
        raise DefinitionError(f"{file}: {error.strerror}") from error
    except YAMLError as error:
        raise DefinitionError(f"{file} is not YAML: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        message = f"{file} must list consumers by name, under `kafkaConsumer:` and `consumers:`."
        raise DefinitionError(message) from error
    try:
        return [Definition.model_validate(entry) for entry in named]
    except pydantic.ValidationError as error:
        found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise DefinitionError(f"{file}: {'; '.join(found)}") from error


def definition_named(name: str, file: Path) -> Definition:
    definitions = {definition.name: definition for definition in read_definitions(file)}
    if name not in definitions:
        raise DefinitionError(
            f"The code is for {name}, but {file} defines {', '.join(definitions)}. "
            "Make the names agree."
        )
    return definitions[name]
