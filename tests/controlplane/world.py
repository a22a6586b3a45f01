"""A standing cast for the control plane's tests, and the calls that they share."""

from datetime import UTC, datetime, timedelta

import msgspec
from django.db.models.functions import Now
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from consumers.registry import services as registry
from controlplane.accounts import tokens
from controlplane.accounts.models import Team, User
from controlplane.approvals import services as approvals
from controlplane.clusters.models import Cluster
from controlplane.jobs import leases
from controlplane.jobs.models import Job
from tests.support import unique
from towpath.definition import Definition
from towpath.wire.report import PATH, Report

STARTED = datetime(2026, 1, 1, tzinfo=UTC)


class World:
    def __init__(self, servers="127.0.0.1:0"):
        self.team = Team.objects.create(name="payments")
        self.other_team = Team.objects.create(name="search")
        self.cluster = Cluster.objects.create(
            name="main", environment="staging", bootstrap_servers=servers, allow_writes=True
        )
        self.viewer = self._person("viewer", self.team, "view")
        self.owner = self._person("owner", self.team, "operate")
        self.reviewer = self._person("reviewer", self.team, "approve")
        self.outsider = self._person("outsider", self.other_team, "administer")
        self.on_call = User.objects.create(username="on-call", is_on_call=True)
        self.auditor = User.objects.create(username="auditor", is_auditor=True)
        self.admin = User.objects.create(username="admin", is_admin=True)

    def _person(self, name, team, role):
        user = User.objects.create(username=name)
        user.memberships.create(team=team, role=role)
        return user

    def data(self, **settings):
        name = settings.setdefault("name", unique("consumer"))
        basics = {"cluster": "main", "topics": ["orders"], "groupId": name, "effect": "none"}
        return {**basics, "owner": {"team": "payments"}, **settings}

    def register(self, actor=None, **settings):
        definition = Definition.model_validate(self.data(**settings))
        return registry.register(actor=actor or self.owner, definition=definition)

    def revise(self, consumer, **settings):
        definition = Definition.model_validate({**consumer.definition.as_data(), **settings})
        return registry.revise(actor=self.owner, consumer=consumer, definition=definition)

    def approve(self, subject):
        approvals.approve(actor=self.reviewer, approval=subject.approval)

    def approved(self, **settings):
        consumer = self.register(**settings)
        self.approve(consumer.latest)
        consumer.refresh_from_db()
        return consumer

    def api(self, user):
        return _in_use(tokens.issue_personal(actor=user, name="test"))

    def browser(self, user):
        client = Client()
        client.force_login(user)
        return client

    def reporter(self, consumer):
        return _in_use(registry.issue_token(actor=self.owner, consumer=consumer))

    def report(self, consumer, sequence=1, instance="one", client=None, **fields):
        report = Report(
            consumer=consumer.name,
            instance=instance,
            sequence=sequence,
            started_at=STARTED,
            sent_at=STARTED + timedelta(seconds=5 * sequence),
            **{"state": "running", "revision": 1, "control_version": 1, **fields},
        )
        client = client or self.reporter(consumer)
        return client.post(PATH, msgspec.json.encode(report), content_type="application/json")

    def observe(self, consumer, readings, age=0):
        """Stands in for the watcher, where a test needs no broker."""
        group = consumer.group
        group.partitions = msgspec.to_builtins(readings)
        group.members = sorted({reading.owner for reading in readings} - {None})
        group.lag = sum(reading.lag or 0 for reading in readings)
        group.sampled_at = timezone.now() - timedelta(seconds=age)
        group.save()


def _in_use(issued):
    """Noting a token's first use costs a query, which would upset tests that count them."""
    tokens.note_use(issued.token)
    return bearer(issued.secret)


def bearer(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def errors(response):
    """An API refusal's sentences, by field."""
    return {error["attr"]: error["detail"] for error in response.json()["errors"]}


def run_jobs():
    """One step of each unfinished job, as if its wait or its lease had run out."""
    unfinished = Job.objects.filter(finished_at=None)
    unfinished.update(due_at=Now())
    for job in unfinished.order_by("pk"):
        leases.run_step(job.pk)
