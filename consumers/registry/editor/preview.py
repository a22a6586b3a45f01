"""What the page shows beside a form that may be half filled in."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from consumers.registry.editor.fields import default_of
from consumers.registry.editor.forms import REQUIRED, DefinitionForm, Settings
from consumers.registry.editor.layout import LABELS, control_of, irrelevant
from consumers.registry.parsing import parse_definition
from consumers.registry.reviews import review_unsaved
from controlplane.components import setting, words
from towpath.changes import flatten, nest
from towpath.definition import PROFILES, Definition
from towpath.review import RULES, CrashPoint, Item, Review, Status, crash_table

_STAND_INS = {"name": "NAME", "topics": ["TOPIC"], "groupId": "GROUP"}
_LAST_RESORTS = ("errorHandling.dltTopic", "topics")
"""What the model may refuse as a whole, naming no setting, is a topic that is used twice."""


class Remark(NamedTuple):
    path: str
    label: str
    text: str = ""


@dataclass(frozen=True)
class Preview:
    definition: Definition
    review: Review
    lacking: list[Remark]
    unreadable: list[Remark]
    assumed: list[Remark]
    """The confirmed ones too, so that a tick can be taken back."""
    hidden: list[str]
    defaults: dict[str, str]
    """What an empty field comes to."""

    @property
    def crashes(self) -> list[CrashPoint]:
        return crash_table(self.definition)

    @property
    def questions(self) -> list[Item]:
        """In an order that no answer changes, so that none moves while it is being typed."""
        items = {item.rule: item for item in self.review.items if item.takes_answer}
        return [items[rule] for rule in RULES if rule in items]

    @property
    def findings(self) -> Review:
        return Review(tuple(item for item in self.review.items if not item.takes_answer))

    @property
    def state(self) -> dict[str, Any]:
        """For the page's script, which marks the fields without replacing them."""
        unconfirmed = [control_of(path) for path in self.definition.assumed]
        return {"hidden": self.hidden, "defaults": self.defaults, "assumed": unconfirmed}


def preview_of(form: DefinitionForm) -> Preview:
    typed = form.settings()
    draft, readable, problems = read_leniently(typed)
    definition = form.confirm(draft)
    lacking = [path for path in REQUIRED if path not in readable]
    # The cluster knows nothing of a stand-in, and would report it as missing.
    unplaced = {"cluster": None} if "topics" in lacking else {}
    found = review_unsaved(definition.model_copy(update=unplaced))
    values = flatten(draft.as_data())
    # A setting with a value of its own stays in sight, even where it seems to have no use.
    unused = (p for p in irrelevant(draft) if p not in typed or values.get(p) == default_of(p))
    return Preview(
        definition=definition,
        review=_waiting_for(lacking, found),
        lacking=[Remark(path, LABELS[path]) for path in lacking if path not in problems],
        unreadable=[Remark(p, LABELS.get(p, p), why) for p, why in problems.items()],
        assumed=[
            Remark(path, LABELS[path], words(setting(values.get(path))))
            for path in dict.fromkeys(map(control_of, draft.assumed))
            if path in LABELS
        ],
        hidden=sorted(set(unused) - problems.keys()),
        defaults=_defaults(draft, typed),
    )


def read_leniently(typed: Settings) -> tuple[Definition, Settings, dict[str, str]]:
    """The definition, the settings that went into it, and why each of the others did not."""
    readable, problems = dict(typed), dict[str, str]()
    while True:
        try:
            return parse_definition(nest(_STAND_INS | readable)), readable, problems
        except ValidationError as error:
            found = {path: why[0] for path, why in error.message_dict.items()}
        if whole := found.pop(NON_FIELD_ERRORS, None):
            found[next((path for path in _LAST_RESORTS if path in readable), "")] = whole
        problems |= {path: why for path, why in found.items() if path in readable}
        rest = {path: value for path, value in readable.items() if path not in found}
        readable = rest if rest != readable else {}


def _waiting_for(lacking: list[str], review: Review) -> Review:
    """No verdict is given on a stand-in."""
    items = (
        replace(item, status=Status.NOT_CHECKED, evidence="Not filled in yet.", risk="", fix="")
        if item.field in lacking and not item.takes_answer
        else item
        for item in review.items
    )
    return Review(tuple(items))


def _defaults(definition: Definition, typed: Settings) -> dict[str, str]:
    derived = {
        **PROFILES[definition.profile],
        "maxPollIntervalMs": definition.poll_interval_ms,
        "heartbeatIntervalMs": definition.heartbeat_ms,
        "errorHandling.dltTopic": definition.dead_letter_topic,
        "errorHandling.dltOwner": definition.owner.team,
    }
    values = (derived if definition.is_managed else {}) | flatten(definition.as_data())
    if not definition.is_managed and definition.auto_commit is None:
        del values["ackMode"]
    return {
        path: setting(values[path])
        for path in LABELS.keys() - typed.keys() - set(REQUIRED)
        if values.get(path) is not None
    }
