"""Audit events in bulk: the scene's own, told again of every consumer, in a chain that is whole."""

import json
from datetime import timedelta
from itertools import cycle

from django.db import connection, transaction

from consumers.models import Consumer
from controlplane.accounts.roles import CHANGED
from controlplane.audit import chain
from controlplane.audit.models import AuditEvent, Head
from towpath.audit import links

_PEOPLE = 500
_EVENTS_A_ROLE_CHANGE = 200


@transaction.atomic
def fill(consumers: list[Consumer], total: int) -> None:
    head = chain.head()
    told = AuditEvent.objects.exclude(action="token.issued").order_by("pk")
    models = [event.canonical() for event in told]
    owners = cycle([{"consumer": each.name, "team": each.team.name} for each in consumers])
    columns = ", ".join(f'"{name}"' for name in (*links.FIELDS, "hash"))
    with (
        connection.cursor() as cursor,
        cursor.copy(f"copy {AuditEvent._meta.db_table} ({columns}) from stdin") as copy,
    ):
        while head.position < total:
            head.position, head.at = head.position + 1, head.at + timedelta(microseconds=10)
            telling, number = divmod(head.position, len(models))
            event = models[number] | {"position": head.position, "at": links.stamp(head.at)}
            if event["subject_id"].isdigit():
                event["subject_id"] = f"{telling}{event['subject_id']:0>4}"
            event["actor"] = f"person-{head.position % _PEOPLE}"
            if head.position % _EVENTS_A_ROLE_CHANGE == 0:
                event |= _role_change(head.position // _EVENTS_A_ROLE_CHANGE, len(consumers))
            elif event["consumer"]:
                event |= next(owners)
            head.hash = links.link_of(event).hash_after(head.hash)
            event["details"] = json.dumps(event["details"])
            copy.write_row([*(event[name] for name in links.FIELDS), head.hash])
    Head.objects.update(position=head.position, hash=head.hash, at=head.at)


def _role_change(number: int, consumers: int) -> dict[str, object]:
    turn, person = divmod(number, 1 + consumers // 2)
    before, after = ("view", "operate") if turn % 2 else ("operate", "view")
    details = {"team": "payments", "environment": "", "role": chain.changed(before, after)}
    about = {"subject": f"person-{person}", "consumer": "", "exception": ""}
    return {"action": CHANGED, "details": details, **about}
