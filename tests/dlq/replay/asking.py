"""Plans, asked for and looked at through the API."""

from django.db.models.functions import Now

from consumers.lag.models import Group
from controlplane.clusters.models import Cluster
from dlq.models import Replay


def post(world, consumer, user=None, path="", **body):
    body = {"consumer": consumer.name, **({} if "dead_letters" in body else {"filter": {}}), **body}
    reason = {} if path else {"reason": "Fixed"}
    return world.api(user or world.on_call).post(f"/api/v1/replays/{path}", reason | body)


def asked(world, consumer, **body):
    answer = post(world, consumer, **body)
    assert answer.status_code == 201, answer.json()
    return Replay.objects.get(pk=answer.json()["id"])


def preview(world, consumer, **body):
    answer = post(world, consumer, path="preview/", **body)
    assert answer.status_code == 200, answer.json()
    return answer.json()


def warnings(world, consumer, **body):
    return " ".join(note["text"] for note in preview(world, consumer, **body)["plan"]["warnings"])


def approve(world, replay, user=None, **body):
    path = f"/api/v1/approvals/{replay.approval_id}/approve/"
    return world.api(user or world.reviewer).post(path, body)


def observed(world, **settings):
    Cluster.objects.update(groups_listed_at=Now())
    return world.approved(mode="observed", **settings)


def reading(world, name, *topics):
    """A group, as the watcher would have found it."""
    found = {"assigned_topics": list(topics), "is_listed": True}
    return Group.objects.update_or_create(found, cluster=world.cluster, name=name)[0]


def planned(replay):
    return list(replay.items.order_by("number").values_list("dead_letter", flat=True))
