import re
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from consumers.pauses.scope import topics_of
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.forms import ProseField

_RUN = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


class PartitionsField(forms.CharField):
    def clean(self, value: Any) -> list[int]:
        text = re.sub(r"\s*[-\N{EN DASH}]\s*", "-", super().clean(value))
        numbers: set[int] = set()
        for part in text.replace(",", " ").split():
            run = _RUN.fullmatch(part)
            if not run or int(run[1]) > int(run[2] or run[1]):
                raise ValidationError("Give numbers or rising ranges, such as 0, 3, 8-11.")
            numbers.update(range(int(run[1]), int(run[2] or run[1]) + 1))
        return sorted(numbers)


class TermsForm(forms.Form):
    """What a new pause and an extension share."""

    deadline = forms.IntegerField(
        label="Deadline, in minutes from now", min_value=1, max_value=1_000_000
    )
    owner = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_auditor=False).order_by("username"),
        empty_label=None,
        help_text="Who is reminded before the deadline, and answers for resuming.",
    )
    accept_loss = forms.BooleanField(
        label="Go ahead, though unread records may be deleted", required=False
    )

    def clean_deadline(self) -> datetime:
        return timezone.now() + timedelta(minutes=self.cleaned_data["deadline"])


class ExtensionForm(TermsForm):
    reason = ProseField(help_text="Why it needs longer. It must be a new reason.")
    field_order = ["reason"]


class PauseForm(TermsForm):
    topic = forms.ChoiceField(required=False)
    partitions = PartitionsField(
        required=False, max_length=1000, help_text="Such as `0, 3, 8-11`. Leave it empty for all."
    )
    reason = ProseField(help_text="Whoever finds it paused reads this first.")
    resume_plan = ProseField(help_text="What must be true before it resumes.")
    resumes_itself = forms.BooleanField(
        label="Resume by itself at the deadline",
        required=False,
        help_text="Otherwise it holds, turns overdue, and pages until someone acts.",
    )
    field_order = ["topic", "partitions", "reason", "resume_plan", "deadline", "resumes_itself"]

    def __init__(self, consumer: Consumer, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        topics = [("", "Every topic"), *((topic, topic) for topic in topics_of(consumer))]
        self.fields["topic"] = forms.ChoiceField(choices=topics, required=False)
        if not consumer.definition.is_managed:
            del self.fields["resumes_itself"]
