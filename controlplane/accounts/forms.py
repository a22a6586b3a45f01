from typing import Any

from allauth.account.forms import ChangePasswordForm
from django import forms
from django.http import QueryDict

from controlplane.accounts import tokens
from controlplane.accounts.models import AcrossTeams, Role, Scope, Team, User
from controlplane.clusters.models import Cluster
from controlplane.forms import fields_of


def _password(help_text: str, required: bool) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(strip=False, widget=widget, help_text=help_text, required=required)


def _environment(label: str = "Environment", help_text: str = "") -> forms.ChoiceField:
    choices = [("", "Every environment"), *Cluster.Environment.choices]
    return forms.ChoiceField(choices=choices, required=False, label=label, help_text=help_text)


class NewPersonForm(forms.Form):
    username = forms.CharField()
    password = _password("At least 12 characters. They can change it once signed in.", True)
    is_on_call, is_auditor, is_admin = fields_of(User, "is_on_call", "is_auditor", "is_admin")


class PersonForm(forms.Form):
    is_active, is_on_call, is_auditor, is_admin = fields_of(User, *User.FLAGS)
    password = _password(
        "Leave it empty to keep the present one. A reset ends their sessions and tokens, and "
        "auditors see it as an exception.",
        False,
    )

    def __init__(self, data: QueryDict | None, person: User) -> None:
        super().__init__(data, initial={flag: getattr(person, flag) for flag in User.FLAGS})
        if person.identity:
            self.fields = {"is_active": self.fields["is_active"]}


class PasswordForm(ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = ""  # Django's is HTML, and hints are text.


class TeamForm(forms.Form):
    name = forms.CharField(help_text="Definitions name their owner by it.")


class MemberForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True, identity="").order_by("username"),
        label="Person",
        empty_label="Choose one",
    )
    role = forms.ChoiceField(
        choices=Role.choices,
        help_text="View reads dead letters. Operate also registers, pauses and asks for replays. "
        "Approve also decides on those. Administer also changes members.",
    )
    environment = _environment(help_text="Choosing one leaves their role in the others as it is.")


class MappingForm(forms.Form):
    group = forms.CharField(max_length=255, help_text="Exactly as the provider sends it.")
    role = forms.ChoiceField(
        choices=[("In a team", Role.choices), ("Across teams", AcrossTeams.choices)]
    )
    team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="Across teams")
    environment = _environment()


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it.")
    days = forms.IntegerField(label="Days until it expires", initial=tokens.DEFAULT_DAYS)


class Ticks(forms.CheckboxSelectMultiple):
    template_name = "accounts/ticks.html"


class PersonalTokenForm(TokenForm):
    scopes = forms.MultipleChoiceField(
        choices=Scope.choices,
        initial=[Scope.READ],
        widget=Ticks,
        error_messages={"required": "Choose at least one."},
    )
    team = forms.ModelChoiceField(
        Team.objects.all(), required=False, label="Acts for", empty_label="Any of your teams"
    )
    environment = _environment("Acts in")
    is_service = forms.BooleanField(
        label="Service token",
        required=False,
        help_text="For CI or Prometheus. It cannot approve or administer.",
    )
