from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from controlplane.audit.filters import RegisterFilter
from controlplane.components import setting

register = template.Library()

_LONGEST_VALUE = 200


@register.simple_tag(takes_context=True)
def register_tab(context: template.Context, label: str, view: str) -> SafeString:
    """A tab that keeps the filters which all registers share."""
    request = context["request"]
    kept = urlencode({n: request.GET[n] for n in RegisterFilter.base_filters if request.GET.get(n)})
    current = "page" if request.resolver_match.url_name == view else "false"
    url = f"{reverse(view)}?{kept}".removesuffix("?")
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, current, label)


@register.filter
def particulars(details: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Short enough to read. The API and the exports have them whole."""
    for name, value in details.items():
        if isinstance(value, dict) and value.keys() != {"before", "after"}:
            yield from particulars(value)
        elif name == "digest":
            yield name, value[:12]
        elif isinstance(value, dict):
            yield name, f"{_short(value['before'])} \N{RIGHTWARDS ARROW} {_short(value['after'])}"
        elif value != "":
            yield name, _short(value)


def _short(value: Any) -> str:
    return Truncator(setting(value)).chars(_LONGEST_VALUE) or "none"
