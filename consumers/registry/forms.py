"""The definition as a form. Each field's type, choices, limits and help come from the model."""

import re
from copy import deepcopy
from functools import cache
from typing import Any

from django import forms
from django.http import QueryDict

from consumers.registry.models import Revision
from consumers.registry.parsing import parse_definition
from controlplane.accounts.models import Team
from controlplane.clusters.models import Cluster
from controlplane.components import words
from controlplane.forms import ProseField
from towpath.changes import flatten
from towpath.definition import Definition

SECTIONS = {
    "What it reads": {
        "name": "Name",
        "description": "Description",
        "cluster": "Cluster",
        "topics": "Topics",
        "groupId": "Group id",
        "mode": "Mode",
    },
    "Who owns it": {"owner.team": "Team", "owner.contact": "Contact", "owner.runbook": "Runbook"},
    "Effect and commits": {
        "effect": "Effect",
        "idempotency.strategy": "Idempotency",
        "ackMode": "Commit strategy",
        "autoCommit": "Auto commit",
        "autoOffsetReset": "First offset",
        "lossTolerable": "Loss is tolerable",
    },
    "When a record fails": {
        "errorHandling.retryStrategy": "Retry strategy",
        "errorHandling.maxAttempts": "Attempts",
        "errorHandling.backoffMs": "First wait (ms)",
        "errorHandling.dltTopic": "Dead-letter topic",
    },
    "Payload and order": {
        "payload.format": "Format",
        "ordering.key": "Ordered by key",
        "payload.eventId": "Event id",
        "payload.eventType": "Event type",
        "concurrency": "Concurrency",
        "profile": "Profile",
    },
}
FOLDED_SECTIONS = {
    "Batches and outages": {
        "ordering.scope": "One at a time",
        "errorHandling.batchPolicy": "Batch policy",
        "maxPollRecords": "Largest batch",
        "errorHandling.outageLimitSeconds": "Outage limit (seconds)",
        "errorHandling.backoffMultiplier": "Backoff multiplier",
        "errorHandling.maxBackoffMs": "Longest wait (ms)",
    },
    "Unusual records": {
        "payload.tombstones": "Tombstones",
        "payload.unknownTypes": "Unknown types",
        "payload.eventVersion": "Event version",
        "payload.minVersion": "Oldest version",
        "payload.oldVersions": "Older versions",
    },
    "Membership": {
        "rebalancing": "Rebalancing",
        "sessionTimeoutMs": "Session timeout (ms)",
        "shutdownGraceSeconds": "Shutdown grace (seconds)",
        "staticMembership": "Static membership",
    },
    "Limits": {
        "limits.inFlightRecords": "Records in flight",
        "limits.inFlightBytes": "Bytes in flight",
        "limits.recordsPerSecond": "Records a second",
        "limits.stuckAfterSeconds": "Stuck after (seconds)",
        "observability.lagAlertSeconds": "Behind after (seconds)",
        "maxPauseMinutes": "Longest pause (minutes)",
    },
}
_LABELS = {
    path: label
    for section in (SECTIONS | FOLDED_SECTIONS).values()
    for path, label in section.items()
}
_UNSTATED = ("", "Not stated")

Sections = list[tuple[str, list[forms.BoundField]]]


class ListField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.findall(r"[^,\s]+", super().clean(value))


class DefinitionForm(forms.Form):
    reason = ProseField(required=False, help_text="What the approver should know.")
    base = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def __init__(
        self, data: QueryDict | None, teams: list[Team], start: Revision | None = None
    ) -> None:
        self._start = start.data if start else {}
        initial = {**flatten(start.data), "base": start.number} if start else {}
        super().__init__(data, initial=initial)
        self.fields |= {path: _field(path) for path in _LABELS}
        self._choose("cluster", {c.name: f"{c} ({c.environment})" for c in Cluster.objects.all()})
        self._choose("owner.team", {team.name: team.name for team in teams})
        self.fields["name"].disabled = self.fields["cluster"].disabled = start is not None

    def sections(self) -> Sections:
        return self._bound(SECTIONS)

    def folded_sections(self) -> Sections:
        return self._bound(FOLDED_SECTIONS)

    def has_folded_errors(self) -> bool:
        return any(field.errors for _, fields in self.folded_sections() for field in fields)

    def definition(self) -> Definition:
        """The starting revision with the form laid over it: what the form does not show stays."""
        data = deepcopy(self._start)
        for path in _LABELS:
            section, _, key = path.rpartition(".")
            place = data.setdefault(section, {}) if section else data
            place[key] = self.cleaned_data[path]
            if place[key] in (None, ""):
                del place[key]
        return parse_definition(data)

    def _bound(self, sections: dict[str, dict[str, str]]) -> Sections:
        return [(title, [self[path] for path in paths]) for title, paths in sections.items()]

    def _choose(self, path: str, options: dict[str, str]) -> None:
        # With several to choose from, none is chosen by default: the first might be production.
        choices = [*([] if len(options) == 1 else [("", "Choose one")]), *options.items()]
        plain = self.fields[path]
        self.fields[path] = forms.ChoiceField(
            choices=choices, label=plain.label, help_text=plain.help_text
        )


def _field(path: str) -> forms.Field:
    schema, required = _describe(path)
    default = schema.get("default")
    common: dict[str, Any] = {
        "label": _LABELS[path],
        "help_text": schema["description"],
        "initial": default,
        "required": required,
    }
    if "enum" in schema:
        choices = [(value, words(value)) for value in schema["enum"]]
        return forms.ChoiceField(choices=choices if default else [_UNSTATED, *choices], **common)
    match schema["type"]:
        case "boolean" if default is None:
            widget = forms.Select(choices=[_UNSTATED, (False, "off"), (True, "on")])
            return forms.NullBooleanField(widget=widget, **common)
        case "boolean":
            return forms.BooleanField(**common)
        case "integer":
            least, most = schema.get("minimum"), schema.get("maximum")
            return forms.IntegerField(min_value=least, max_value=most, **common)
        case "number":
            return forms.FloatField(max_value=schema.get("maximum"), **common)
        case "array":
            return ListField(**common | {"help_text": "One or more, with commas between them."})
    return forms.CharField(max_length=schema.get("maxLength"), **common)


@cache
def _schema() -> dict[str, Any]:
    return Definition.model_json_schema()


def _describe(path: str) -> tuple[dict[str, Any], bool]:
    """A field's JSON Schema, with `or None` taken off, and whether the field is required."""
    section, _, key = path.rpartition(".")
    parent = _schema()
    if section:
        parent = parent["$defs"][parent["properties"][section]["$ref"].rpartition("/")[2]]
    schema = parent["properties"][key]
    return schema | schema.get("anyOf", [{}])[0], key in parent.get("required", ())
