"""Checks what people write about dead letters, where no mask would apply."""

from django.core.exceptions import ValidationError

from dlq.privacy.patterns import secrets_in


def check(field: str, text: str, *, required: bool = True) -> None:
    if required and not text.strip():
        raise ValidationError({field: f"Write the {field}."})
    # Names are not judged: "token: expired" is an ordinary thing to write.
    if any(secrets_in(text, lambda _: False)):
        raise ValidationError({field: "Take out what looks like a card number or a credential."})
