"""Reads a definition from the form or the API. Errors are keyed by path, as in `owner.team`."""

from typing import Any

import pydantic
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from towpath.definition import Definition, explain
from towpath.review import RULES


def parse_definition(data: dict[str, Any]) -> Definition:
    try:
        definition = Definition.model_validate(data)
    except pydantic.ValidationError as error:
        sentences = {path or NON_FIELD_ERRORS: why for path, why in explain(error).items()}
        raise ValidationError(sentences) from None
    # The model knows no rules, and a file with such an answer could not be read back.
    if unknown := sorted(definition.answers.keys() - RULES.keys()):
        raise ValidationError({f"answers.{r}": "The review has no such rule." for r in unknown})
    return definition
