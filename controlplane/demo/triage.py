"""Payments has begun on the acquirer's timeouts, and has let support look at them."""

import secrets
from datetime import UTC, datetime, timedelta

from controlplane.demo.company import Company
from controlplane.stack.product import ADMIN

_CONSUMER = "settlement"
_GUEST = "support"


def begin(company: Company) -> bool:
    """False while there is no such failure yet."""
    on_call = company.client("on-call")
    if any(on_call.each("dead-letter-actions/", consumer=_CONSUMER)):
        return True
    groups = on_call.each("failure-groups/", consumer=_CONSUMER, error_class="Timeout")
    # A group has its message once an original is in, and from then on it stays the same group.
    if not (group := next((each["id"] for each in groups if each["message"]), None)):
        return False
    _grant(company)
    note = "The acquirer confirms short outages. Replay these once they report a fix."
    on_call.post("dead-letter-actions/", verb="assign", group=group, assignee="owner")
    on_call.post("dead-letter-actions/", verb="note", group=group, note=note)
    return True


def _grant(company: Company) -> None:
    admin = company.client(ADMIN)
    if not admin.find(f"users/{_GUEST}/"):
        admin.post("users/", username=_GUEST, password=secrets.token_urlsafe())
        admin.post(
            "grants/",
            consumer=_CONSUMER,
            user=_GUEST,
            reason="To tell customers which payments are late.",
            expires_at=(datetime.now(UTC) + timedelta(days=7)).isoformat(),
        )
