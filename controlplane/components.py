"""Template tags for the small parts that many pages show. Larger ones are in `components/`."""

from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from controlplane import wording
from controlplane.clusters.models import Cluster

register = template.Library()
register.filter("count", wording.count)
register.filter("span", wording.span)

_TONES = {
    "bad": "at-risk blocked blocking down failed failed-again firing held overdue retrying "
    "unreachable refused unreviewed broken halted",
    "warn": "asked behind failing open pausing sent-back silent unconfirmed unknown warning "
    "outdated parked self-approved resuming drifted unsteady break-glass held-back stale",
    "busy": "altering resetting canary cancelling "
    "in-effect in-replay in-review paused pending sending sent starting waiting",
    "good": "active applied approved delivered duplicate healthy passed reachable resolved "
    "running safe agreed reviewed whole no-failure-seen",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


@register.filter
def tone(state: str) -> str:
    return _TONE_OF.get(state, "plain")


@register.filter
def words(name: str) -> str:
    return name.replace("-", " ").replace("_", " ")


@register.filter
def unqualified(class_name: str) -> str:
    return class_name.rpartition(".")[2]


@register.filter
def number(value: int | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,}"


@register.filter
def setting(value: Any) -> str:
    """A JSON value as a person would write it."""
    match value:
        case None:
            return "not stated"
        case bool():
            return "yes" if value else "no"
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return ", ".join(map(setting, value))
        case {"before": before, "after": after}:
            return f"{setting(before)} \N{RIGHTWARDS ARROW} {setting(after)}"
    return str(value)


@register.filter
def ticks(text: str) -> SafeString:
    """Escapes the text, and sets what stands between backticks as code."""
    parts = enumerate(escape(text).split("`"))
    return mark_safe("".join(f"<code>{part}</code>" if n % 2 else part for n, part in parts))


@register.simple_tag
def status(state: str) -> SafeString:
    return format_html('<span class="state {}">{}</span>', tone(state), words(state).capitalize())


@register.simple_tag
def environment(cluster: Cluster) -> SafeString:
    return format_html(
        '<span class="environment {0}" title="Cluster {1}">{0}</span>', cluster.environment, cluster
    )


@register.simple_tag
def moment(at: datetime) -> SafeString:
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), _absolute(at))


@register.simple_tag
def ago(at: datetime) -> SafeString:
    seconds = (timezone.now() - at).total_seconds()
    text = f"{wording.span(seconds)} ago" if seconds > 0 else f"in {wording.span(-seconds)}"
    if abs(seconds) < 1:
        text = "just now"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', at.isoformat(), _absolute(at), text
    )


@register.inclusion_tag("components/button.html")
def button(
    label: str, href: str = "", refusal: str | None = None, **options: str
) -> dict[str, Any]:
    """A link, or with no `href` a submit button. With a `refusal` it is disabled, and says why."""
    return {"label": label, "href": href, "refusal": refusal, **options}


@register.inclusion_tag("components/empty.html", takes_context=True)
def empty(context: template.Context, title: str = "", next: str = "") -> dict[str, Any]:
    """Stands in for an empty list, and says what to do next."""
    request = context["request"]
    is_filtered = "filters" in context and any(request.GET.values())
    return {"title": title, "next": next, "clear": request.path if is_filtered else None}


@register.simple_tag(takes_context=True)
def tab(context: template.Context, label: str, view: str, *args: object) -> SafeString:
    current = "page" if context["request"].resolver_match.url_name == view else "false"
    url = reverse(view, args=args)
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, current, label)


@register.inclusion_tag("components/sparkline.html")
def sparkline(values: list[int], least_top: int) -> dict[str, str]:
    top, last = max([least_top, *values]), max(1, len(values) - 1)
    points = (f"{100 * n / last:.0f},{100 - 100 * v / top:.0f}" for n, v in enumerate(values))
    return {"points": " ".join(points)}


@register.inclusion_tag("components/live.html")
def live(*regions: str) -> dict[str, str]:
    """Refreshes the elements with these ids from the page's own address."""
    return {
        "regions": ",".join(
            f"#{region}" for region in (*regions, "badge-alerts", "badge-approvals")
        )
    }


def _absolute(at: datetime) -> str:
    return f"{timezone.localtime(at):%Y-%m-%d %H:%M:%S %Z}"
