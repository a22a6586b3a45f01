"""Sends a request as one caller, sees what came of it, and takes it back."""

import re
from base64 import b64encode
from dataclasses import dataclass
from html import unescape
from urllib.parse import urlsplit

from django.contrib.messages import get_messages
from django.db import connection
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from controlplane import encryption
from controlplane.accounts import tokens
from controlplane.audit import actions
from controlplane.audit.models import AuditEvent
from controlplane.idempotency.models import Receipt
from tests.controlplane.api.scene import PLANTED, undone

# What a refused request may touch. Audit events are looked at one by one.
_BOOKKEEPING = re.compile(r"audit_(?!check)|cache|django_session")
_FORM = re.compile(r'<form\b[^>]*method="post"[^>]*>')
_SPELLINGS = [PLANTED, PLANTED.encode().hex()]
_SPELLINGS += [b64encode(PLANTED[start : start + 15].encode()).decode() for start in range(3)]


@dataclass(frozen=True)
class Outcome:
    status: int
    is_refused: bool
    """It was asked to sign in, or the audit log has its refusal."""
    changed: list
    text: str
    kept: str
    """The answer that was stored for its idempotency key."""
    recorded: str = ""
    """Its audit events, but for a refusal's."""

    @property
    def posts_to(self):
        """Where its forms go. An empty address is the page's own."""
        actions = (re.search(r'action="([^"]*)"', form) for form in _FORM.findall(self.text))
        return {unescape(found[1]) if found else "" for found in actions}


def holds_payload(text):
    return any(spelling in text for spelling in _SPELLINGS)


def every_route(patterns=None, prefix=""):
    """Each route, as `route_of` names it, with its view."""
    for entry in patterns or get_resolver().url_patterns:
        route = prefix + str(entry.pattern).removeprefix("^" if prefix else "")
        if isinstance(entry, URLResolver):
            yield from every_route(entry.url_patterns, route)
        else:
            yield route, entry.callback


def route_of(address):
    return resolve(urlsplit(address).path).route


class Walker:
    """People bring a session to the pages, and a token with every scope to the API."""

    def __init__(self, scene):
        world = scene.world
        people = {"viewer": world.viewer, "operator": world.owner, "approver": world.reviewer}
        people |= {"team-admin": scene.team_admin, "other-team": world.outsider}
        people |= {"on-call": world.on_call, "auditor": world.auditor, "admin": world.admin}
        self._sessions = {name: _session(world, person) for name, person in people.items()}
        self._secrets = {name: _token(person) for name, person in people.items()}
        for name in ("admin", "operator"):
            self._secrets[f"{name}'s read-only token"] = _token(people[name], scopes=["read"])
        self._secrets["consumer's token"] = scene.consumer_secret
        tokens.note_use(tokens.find(scene.consumer_secret))
        self.callers = ["anonymous", *self._secrets]
        self._client = Client(raise_request_exception=False)
        self._digests = " union all ".join(
            f"select '{table}', md5(string_agg(t::text, '' order by t::text)) from {table} t"
            for table in connection.introspection.table_names()
            if not _BOOKKEEPING.match(table)
        )

    def add_token(self, name, person, **limits):
        self._secrets[name] = _token(person, **limits)

    def outcomes(self, rule, callers):
        with undone():
            if rule.given:
                rule.given()
            before, last_event = self._rows(), AuditEvent.objects.latest("pk").pk
            return {caller: self._try(rule, caller, before, last_event) for caller in callers}

    def _try(self, rule, caller, before, last_event):
        statements = []

        def note(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        with undone():
            with connection.execute_wrapper(note):
                answer = self._send(rule, caller)
                text = answer.getvalue().decode(errors="replace")
            if not any(re.search(r"(?i)\b(insert|update|delete)\b", sql) for sql in statements):
                return Outcome(answer.status_code, _asks_who(answer), [], text, "")
            events = list(AuditEvent.objects.filter(pk__gt=last_event))
            changed = [table for table, _ in self._rows() - before]
            changed += [event.action for event in events if event.action != actions.REFUSED]
            kept = Receipt.objects.exclude(sealed_answer=None).first()
            return Outcome(
                answer.status_code,
                _asks_who(answer) or any(event.action == actions.REFUSED for event in events),
                changed,
                text + " ".join(map(str, get_messages(answer.wsgi_request))),
                encryption.unseal(kept.sealed_answer).decode() if kept else "",
                "".join(str(e.canonical()) for e in events if e.action != actions.REFUSED),
            )

    def _send(self, rule, caller):
        client, headers = self._client, {"Idempotency-Key": "walk"}
        client.cookies.clear()
        if not rule.is_api and caller in self._sessions:
            client.cookies["towpath_session"] = self._sessions[caller]
        elif caller in self._secrets:
            headers["Authorization"] = f"Bearer {self._secrets[caller]}"
        send = getattr(client, rule.method.lower())
        if rule.body is None:
            return send(rule.path, headers=headers)
        as_json = {"content_type": "application/json"} if rule.is_api else {}
        return send(rule.path, rule.body, headers=headers, **as_json)

    def _rows(self):
        with connection.cursor() as cursor:
            cursor.execute(self._digests)
            return set(cursor)


def _asks_who(answer):
    return answer.status_code == 401 or "/sign-in/?next=" in answer.get("Location", "")


def _session(world, person):
    return world.browser(person).cookies["towpath_session"].value


def _token(person, **limits):
    issued = tokens.issue_personal(actor=person, name="walk", **limits)
    tokens.note_use(issued.token)
    return issued.secret
