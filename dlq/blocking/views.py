from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from consumers.models import Consumer
from consumers.skips.services import trouble_at
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission
from dlq import access
from dlq.blocking.models import BlockingRecord
from dlq.privacy.content import blocking_content


def blocking_record(request: HttpRequest, name: str, **place: Any) -> HttpResponse:
    """A part of the skip page, which asks again until the watcher has fetched the record."""
    actor, consumer = actor_of(request), get_object_or_404(Consumer, name=name)
    found = BlockingRecord.objects.filter(consumer=consumer, **place).first()
    content = found and blocking_content(actor, found)
    context = {
        "hidden": access.refusal(actor, Permission.READ_PAYLOADS, consumer),
        "found": found,
        "content": content,
        "is_awaited": not found and trouble_at(consumer, **place),
    }
    return render(request, "dlq/blocking_record.html", context)
