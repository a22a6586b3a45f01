from typing import Any

from allauth.account.forms import ChangePasswordForm
from django import forms

from controlplane.accounts import tokens
from controlplane.accounts.models import Role, User
from controlplane.forms import fields_of


def _password(help_text: str, required: bool) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(strip=False, widget=widget, help_text=help_text, required=required)


class NewPersonForm(forms.Form):
    username = forms.CharField()
    password = _password("At least 12 characters. They can change it once signed in.", True)
    is_on_call, is_auditor, is_admin = fields_of(User, "is_on_call", "is_auditor", "is_admin")


class PersonForm(forms.Form):
    is_active, is_on_call, is_auditor, is_admin = fields_of(User, *User.FLAGS)
    password = _password("Leave it empty to keep the present one.", False)


class PasswordForm(ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = ""  # Django's is HTML, and hints are text.


class TeamForm(forms.Form):
    name = forms.CharField(help_text="Definitions name their owner by it.")


class MemberForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        label="Person",
        empty_label="Choose one",
    )
    role = forms.ChoiceField(
        choices=Role.choices,
        help_text="View reads dead letters. Operate also registers, pauses and asks for replays. "
        "Approve also decides on those. Administer also changes members.",
    )


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it.")
    days = forms.IntegerField(label="Days until it expires", initial=tokens.DEFAULT_DAYS)
