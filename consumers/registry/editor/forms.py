"""The definition as a form. Settings are flat here: a value for each dotted path."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from consumers.registry.editor.fields import field_for
from consumers.registry.editor.layout import FOLDED_SECTIONS, LABELS, SECTIONS, control_of
from consumers.registry.models import Consumer
from consumers.registry.parsing import parse_definition
from controlplane.accounts.models import Team
from controlplane.clusters.models import Cluster
from controlplane.components import words
from controlplane.forms import ProseField
from towpath.changes import nest
from towpath.definition import Definition
from towpath.review import RULES

Settings = dict[str, Any]
Sections = list[tuple[str, list[forms.BoundField]]]

REQUIRED = ("name", "cluster", "topics", "groupId", "owner.team")
_ANSWERS = [f"answers.{rule}" for rule in RULES]
_BOTH = "+auto"
"""Marks a commit strategy that has auto commit on as well, as a file can."""


class StartField(forms.JSONField):
    def clean(self, value: Any) -> Settings:
        settings = super().clean(value) or {}
        if not isinstance(settings, dict) or not isinstance(settings.get("assumed", []), list):
            raise ValidationError("The page is damaged. Open it again.")
        return settings


class DefinitionForm(forms.Form):
    reason = ProseField(required=False, help_text="What the approver should know.")
    base = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=1)
    start = StartField(widget=forms.HiddenInput, required=False)
    """The settings that the page opened with, by which it is told what was touched."""
    confirmed = forms.MultipleChoiceField(
        choices=[(path, path) for path in (*LABELS, "autoCommit")], required=False
    )

    def __init__(
        self,
        data: QueryDict | dict[str, Any] | None,
        teams: list[Team],
        consumer: Consumer | None = None,
    ) -> None:
        super().__init__(data)
        self.consumer = consumer
        self.fields |= {path: field_for(path) for path in LABELS}
        self.fields |= {path: ProseField(required=False) for path in _ANSWERS}
        self._choose("cluster", {c.name: f"{c} ({c.environment})" for c in Cluster.objects.all()})
        self._choose("owner.team", {team.name: team.name for team in teams})
        for path in REQUIRED:
            self.fields[path].required = True
        if consumer:
            self.initial = {"name": consumer.name, "cluster": consumer.cluster.name}
            self.fields["name"].disabled = self.fields["cluster"].disabled = True
        self._offer_both(self["ackMode"].data)

    def show(self, settings: Settings, **others: Any) -> None:
        """Fills an unbound form."""
        commits = _commit_choice(settings)
        self.initial = {**settings, **self.initial, **others, "start": settings, "ackMode": commits}
        self._offer_both(commits)

    def sections(self) -> Sections:
        return self._bound(SECTIONS)

    def folded_sections(self) -> Sections:
        return self._bound(FOLDED_SECTIONS)

    def settings(self) -> Settings:
        """What the form holds, leaving out what its own fields refuse. Every assumption that was
        not typed over is still listed: `confirm` takes off those that were ticked."""
        if not self.is_bound:
            shown = {path: self[path].initial for path in LABELS if path != "ackMode"}
            return _stated(self.initial.get("start", {}) | shown)
        self.is_valid()
        typed, start = self.cleaned_data, self.cleaned_data.get("start", {})
        settings = {path: value for path, value in start.items() if path in _ANSWERS}
        for path in self.fields:
            if path in LABELS:
                is_kept = path in start and self._is_untouched(path, start)
                settings[path] = start[path] if is_kept else typed.get(path)
            elif path in _ANSWERS and path in self.data and path in typed:
                settings[path] = typed[path].replace("\r\n", "\n")
        if self._is_untouched("ackMode", start):
            settings |= {path: start.get(path) for path in ("ackMode", "autoCommit")}
        elif choice := typed.get("ackMode"):
            is_auto = choice == "auto" or choice.endswith(_BOTH)
            settings |= {"ackMode": choice.removesuffix(_BOTH), "autoCommit": is_auto}
        if settings["mode"] != "observed":
            settings["client"] = None
        paths = [path for path in start.get("assumed", []) if isinstance(path, str)]
        settings["assumed"] = [
            path for path in paths if path in start and self._is_untouched(control_of(path), start)
        ]
        return _stated(settings)

    def confirm(self, definition: Definition) -> Definition:
        ticked = self["confirmed"].value() or ()
        assumed = tuple(path for path in definition.assumed if control_of(path) not in ticked)
        return definition.model_copy(update={"assumed": assumed})

    def definition(self) -> Definition:
        return self.confirm(parse_definition(nest(self.settings())))

    def _is_untouched(self, path: str, start: Settings) -> bool:
        if path not in LABELS:
            return True
        field, typed = self.fields[path], self.cleaned_data.get(path)
        if path == "ackMode":
            return typed == _commit_choice(start)
        return field.prepare_value(start[path]) in (typed, self[path].data)

    def _bound(self, sections: dict[str, dict[str, str]]) -> Sections:
        return [(title, [self[path] for path in paths]) for title, paths in sections.items()]

    def _choose(self, path: str, options: dict[str, str]) -> None:
        # With several to choose from, none is chosen by default: the first might be production.
        only = next(iter(options)) if len(options) == 1 else None
        plain = self.fields[path]
        self.fields[path] = forms.ChoiceField(
            choices=[*([] if only else [("", "Choose one")]), *options.items()],
            initial=only,
            label=plain.label,
            help_text=plain.help_text,
        )

    def _offer_both(self, choice: str | None) -> None:
        if choice and choice.endswith(_BOTH):
            label = f"{words(choice.removesuffix(_BOTH))}, with auto commit on"
            self.fields["ackMode"].choices += [(choice, label)]  # type: ignore[attr-defined]


def _commit_choice(settings: Settings) -> str:
    """One control stands for `ackMode` and `autoCommit`."""
    mode, is_auto = str(settings.get("ackMode", "manual")), settings.get("autoCommit")
    if is_auto and mode != "auto":
        return mode + _BOTH
    return "" if is_auto is None and mode == "manual" else mode


def _stated(settings: Settings) -> Settings:
    return {path: value for path, value in settings.items() if value not in (None, "", [])}
