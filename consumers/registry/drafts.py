"""What waits for approval, who wrote which part of it, and how a second edit joins it."""

from itertools import pairwise
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from consumers.registry.models import Consumer, Revision
from consumers.registry.parsing import parse_definition
from controlplane.accounts.models import User
from controlplane.approvals.models import Approval
from controlplane.components import setting
from controlplane.errors import Conflict
from towpath.changes import changes_between, flatten, nest
from towpath.definition import Definition


class Clash(NamedTuple):
    path: str
    yours: Any
    theirs: Any


class EditConflict(Conflict):
    """Two edits that cannot both stand. `settings` is the merge with the later editor's values."""

    def __init__(
        self, latest: Revision, settings: dict[str, Any], clashes: list[Clash], why: str = ""
    ) -> None:
        self.latest, self.settings, self.clashes = latest, settings, clashes
        both = (
            f"{c.path} is {setting(c.theirs)} there and {setting(c.yours)} here." for c in clashes
        )
        super().__init__(
            f"Revision {latest.number} was proposed meanwhile, by {latest.approval.requested_by}. "
            f"{why or ' '.join(both)} Decide, and propose again from revision {latest.number}."
        )


def latest_of(consumer: Consumer) -> Revision:
    return consumer.latest or consumer.current


def replaced_by(number: int) -> str:
    return f"Replaced by revision {number}."


def baseline_of(revision: Revision) -> Revision | None:
    """What to compare it with. An approver must see all that differs from what runs, not just
    from the last draft."""
    earlier = revision.consumer.revisions.filter(number__lt=revision.number).order_by("-number")
    return earlier.filter(approval__state=Approval.State.APPROVED).first() or earlier.first()


def merged(consumer: Consumer, definition: Definition, base: int) -> Definition:
    """What waits or was approved meanwhile, with what the definition changed since revision `base`.
    What was turned down meanwhile is left out."""
    latest, start = latest_of(consumer), consumer.revisions.filter(number=base).first()
    if start is None:
        raise ValidationError({"base": f"{consumer} has no revision {base}."})
    if not latest.approval.is_pending:
        latest = max(start, consumer.approved or start, key=lambda revision: revision.number)
    old, theirs = (flatten(r.definition.as_data()) for r in (start, latest))
    settings, clashes = dict(theirs), []
    for path, _, yours, _ in changes_between(start.definition, definition):
        settings[path] = yours
        if path in ("mask", "assumed"):
            settings[path] = _merged_set(old[path], yours, theirs[path])
        elif theirs.get(path) not in (old.get(path), yours):
            clashes.append(Clash(path, yours, theirs.get(path)))
    settings = {path: value for path, value in settings.items() if value is not None}
    if clashes:
        raise EditConflict(latest, settings, clashes)
    try:
        return parse_definition(nest(settings))
    except ValidationError as error:
        why = f"The two edits do not go together: {' '.join(error.messages)}"
        raise EditConflict(latest, settings, [], why) from None


def check_nothing_undone(actor: User, consumer: Consumer, definition: Definition) -> None:
    latest = latest_of(consumer)
    authors = _authors_by_setting(_line_of(latest))
    changes = changes_between(latest.definition, definition)
    if undone := [c.path for c in changes if authors.get(c.path, actor) != actor]:
        listed = ", ".join(f"{path} (by {authors[path]})" for path in undone)
        raise Conflict(
            f"Revision {latest.number} of {consumer} waits for approval, and this would undo its "
            f"change of {listed}. Include that, or have the revision approved or sent back first."
        )


def authors_of(revision: Revision) -> set[User]:
    """Those with a change or a waiver in a waiting revision that nobody has approved yet."""
    line, approved = _line_of(revision), revision.consumer.approved
    authors = set(_authors_by_setting(line).values())
    if line[0].number == 1 and was_replaced(line[0]):
        authors.add(line[0].approval.requested_by)
    agreed = [waiver.terms for waiver in approved.waivers.all()] if approved else []
    return authors | {w.asked_by for w in revision.waivers.all() if w.terms not in agreed}


def _line_of(revision: Revision) -> list[Revision]:
    """A waiting revision, those whose place it took, and the one before them. Oldest first."""
    line = [revision]
    if revision.approval.is_pending:
        earlier = revision.consumer.revisions.filter(number__lt=revision.number)
        for other in earlier.select_related("approval__requested_by").order_by("-number"):
            line.append(other)
            if not was_replaced(other):
                break
    return line[::-1]


def was_replaced(revision: Revision) -> bool:
    approval = revision.approval
    is_withdrawn = approval.state == Approval.State.WITHDRAWN
    return is_withdrawn and approval.comment == replaced_by(revision.number + 1)


def _authors_by_setting(line: list[Revision]) -> dict[str, User]:
    last_by = {
        change.path: after.approval.requested_by
        for before, after in pairwise(line)
        for change in changes_between(before.definition, after.definition)
    }
    standing = changes_between(line[0].definition, line[-1].definition)
    return {change.path: last_by[change.path] for change in standing}


def _merged_set(old: list[str], yours: list[str], theirs: list[str]) -> list[str]:
    if theirs == old:
        return yours
    removed = set(old) - (set(yours) & set(theirs))
    return [entry for entry in dict.fromkeys([*theirs, *yours]) if entry not in removed]
