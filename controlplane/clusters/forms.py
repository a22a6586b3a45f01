from collections.abc import Iterator
from typing import Any

from django import forms

from controlplane.clusters.models import Cluster
from towpath.kafka.connection import Connection

_KEPT = "Never shown again."
_SECTIONS = {
    "": ("name", "environment", "bootstrap_servers", "allow_writes", "allow_self_approval"),
    "Connection": (
        *("security_protocol", "ssl_ca", "sasl_mechanism", "sasl_username", "sasl_password"),
        *("oauth_token_url", "oauth_client_id", "oauth_client_secret", "oauth_scope"),
        *("oauth_extensions", "aws_region"),
    ),
    "Mutual TLS": ("ssl_certificate", "ssl_key", "ssl_key_password"),
    "Schema Registry": ("schema_registry_url", "registry_credentials", "schema_registry_ca"),
    "Client": ("client_rack",),
}
_PEM = {"rows": 3, "spellcheck": "false", "autocomplete": "off"}


class _SecretText(forms.Textarea):
    """Like a password, it is not sent back when the form is refused."""

    def format_value(self, value: Any) -> None:
        return None


class _Pem(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        """A browser sends other line ends than it was given, which would count as a change."""
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


def _secret(label: str, help_text: str = _KEPT, widget: Any = None) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        empty_value=None,
        max_length=20_000,
        widget=widget or forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=help_text,
    )


class ClusterForm(forms.Form):
    sasl_password = _secret("Password")
    oauth_client_secret = _secret("Client secret")
    ssl_key = _secret("Client key", f"PEM text. {_KEPT}", _SecretText(_PEM))
    ssl_key_password = _secret("Key password", f"If the key is encrypted. {_KEPT}")
    registry_credentials = _secret("Schema Registry credentials", f"As USERNAME:PASSWORD. {_KEPT}")

    def __init__(self, *args: Any, stored: list[str] | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        pem = ("ssl_ca", "ssl_certificate", "schema_registry_ca")
        self.fields |= forms.fields_for_model(
            Cluster,
            Cluster.SETTINGS,
            widgets={name: forms.Textarea(_PEM) for name in pem},
            field_classes=dict.fromkeys(pem, _Pem),
        )
        for name in stored or ():
            self.fields[name].widget.attrs["placeholder"] = "Stored. Leave empty to keep it."

    def sections(self) -> Iterator[tuple[str, list[forms.BoundField], bool]]:
        """Each with whether it is open. One that holds nothing starts folded."""
        for title, names in _SECTIONS.items():
            fields = [self[name] for name in names if name in self.fields]
            yield title, fields, any(field.value() or field.errors for field in fields)

    def clean(self) -> dict[str, Any]:
        """The page hides the fields that the chosen protocol and mechanism do not use."""
        given = self.cleaned_data
        chosen = Connection(
            "", given.get("security_protocol", ""), sasl_mechanism=given.get("sasl_mechanism", "")
        )
        return {name: value for name, value in given.items() if name not in chosen.unused}


class NewClusterForm(ClusterForm):
    name = forms.CharField(help_text="Definitions name their cluster by it.")
