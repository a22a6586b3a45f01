from django import forms

from controlplane.accounts.models import User
from controlplane.exports import Format
from controlplane.forms import ProseField

_AUDITED = "Everyone can read this in the history, so quote no payload."


class NoteForm(forms.Form):
    note = ProseField(help_text="Only those who may see the payloads can read it.")


class AssignForm(forms.Form):
    assignee = forms.ModelChoiceField(
        User.objects.all(), to_field_name="username", required=False, empty_label="Nobody"
    )

    def offer(self, people: list[User]) -> None:
        """Narrows only what is listed: the service says why anyone else is refused."""
        names = [(person.username, person.username) for person in people]
        self.fields["assignee"].widget.choices = [("", "Nobody"), *names]


class DiscardForm(forms.Form):
    reason = ProseField(help_text=f"Why they need no replay. {_AUDITED}")


class RestoreForm(forms.Form):
    reason = ProseField(help_text=_AUDITED, required=False)


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=Format.choices)
    reason = ProseField(help_text=f"What the file is for. {_AUDITED}")


class ShownForm(forms.Form):
    """Holds a request to the scope that its page showed."""

    up_to = forms.IntegerField(min_value=0, max_value=2**63 - 1)
    expected = forms.IntegerField(min_value=0)
