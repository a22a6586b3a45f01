"""Towpath's processes outlive the servers under them, and pick up again."""

from contextlib import closing, suppress
from datetime import UTC, datetime

from controlplane.demo.company import set_up_company
from controlplane.stack.errors import StackError
from controlplane.stack.ports import free_port
from controlplane.stack.processes import Launcher
from controlplane.stack.product import Product
from tests.support import until


def test_every_process_survives_restarts_of_kafka_and_postgresql(
    own_kafka, own_postgres, valkey, tmp_path
):
    with closing(Launcher(tmp_path)) as launcher:
        product = Product(
            launcher,
            tmp_path / "secrets",
            port=free_port(),
            database_url=own_postgres.create_database(),
            broker_url=valkey.url_of(2),
            demo=True,
        )
        product.start()
        company = set_up_company(product, own_kafka.bootstrap)
        owner, reviewer = company.client("owner"), company.client("reviewer")
        definition = {
            "name": "mailer",
            "cluster": company.cluster,
            "topics": [own_kafka.create_topic()],
            "groupId": "mailer",
            "owner": {"team": company.team},
        }
        approval = owner.post("consumers/", definition=definition)["approval"]
        reviewer.post(f"approvals/{approval['id']}/approve/")

        def wait_for_a_new_reading():
            since = datetime.now(UTC)

            def is_read_again():
                for process in product.processes.values():
                    assert process.running, process.failure()
                with suppress(StackError):
                    at = owner.get("groups/")["results"][0]["sampled_at"]
                    return at and datetime.fromisoformat(at) > since

            until(is_read_again, 90)

        wait_for_a_new_reading()
        for server in (own_kafka, own_postgres):
            server.kill()
            server.start()
            wait_for_a_new_reading()

        # A replay needs the watcher's ingest and the Celery worker.
        own_kafka.produce("mailer.dlt", [{"value": "{}"}])
        until(lambda: list(owner.each("dead-letters/")), 60)
        replay = owner.post("replays/", consumer="mailer", filter={}, reason="Fixed")
        reviewer.post(f"approvals/{replay['approval']['id']}/approve/")
        until(lambda: owner.get(f"replays/{replay['id']}/")["sent"], 60)
