"""Metrics, probes, logs and reports."""

import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from controlplane.stack.ports import free_port
from tests.support import until
from towpath.server import Server

SECRET = "4111-1111-1111-1111"
SERVICE = """
    @consumer.on("order.placed")
    def handle(event: dict, ctx):
        if event.get("slow"):
            time.sleep(0.3)
        if event.get("card"):
            raise ValueError(f"bad card {event['card']}")
"""


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, ""
    except OSError:
        return None, ""


def samples(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return [sample for family in families for sample in family.samples]


def test_metrics_count_what_happened_under_bounded_labels(rig):
    rig.define()
    placed = {"eventType": "order.placed"}
    invented = [{"eventType": f"invented-{n}"} for n in range(20)]
    rig.send([*[placed] * 300, placed | {"slow": 1}, placed | {"card": "x"}, *invented])
    rig.spawn(SERVICE, "--host", "127.0.0.1", "--port", str(port := free_port()))
    rig.await_commit(322)

    def value(name, **labels):
        name, wanted = f"towpath_consumer_{name}", {"group": rig.group, **labels}.items()
        found = [s.value for s in samples(port) if s.name == name and wanted <= s.labels.items()]
        return sum(found) if found else None

    until(lambda: value("lag", topic=rig.topic, partition="0") == 0)
    until(lambda: value("poll_idle_ratio") and value("fetch_seconds"))
    assert value("records_received_total", topic=rig.topic) == 322
    assert value("records_processed_total", event_type="order.placed", outcome="applied") == 301
    assert value("records_processed_total", outcome="failed") == 21
    assert value("dead_letters_total", reason="unhandled") == 20
    assert value("retries_total", reason="error") == 2
    assert value("acks_total") == 322
    assert value("handler_seconds_count") - value("handler_seconds_bucket", le="0.25") == 1
    assert value("handler_seconds_count") == 304
    assert value("commit_seconds_count") == value("commits_total") > 0
    assert (value("rebalances_total"), value("assigned_partitions"), value("paused")) == (1, 2, 0)
    assert {s.labels.get("event_type") for s in samples(port)} == {None, "order.placed", "other"}


def test_an_instance_is_ready_only_while_it_is_in_its_group_and_not_stopping(rig):
    rig.define()
    process = rig.spawn(
        """
        @consumer.on_start
        def warm_up():
            while not os.path.exists("warm"):
                time.sleep(0.01)

        consumer.on(lambda event, ctx: (note(event), time.sleep(600)))
        """,
        *("--host", "127.0.0.1", "--port", str(port := free_port())),
    )

    def probes():
        return get(port, "/healthz")[0], get(port, "/readyz")[0]

    until(lambda: probes() == (200, 503))
    (rig.folder / "warm").touch()
    rig.send([1])
    until(lambda: probes() == (200, 200) and rig.notes())
    process.terminate()
    until(lambda: probes() == (200, 503))


def test_payloads_stay_private_in_logs_metrics_and_reports(rig, control_plane):
    rig.define()
    rig.approve()
    rig.send([{"eventType": "order.placed", "card": SECRET}, {"eventType": SECRET}], key=str)
    rig.kafka.produce(rig.topic, [{"value": SECRET + "{"}])
    process = rig.spawn(
        SERVICE,
        *("--host", "127.0.0.1", "--port", str(port := free_port()), "--log-level", "debug"),
        TOWPATH_URL=control_plane.url,
        TOWPATH_TOKEN="token",
    )
    rig.await_commit(3)
    metrics = get(port, "/metrics")[1]
    process.terminate()
    process.wait(30)
    log = process.log()
    for event in ("Assigned", "runs again in", "is undecodable", "went to", "Draining", "Gave up"):
        assert event in log
    assert control_plane.reports[-1].total("dead_letters") == 3
    assert SECRET not in log + metrics + repr(control_plane.reports)


def test_events_are_sent_again_until_a_report_is_accepted_and_the_last_says_stopped(
    rig, control_plane
):
    rig.define(partitions=2)
    rig.approve()
    rig.send(range(10))
    rig.consumer.on(lambda event, ctx: None)
    control_plane.refusing = True
    instance = rig.start(server=Server(control_plane.url, "token"), app_version="1.2.3")
    until(lambda: any(e.kind == "assigned" for r in control_plane.refused for e in r.events))
    control_plane.refusing = False
    rig.await_commit(10)
    until(lambda: any(report.state == "running" for report in control_plane.reports))
    instance.shut_down()
    reports = control_plane.reports
    kinds = [event.kind for report in reports for event in report.events]
    assert kinds == ["started", "assigned", "revoked", "stopped"]
    assert {report.revision for report in control_plane.refused} == {1}
    last = reports[-1]
    assert (last.state, last.app_version, last.total("records_processed")) == (
        "stopped",
        "1.2.3",
        10,
    )
    assert sum(last.buckets("commit_seconds")) > 0
