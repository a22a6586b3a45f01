"""One of everything that a URL can name, all in the payments team and asked for by its operator."""

import json
from contextlib import closing, contextmanager
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from consumers.lag.models import Rebalance
from consumers.models import Group
from consumers.registry import services as registry
from controlplane.accounts import tokens
from controlplane.accounts.models import User
from controlplane.alerts.models import Alert
from controlplane.approvals import consents
from controlplane.audit.models import AuditEvent, Check
from controlplane.clusters.models import Cluster
from dlq.blocking.fetching import Fetcher
from dlq.blocking.models import BlockingRecord
from dlq.ingest.models import Loss
from dlq.models import Action
from tests.consumers.reprocessing.conftest import Site
from tests.consumers.test_problems import problem
from tests.consumers.test_waivers import OVERLOADED, RULE
from tests.dlq.letters import store

PLANTED = "plantedpayloadvalue"
PASSWORD = "long enough to pass"
WEBHOOK = "json://hooks.test/alerts"
WHY = {"reason": "It is needed"}


def soon(**span):
    return (timezone.now() + timedelta(**span)).isoformat()


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Scene:
    def __init__(self, world, kafka):
        self.world, self.kafka = world, kafka
        self._operator, self._admin = world.api(world.owner), world.api(world.admin)
        self._people()
        self._plans()  # First, since finishing a reset runs every job.
        self._consumers()
        self._dead_letters()
        self._operations()

    def make(self, path, by=None, **body):
        answer = (by or self._operator).post(f"/api/v1/{path}/", body)
        assert answer.status_code < 300, (path, answer.json())
        return answer.json()

    def _people(self):
        world = self.world
        self.team_admin = User.objects.create(username="team-admin")
        self.team_admin.memberships.create(team=world.team, role="administer")
        cast = [each for each in vars(world).values() if isinstance(each, User)]
        for person in (*cast, self.team_admin):
            person.set_password(PASSWORD)
            person.save()
        self.newcomer = User.objects.create(username="newcomer")
        self.member = User.objects.create(username="member")
        self.membership = self.member.memberships.create(team=world.team, role="view").pk
        self.mapping = self.make("group-mappings", self._admin, group="sre", role="on-call")["id"]
        self.token = tokens.issue_personal(actor=world.owner, name="spare").token.pk
        world.team.allow_break_glass = True
        world.team.save()
        Cluster.objects.create(
            name="prod", environment="production", bootstrap_servers=self.kafka.bootstrap
        )

    def _plans(self):
        observed = Site(self.world, self.kafka, mode="observed", autoCommit=False)
        self.finished_reset = observed.run(observed.approved("reset", to="earliest")).pk
        self.observed = observed.consumer
        self.idle = Site(self.world, self.kafka).consumer
        self.reset = Site(self.world, self.kafka).approved("reset", to="earliest").pk
        self.backfill = Site(self.world, self.kafka).approved("backfill", from_offset=0).pk

    def _consumers(self):
        world = self.world
        self.topic = self.kafka.create_topic(partitions=1)
        self.consumer = world.approved(topics=[self.topic], replay={"allowRepair": True})
        self.first_revision = self.consumer.latest.pk
        world.approve(world.revise(self.consumer, concurrency=2))
        self.consumer.refresh_from_db()
        issued = registry.issue_token(actor=world.owner, consumer=self.consumer)
        self.consumer_token, self.consumer_secret = issued.token.pk, issued.secret
        self.proposal = world.register().latest.approval
        self.shared = world.register().latest.approval
        self.consent = consents.require(self.shared, world.other_team, "They read it too.").pk
        self.blocked, waived = (world.register(**OVERLOADED).latest for _ in range(2))
        self.waiver = self.make("waivers", revision=waived.pk, rule=RULE, until=soon(days=1), **WHY)
        self.promotion = self.make("promotions", consumer=self.idle.name, cluster="prod")["id"]
        facts = {"committed_topics": ["orders"], "is_listed": True, "sampled_at": timezone.now()}
        self.group = Group.objects.create(cluster=world.cluster, name="unowned", **facts).pk
        self.rebalance = Rebalance.objects.create(group_id=self.group, began_at=timezone.now()).pk

    def _dead_letters(self):
        name, value = self.consumer.name, json.dumps({"amount": 1, "card": PLANTED}).encode()
        letters = [store(self.consumer, value, PLANTED, PLANTED.encode()) for _ in range(5)]
        self.letter, self.repaired, replayed, asked, self.discarded = (row.pk for row in letters)
        self.failure_group = letters[0].group_id
        store(self.consumer, key=b"erasable")
        for pk in (self.repaired, asked):
            edited = json.dumps({"amount": 2, "card": PLANTED * 2})
            assert self._operator.put(f"/api/v1/repairs/{pk}/", {"payload": edited}).data["changes"]
        sending = self.make("replays", consumer=name, dead_letters=[replayed], **WHY)
        self.replay, self.emergency = sending["id"], sending["approval"]["id"]
        self.make(f"approvals/{self.emergency}/break-glass", **WHY)
        self.pending_replay = self.make("replays", consumer=name, dead_letters=[asked], **WHY)["id"]
        plain = [store(self.consumer).pk]
        self.urgent = self.make("replays", consumer=name, dead_letters=plain, **WHY)["approval"]
        self.make("dead-letter-actions", verb="discard", dead_letters=[self.discarded], **WHY)
        self.make("dead-letter-actions", verb="note", note=PLANTED, group=self.failure_group)
        noted = self.make("dead-letter-actions", verb="note", note=PLANTED, filter={"key": PLANTED})
        self.action = noted["id"]
        self.make(f"dead-letters/{self.letter}/reveal", **WHY)
        self.loss = Loss.objects.create(
            consumer=self.consumer, partition=0, first_offset=0, records=1, before_first_read=True
        ).pk
        grant = {"consumer": name, "user": "member", "expires_at": soon(days=1), **WHY}
        self.grant = self.make("grants", self._admin, **grant)["id"]

    def _operations(self):
        world, name = self.world, self.consumer.name
        self.kafka.produce(self.topic, [{"key": PLANTED, "value": json.dumps([PLANTED])}] * 2)
        self.report_stuck(sequence=1)
        with closing(Fetcher(world.cluster)) as fetcher:
            fetcher.step()
        self.blocking_record = BlockingRecord.objects.get(offset=0).pk
        self.make("skips", consumer=name, topic=self.topic, partition=0, offset=1, **WHY)
        terms = {"resume_plan": "Later", "deadline": soon(minutes=10), "reason": "Migration"}
        self.pause = self.make("pauses", consumer=self.idle.name, **terms)["id"]
        self.alert = Alert.objects.create(
            kind="lag-age",
            cluster=world.cluster,
            team=world.team,
            consumer=name,
            subject=name,
            url="/",
        ).pk
        self.channel, tested = (
            self.make("channels", name=each, url=WEBHOOK, team="payments")["id"] for each in "ab"
        )
        self.make(f"channels/{tested}/test")
        self.make("audit-checks", self._admin)
        self.private_event = AuditEvent.objects.filter(consumer="").first().pk

    def first_of(self, resource):
        """The address of a row that anyone who may list them can see."""
        path = f"/api/v1/{resource}/"
        rows = (
            self._operator.get(path).json().get("results") or self._admin.get(path).data["results"]
        )
        return f"{path}{rows[0].get('id') or rows[0]['position']}/"

    def report_stuck(self, sequence=2):
        """A report goes stale while the walk goes on."""
        stuck = [problem("stuck", topic=self.topic, partition=0, offset=n) for n in (0, 1)]
        self.world.report(self.consumer, sequence, revision=2, problems=stuck)

    def keep_action_running(self):
        Action.objects.filter(pk=self.action).update(state="running", ended_at=None)

    def finish_check(self):
        Check.objects.update(finished_at=timezone.now())
