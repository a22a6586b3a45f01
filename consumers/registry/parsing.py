"""Reads a definition from the form or the API. Errors are keyed by path, as in `owner.team`."""

from typing import Any

import pydantic
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from towpath.definition import Definition


def parse_definition(data: dict[str, Any]) -> Definition:
    try:
        return Definition.model_validate(data)
    except pydantic.ValidationError as error:
        errors: dict[str, Any] = {}
        for problem in error.errors():
            path = ".".join(part for part in problem["loc"] if isinstance(part, str))
            if path in errors:
                continue  # What follows the first error of a field is mostly its echo.
            errors[path] = _sentence(problem["type"], problem["msg"], path)
        if "" in errors:
            errors[NON_FIELD_ERRORS] = errors.pop("")
        raise ValidationError(errors) from None


def _sentence(kind: str, message: str, path: str) -> str:
    if kind == "string_pattern_mismatch":
        if path.endswith("runbook"):
            return "Give a link that starts with http:// or https://."
        return "Use one line of text, with no control characters."
    message = message.removeprefix("Value error, ")
    return f"{message[0].upper()}{message[1:]}."
