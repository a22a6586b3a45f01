import json
from unittest.mock import patch

import pytest
from confluent_kafka.admin import NewTopic
from django.core.exceptions import ImproperlyConfigured

from controlplane.accounts import services
from controlplane.audit import checking, outlets, publishing
from controlplane.audit.models import AuditEvent, Outlet
from controlplane.clusters import kafka
from tests.controlplane.audit.steps import recompute, unguarded
from tests.support import unique, until


def test_a_head_is_published_when_it_has_moved(world, events, heads_file):
    publishing.publish_head()
    publishing.publish_head()
    services.create_team(actor=world.admin, name="four")
    publishing.publish_head()
    assert [line.split()[2] for line in heads_file.read_text().splitlines()] == ["3", "4"]


def test_a_stream_waits_out_a_fault_and_repeats_rather_than_skips(
    world, events, settings, tmp_path
):
    path = tmp_path / "mounted" / "events.jsonl"
    settings.TOWPATH_AUDIT_STREAMS = [f"file:{path}"]
    publishing.stream_events()
    assert "No such file" in world.browser(world.auditor).get("/history/integrity/").text
    path.parent.mkdir()
    with patch.object(Outlet, "save", side_effect=SystemExit), pytest.raises(SystemExit):
        publishing.stream_events()
    for _ in range(2):
        publishing.stream_events()
    sent = [json.loads(line)["position"] for line in path.read_text().splitlines()]
    assert sent == [1, 2, 3, 4] * 2


def test_heads_and_events_go_to_kafka_and_a_check_reads_heads_back(kafka_world, settings):
    world, heads, stream = kafka_world, unique("heads"), unique("events")
    topics = [NewTopic(name, 3) for name in (heads, stream)]
    for made in kafka.topic_maker(world.cluster).create_topics(topics).values():
        made.result()
    until(lambda: len(kafka.describe_topics(world.cluster, [heads, stream])) == 2)
    settings.TOWPATH_AUDIT_HEADS = [f"kafka:main/{heads}"]
    settings.TOWPATH_AUDIT_STREAMS = [f"kafka:main/{stream}"]
    for name in ("one", "two", "three"):
        services.create_team(actor=world.admin, name=name)
    publishing.publish_head()
    publishing.stream_events()
    records = outlets.Topic("main", stream)._records()
    assert [json.loads(each.value())["subject"] for each in records] == ["one", "two", "three"]
    assert checking.verify().vouched_to == 3
    with unguarded():
        AuditEvent.objects.filter(position=1).update(actor="someone")
    recompute()
    assert "rewritten" in checking.verify().finding


@pytest.mark.parametrize("name", ["syslog", "file:relative.log", "kafka:topic"])
def test_a_misspelt_destination_is_refused(name):
    with pytest.raises(ImproperlyConfigured, match="kafka:CLUSTER/TOPIC"):
        outlets.destination(name)
