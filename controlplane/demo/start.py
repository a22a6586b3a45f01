"""`towpath-server demo`."""

import contextlib
import dataclasses
import json
import time

import requests
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from controlplane.demo import emergency, legacy, replays, services, triage
from controlplane.demo.company import LOGINS, Company, set_up_company
from controlplane.demo.deployment import Deployment
from controlplane.demo.events import LOST_ORDER, PARTITIONS
from controlplane.demo.pager import start_pager
from controlplane.demo.traffic import CATALOGUE_DELAY_SECONDS
from controlplane.demo.warehouse import set_up_warehouse
from controlplane.stack import ports
from controlplane.stack.errors import StackError
from controlplane.stack.files import private_folder, towpath_home, write_private
from controlplane.stack.kafka import Kafka
from controlplane.stack.processes import PYTHON
from controlplane.stack.supervisor import Supervisor, in_background
from controlplane.stack.up import announce, named, start_product, start_server

# Bounded by size alone: records that expired between two starts would strand a consumer's offsets.
_RETENTION = {"retention.ms": "-1", "retention.bytes": "16000000", "segment.bytes": "4000000"}

_PATIENCE_SECONDS = 30

_TOUR = f"""\
Things to try. Once you have signed in, the bar above each page switches logins.
  pick-lists      fails on a product that reaches the catalogue {CATALOGUE_DELAY_SECONDS} s late.
                  As on-call, replay its dead letters; as reviewer, approve; see them handled.
  stock-book      fails on the same product, and parks its later movements. A replay frees them.
                  Backfill it from offset 0 too: its inbox lets no movement be booked twice.
  best-sellers    has no effect to repeat. As on-call, reset its offsets by a shift of -200; as
                  reviewer, approve; see its instance step out and come back.
  invoice-writer  fails in three ways that no plain replay cures. Open a KeyError, repair its
                  country, and replay it. A repaired sale already waits: as reviewer, approve it.
  settlement      fails as a Spring service does. Open a dead letter: the card number is masked,
                  and the fields that Spring dropped are back. Then search for {LOST_ORDER}.
                  Replay its timeouts: fraud-check would get them too, so admin must agree first.
                  They have an assignee, a note and one finished replay. Privacy shows a grant.
  ledger-export   stops a partition at each refund. As on-call, see the record, and skip it.
  stock-levels    falls behind on one partition in each flash sale. As on-call, pause that
                  partition alone for two minutes, set to resume by itself. On-call also undid a
                  revision of it by break-glass: as reviewer, find that under Approvals.
  search-indexer  is only observed, and has drifted: it reads a topic that it did not declare.
  order-emails    awaits approval, and starts once it has it.
  loyalty-points  is blocked by its design review.
  fraud-check     is under Unowned, with its retry groups. As owner, adopt it; as reviewer,
                  approve it, and its dead letters are read."""


def start_demo(stack: Supervisor) -> None:
    kafka = in_background(lambda: _start_kafka(stack))
    product = start_product(stack, demo=True)
    warehouse = in_background(lambda: set_up_warehouse(stack, product))
    company = set_up_company(product, kafka.result())
    services.register(company)
    emergency.break_glass(company)
    stack.progress("The shop's teams and consumers are registered")

    shop = private_folder(stack.folder / "shop")
    start_pager(company, pages := shop / "pages.txt")
    env = {"KAFKA_BOOTSTRAP_SERVERS": company.kafka}
    for name in ("traffic", "legacy"):
        command = [*PYTHON, f"controlplane.demo.{name}"]
        stack.watch(stack.clients.start(name.title(), command, env=env, cwd=shop), vital=False)

    deployment = Deployment(stack, company, shop, warehouse.result())
    # People may have changed a consumer so that it cannot start. They need the pages to mend it.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (deployment.advance() and deployment.has_reported()) and time.monotonic() < deadline:
        time.sleep(0.3)
    stack.progress("The shop is open")
    stack.publish(towpath_home() / "demo.json", json.dumps(dataclasses.asdict(company), indent=2))
    announce(stack, product, f"{_logins(company)}\n\n{_TOUR}\n\nAlerts are sent to {pages}")

    is_triaged = False
    while deployment.waiting or not is_triaged:
        time.sleep(2)
        # People may revoke the owner's token. The demo goes on.
        with contextlib.suppress(StackError, requests.RequestException):
            deployment.advance()
            is_triaged = is_triaged or (triage.begin(company) and replays.begin(company))


def _start_kafka(stack: Supervisor) -> str:
    bootstrap = named(stack, "KAFKA_BOOTSTRAP_SERVERS") or _start_private_kafka(stack)
    admin = AdminClient({"bootstrap.servers": bootstrap, "log_level": 0})
    try:
        existing = admin.list_topics(timeout=15).topics
        widths = PARTITIONS | legacy.PARTITIONS
        if missing := [name for name in widths if name not in existing]:
            topics = [NewTopic(name, widths[name], config=_RETENTION) for name in missing]
            for creation in admin.create_topics(topics).values():
                creation.result()
    except KafkaException as error:
        reason = error.args[0].str()
        raise StackError(
            f"Cannot make the shop's topics on Kafka at {bootstrap}: {reason}"
        ) from error
    return bootstrap


def _start_private_kafka(stack: Supervisor) -> str:
    """On the port of the last start if that is free, since the cluster's record holds it."""
    file = stack.folder / "kafka-port"
    last = int(file.read_text()) if file.exists() else None
    kafka = start_server(stack, Kafka, last if last and ports.is_free(last) else None)
    write_private(file, str(kafka.port))
    return kafka.bootstrap


def _logins(company: Company) -> str:
    rows = [
        ("login", "password", "who"),
        *((x.name, company.users[x.name]["password"], x.purpose) for x in LOGINS),
    ]
    return "\n".join(f"  {name:<10}{password:<22}{who}" for name, password, who in rows)
