"""A whole new payload for one that cannot be decoded. The broken bytes are searched as text, to
hold the new payload to the event that they name."""

import re

from controlplane.accounts.models import User
from controlplane.audit.models import AuditEvent
from dlq.models import DeadLetter

_FIELD = re.compile(r"""(?<![\w-])([\w-]+)["']?\s*:\s*(?:"([^"]*)"|'([^']*)'|([\w.+-]+))""")


def has_seen(actor: User, letter: DeadLetter) -> bool:
    """Otherwise a refusal would tell them, off the record, what the withheld payload holds."""
    return AuditEvent.objects.filter(
        subject_kind=letter._meta.verbose_name,
        subject_id=str(letter.pk),
        actor=actor.username,
        action__in=["dead-letter.revealed", "dead-letter.downloaded"],
    ).exists()


def fields_in(payload: bytes) -> list[tuple[str, str]]:
    """Every name that a plain value follows, at any depth."""
    found = _FIELD.findall(payload.decode(errors="replace"))
    return [(name, "".join(spellings)) for name, *spellings in found]
