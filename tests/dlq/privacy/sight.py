"""What people get to see of a dead letter."""

import json
from base64 import b64decode

from dlq.models import DeadLetter
from dlq.privacy import search
from dlq.privacy.content import content_of
from dlq.privacy.rebuilding import Rebuilder
from tests.dlq.letters import stamp, store


def failed(consumer, payload, message="It failed", key=b"key", headers=(), **facts):
    value = json.dumps(payload).encode() if isinstance(payload, dict) else payload
    return store(
        consumer, value, key=key, headers=[*headers, *stamp(error_message=message, **facts)]
    )


def content(world, letter):
    return content_of(world.admin, DeadLetter.objects.get(pk=letter.pk))


def seen(world, letter, *more):
    """Every page and answer that concerns it, as an admin gets them."""
    letter, browser = DeadLetter.objects.get(pk=letter.pk), world.browser(world.admin)
    api = f"/api/v1/dead-letters/{letter.pk}/"
    urls = (
        *("/dead-letters/", "/dead-letters/?by=record", "/dead-letters/?by=event-type"),
        *(letter.get_absolute_url(), letter.group.get_absolute_url(), "/replays/ask/"),
        *("/api/v1/dead-letters/", "/api/v1/failure-groups/", api, *more),
    )
    shown = browser.get(api).json()["content"]
    encoded = [shown["key"], shown["value"], *(h["value"] for h in shown["headers"])]
    pages = [browser.get(url, follow=True) for url in urls]
    assert {page.status_code for page in pages} == {200}
    decoded = (b64decode(part or "").decode("latin-1") for part in encoded)
    return "".join([*(page.text for page in pages), *decoded])


def found(actor, value, by=search.by_text):
    return list(by(actor, DeadLetter.objects.order_by("pk"), value))


def rebuild(world):
    Rebuilder(world.cluster).step()
