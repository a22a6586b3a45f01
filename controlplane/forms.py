"""What the pages' forms share. A form only parses: its service validates."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model
from django.forms.renderers import TemplatesSetting
from django_filters import IsoDateTimeFilter
from django_filters.fields import IsoDateTimeField

from controlplane.errors import Conflict
from controlplane.requests import note_refusal


class Field(forms.BoundField):
    @property
    def takes_ticket(self) -> bool:
        """Every reason has a box for a ticket reference, which the audit middleware reads."""
        return isinstance(self.field, ProseField) and self.name in ("reason", "comment")

    def build_widget_attrs(
        self, attrs: dict[str, Any], widget: forms.Widget | None = None
    ) -> dict[str, Any]:
        """Dresses every widget in Tabler's classes."""
        styles = {"checkbox": "form-check-input", "select": "form-select"}
        style = styles.get(self.widget_type, "form-control")
        attrs["class"] = f"{style} is-invalid" if self.errors else style
        return super().build_widget_attrs(attrs, widget)


class Renderer(TemplatesSetting):
    form_template_name = "components/form.html"
    field_template_name = "components/field.html"
    bound_field_class = Field


class MomentInput(forms.DateTimeInput):
    input_type = "datetime-local"


class MomentField(forms.DateTimeField):
    """Gives UTC: Python reads zone offsets that PostgreSQL refuses."""

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise ValidationError(self.error_messages["invalid"], "invalid") from None


class _IsoMomentField(MomentField, IsoDateTimeField):  # type: ignore[misc]
    pass


class MomentFilter(IsoDateTimeFilter):  # type: ignore[misc]
    field_class = _IsoMomentField


class ProseField(forms.CharField):
    """A sentence or a few, such as a reason."""

    def __init__(self, *, help_text: str = "", required: bool = True) -> None:
        widget = forms.Textarea({"rows": 2})
        super().__init__(max_length=2000, widget=widget, help_text=help_text, required=required)


def fields_of(model: type[Model], *names: str) -> list[forms.Field]:
    """Form fields with the labels, choices and help of the model's."""
    return list(forms.fields_for_model(model, names).values())


def cleaned(form: forms.Form) -> dict[str, Any]:
    """For a form that is not shown again: its errors are raised."""
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form.cleaned_data


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Puts a service's refusal on the form, beside its field where the form has one."""
    try:
        yield
    except ValidationError as error:
        for field, errors in error.update_error_dict({}).items():
            form.add_error(field if field in form.fields else None, ValidationError(errors))
    except (Conflict, PermissionDenied) as error:
        note_refusal(error)
        form.add_error(None, str(error))
