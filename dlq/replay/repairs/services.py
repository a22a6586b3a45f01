"""Saving and removing a repair, and showing one."""

from itertools import islice
from typing import Any, NamedTuple

import msgspec
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.audit import chain
from controlplane.encryption import seal, unseal
from controlplane.errors import Conflict
from dlq import access, originals
from dlq.display import MAX_SHOWN_BYTES
from dlq.models import DeadLetter, Repair, Replay
from dlq.privacy.decoding import document_in
from dlq.privacy.values import MASK
from dlq.replay.drafts import MAX_REPAIRS, Draft
from dlq.replay.repairs import replacing
from dlq.replay.repairs.comparing import Change, Comparison
from dlq.replay.repairs.edits import Edit, Unfit, edits_between

MAX_EDITS = 100
MAX_TEXT = 10 * MAX_SHOWN_BYTES
"""Of the edited document, which is indented."""

_TOO_LARGE = f"Only a payload of up to {MAX_SHOWN_BYTES:,} bytes can be repaired."


class Diff(NamedTuple):
    dead_letter: DeadLetter
    changes: list[Change] | None
    """None if the actor may not see payloads, or it is purged."""


def refusal(actor: User, letter: DeadLetter) -> str | None:
    return _denial(actor, letter) or _obstacle(actor, letter)


def removal_refusal(actor: User, letter: DeadLetter) -> str | None:
    return _denial(actor, letter) or _closed(letter)


def editable(actor: User, letter: DeadLetter) -> str | None:
    """The masked payload as it would now be sent, for a person to edit. Empty if it must be
    replaced whole."""
    if refusal(actor, letter):
        return None
    document = Comparison(letter, _current(letter)[0]).after
    if document is None:
        return ""
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def of_letter(actor: User, letter: DeadLetter) -> list[Diff]:
    """One, or none."""
    return [_diff(actor, letter, r.sealed_value) for r in Repair.objects.filter(pk=letter.pk)]


def of_draft(actor: User, draft: Draft) -> list[Diff]:
    found = draft.repairs.order_by("pk")[:MAX_REPAIRS]
    return [_diff(actor, repair.dead_letter, repair.sealed_value) for repair in found]


def of_replay(actor: User, replay: Replay) -> list[Diff]:
    items = replay.items.filter(sealed_repair__isnull=False).order_by("number")
    return [_diff(actor, item.dead_letter, item.sealed_repair) for item in items]


@transaction.atomic
def save(*, actor: User, letter: DeadLetter, payload: str) -> Repair:
    """`payload` is what `editable` gave, edited. Only its differences reach the record."""
    letter = _lock(actor, letter)
    if problem := _obstacle(actor, letter):
        raise Conflict(problem)
    value, authors = _current(letter)
    try:
        value = _patched(letter, value, payload)
    except Unfit as error:
        raise ValidationError({"payload": str(error)}) from None
    except RecursionError:
        raise ValidationError({"payload": "It is nested too deeply."}) from None
    repair = Repair(
        dead_letter=letter,
        sealed_value=seal(value),
        source=letter.source,
        authors=sorted({*authors, actor.pk}),
    )
    repair.save()
    chain.append(actor, "dead-letter.repaired", letter, consumer=letter.consumer.name)
    return repair


@transaction.atomic
def remove(*, actor: User, letter: DeadLetter) -> None:
    letter = _lock(actor, letter)
    if problem := _closed(letter):
        raise Conflict(problem)
    if Repair.objects.filter(dead_letter=letter).delete()[0]:
        chain.append(actor, "dead-letter.repair-removed", letter, consumer=letter.consumer.name)


def _diff(actor: User, letter: DeadLetter, sealed: bytes | memoryview | None) -> Diff:
    if not sealed or letter.purged_at or not access.may_read(actor, letter.consumer):
        return Diff(letter, None)
    return Diff(letter, Comparison(letter, unseal(sealed)).changes)


def _lock(actor: User, letter: DeadLetter) -> DeadLetter:
    letter.consumer.locked()
    letter = DeadLetter.objects.get(pk=letter.pk)
    if denied := _denial(actor, letter):
        raise PermissionDenied(denied)
    return letter


def _denial(actor: User, letter: DeadLetter) -> str | None:
    """A repair shows the payload, which a token that operates need not be allowed to see."""
    denied = access.refusal(actor, Permission.OPERATE, letter.consumer)
    return denied or access.refusal(actor, Permission.READ_PAYLOADS, letter.consumer)


def _closed(letter: DeadLetter) -> str | None:
    is_free = not letter.replay_items.filter(is_live=True).exists()
    return None if letter.state == DeadLetter.State.OPEN and is_free else "It is not open."


def _obstacle(actor: User, letter: DeadLetter) -> str | None:
    consumer = letter.consumer
    if not (consumer.approved and consumer.definition.replay.allow_repair):
        return f"The definition of {consumer} does not allow repairs."
    if problem := _closed(letter) or originals.unfit(letter):
        return problem
    value = letter.failed_record.value
    if len(value or b"") > MAX_SHOWN_BYTES or (unchanged := Comparison(letter, value)).is_cut:
        return _TOO_LARGE
    if unchanged.after is not None:
        return None
    if not unchanged.format.is_replaceable:
        return "Its payload cannot be decoded, and only broken JSON can be replaced."
    if not replacing.has_seen(actor, letter):
        return "Its payload cannot be decoded. Reveal it first, then give the corrected JSON here."
    return None


def _current(letter: DeadLetter) -> tuple[bytes, list[int]]:
    """The value that would be sent, and who has edited it."""
    if repair := Repair.objects.filter(dead_letter=letter, source=letter.source).first():
        return unseal(repair.sealed_value), repair.authors
    return letter.failed_record.value or b"", []


def _patched(letter: DeadLetter, value: bytes, payload: str) -> bytes:
    current = Comparison(letter, value)
    if current.after is not None:
        value = current.format.edited(value, _edits(current.after, payload))
    elif MASK.encode() in (value := current.format.replaced(_parsed(payload))):
        raise Unfit(f"It would be sent as {MASK}. Give the whole payload, with its real values.")
    result = Comparison(letter, value)
    if len(value) > MAX_SHOWN_BYTES or result.is_cut:
        raise Unfit(_TOO_LARGE)
    if result.after is None:
        raise Unfit("It is nested too deeply.")
    return value


def _edits(shown: Any, payload: str) -> list[Edit]:
    edits = list(islice(edits_between(shown, _parsed(payload)), MAX_EDITS + 1))
    if not edits:
        raise Unfit("Nothing was changed.")
    if len(edits) > MAX_EDITS:
        raise Unfit(f"Make up to {MAX_EDITS} changes at a time.")
    return edits


def _parsed(payload: str) -> Any:
    text = payload.removeprefix("\N{BYTE ORDER MARK}")
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        raise Unfit(f"{error}.") from None
    if (document := document_in(text)) is None:
        raise Unfit("Give a JSON object or array.")
    return document
