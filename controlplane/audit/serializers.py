"""The columns of each register, for the API and the exports alike."""

from typing import Any

from rest_framework import serializers

from controlplane.audit.models import AuditEvent, Check
from towpath.audit import links


def _text(help_text: str | None = None, *, null: bool = False) -> serializers.CharField:
    return serializers.CharField(help_text=help_text, allow_blank=True, allow_null=null)


def _moment() -> serializers.DateTimeField:
    return serializers.DateTimeField(allow_null=True)


class AuditEventSerializer(serializers.ModelSerializer[AuditEvent]):
    sentence = _text()

    class Meta:
        model = AuditEvent
        fields = ["position", "at", "sentence", *links.FIELDS[2:], "hash"]


class ExceptionEntrySerializer(AuditEventSerializer):
    review = _text("Of a break-glass or a waiver: what a second person has made of it.")
    reviewed_by = _text(null=True)
    reviewed_at = _moment()
    review_comment = _text()

    class Meta(AuditEventSerializer.Meta):
        fields = [
            *AuditEventSerializer.Meta.fields,
            *("review", "reviewed_by", "reviewed_at", "review_comment"),
        ]


class EntrySerializer(serializers.Serializer[Any]):
    position = serializers.IntegerField(help_text="Of the event that asked for it.")
    kind = _text()
    subject_id = _text()
    consumer = _text()
    team = _text()
    asked_at = serializers.DateTimeField()
    asked_by = _text()
    reason = _text()
    ticket = _text()
    what = _text()
    state = _text()
    outcome = _text()
    started_at = _moment()
    ended_at = _moment()
    ended_by = _text()
    seconds = serializers.IntegerField(
        allow_null=True, help_text="From its start to its end or now."
    )
    later = serializers.ListField(child=_text(), help_text="What people did to it afterwards.")


class PauseEntrySerializer(EntrySerializer):
    owner = _text()
    deadline = _moment()
    overdue = serializers.BooleanField(help_text="It is past its deadline, or ever was.")


class ReplayEntrySerializer(EntrySerializer):
    decision = _text(null=True)
    decided_by = _text(null=True)
    decided_at = _moment()
    comment = _text()
    decision_ticket = _text()
    agreed_by = serializers.ListField(child=_text(), help_text="For other teams that it reaches.")
    exception = _text("`break-glass` or `self-approval`.")


class InterventionSerializer(PauseEntrySerializer, ReplayEntrySerializer):
    pass


class HeldRoleSerializer(serializers.Serializer[Any]):
    person = _text()
    team = _text("Empty for a role across teams.")
    environment = _text("Empty for every environment.")
    role = _text()
    since = serializers.DateTimeField()
    granted_by = _text()
    position = serializers.IntegerField(help_text="Of the event that gave it.")


class CheckSerializer(serializers.ModelSerializer[Check]):
    state = _text("`running`, `whole`, `broken`, or `unconfirmed` if heads could not be read.")
    verdict = _text()
    reach = _text()

    class Meta:
        model = Check
        fields = [
            *("id", "state", "verdict", "reach", "asked_by", "started_at", "finished_at"),
            *("total", "position", "hash", "vouched_to"),
        ]
