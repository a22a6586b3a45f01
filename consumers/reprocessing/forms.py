from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from django import forms

from consumers.lag.readings import Reading
from consumers.pauses.forms import PartitionsField
from consumers.registry.models import Consumer
from consumers.reprocessing import drafts, scope
from controlplane.forms import MomentField, MomentInput, ProseField

MAX_OFFSET = 2**62
MAX_RATE = 1_000_000


def _moment(label: str, help_text: str = "") -> MomentField:
    widget = MomentInput({"step": 1}, format="%Y-%m-%dT%H:%M:%S")
    return MomentField(label=label, required=False, widget=widget, help_text=help_text)


def _offset(label: str, help_text: str = "", least: int = 0) -> forms.IntegerField:
    return forms.IntegerField(
        label=label, required=False, min_value=least, max_value=MAX_OFFSET, help_text=help_text
    )


class PlanForm(forms.Form):
    topic = forms.ChoiceField(required=False)
    partitions = PartitionsField(
        required=False, max_length=1000, help_text="Such as `0, 3, 8-11`. Leave it empty for all."
    )

    def __init__(self, consumer: Consumer, kind: str, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        topics = [("", "Every source topic"), *((t, t) for t in scope.topics_of(consumer, kind))]
        self.fields["topic"] = forms.ChoiceField(choices=topics, required=False)

    @property
    def terms(self) -> dict[str, Any]:
        terms = dict(self.cleaned_data)
        return {"topics": list(filter(None, [terms.pop("topic")])), **terms}


class ResetForm(PlanForm):
    to = forms.ChoiceField(
        label="Move to",
        choices=[
            ("", "Choose\N{HORIZONTAL ELLIPSIS}"),
            ("time", "A time"),
            ("shift", "A number of offsets back or ahead"),
            ("offset", "An offset"),
            ("earliest", "The earliest offset that Kafka holds"),
            ("latest", "The latest offset"),
        ],
    )
    time = _moment("Time (UTC)", "The group goes on from the first record at or after it.")
    shift = _offset("Shift", "On each partition. `-100` repeats the last hundred.", -MAX_OFFSET)
    offset = _offset("Offset", "The next that the group reads, on each chosen partition.")

    def clean(self) -> dict[str, Any]:
        """The page hides the fields of the other aims, so what they still hold is not meant."""
        hidden = set(drafts.AIMS) - {self.cleaned_data.get("to")}
        for name in hidden:
            self.errors.pop(name, None)
        return {name: value for name, value in self.cleaned_data.items() if name not in hidden}


def query_for_lost(readings: Sequence[Reading]) -> str:
    """Fills in the reset that gets one topic's stranded partitions going, and moves no other."""
    topic = next((reading.topic for reading in readings if reading.lost), "")
    numbers = ",".join(str(r.partition) for r in readings if r.lost and r.topic == topic)
    return urlencode({"to": "earliest", "topic": topic, "partitions": numbers})


class BackfillForm(PlanForm):
    since = _moment("From (UTC)")
    until = _moment("Until (UTC)", "Leave it empty to go up to the live group.")
    from_offset = _offset("Or from offset", "On each chosen partition.")
    to_offset = _offset("To offset", "It is included.")
    rate = forms.IntegerField(
        label="Records a second",
        min_value=1,
        max_value=MAX_RATE,
        required=False,
        initial=drafts.USUAL_RATE,
        help_text="For all instances together. Leave it empty for no limit.",
    )


class ReasonForm(forms.Form):
    reason = ProseField(help_text="The approver reads this first.")
