"""Registers the shop's consumers. One that is registered is left as people have changed it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import resources
from typing import Any

import yaml

from controlplane.demo.client import Client
from controlplane.demo.company import Company


@dataclass(frozen=True)
class Service:
    name: str
    reason: str
    target: str | None = None
    instances: int = 1
    approved: bool = True
    has_database: bool = False
    waiver: tuple[str, str] | None = None
    """A rule, and why it may wait."""


SERVICES = (
    Service("payment-capture", "Takes capture out of checkout.", "payments:capture", instances=2),
    Service("invoice-writer", "Replaces the nightly invoice run.", "payments:invoices"),
    Service("ledger-export", "Lets finance close the day on time.", "payments:ledger"),
    Service("settlement", "Its dead letters have had no reader."),
    Service("pick-lists", "Lets picking start as orders arrive.", "fulfilment:pick_lists"),
    Service("stock-levels", "Keeps the warehouse system in step.", "fulfilment:stock_levels"),
    Service("stock-book", "Replaces the stock cards.", "fulfilment:stock_book", has_database=True),
    Service("best-sellers", "For the new front page.", "storefront:best_sellers"),
    Service(
        "order-emails", "Takes mail out of checkout.", "storefront:order_emails", approved=False
    ),
    Service(
        "search-indexer",
        "Has run for years. Now it has an owner.",
        waiver=("auto-commit", "The nightly rebuild repairs the index until the rewrite."),
    ),
    Service("loyalty-points", "For the spring campaign.", approved=False),
)


def register(company: Company) -> None:
    owner, reviewer = company.client("owner"), company.client("reviewer")
    definitions = _definitions()
    for service in SERVICES:
        definition = {"name": service.name, "cluster": company.cluster, **definitions[service.name]}
        consumer = owner.find(f"consumers/{service.name}/") or owner.post(
            "consumers/", definition=definition, reason=service.reason
        )
        approval = consumer["approval"]
        if service.approved and consumer["latest_revision"] == 1 and approval["state"] == "pending":
            if service.waiver:
                approval = _waive(owner, service.name, *service.waiver)["approval"]
            reviewer.post(f"approvals/{approval['id']}/approve/", digest=approval["digest"])


def _waive(owner: Client, name: str, rule: str, reason: str) -> Any:
    [revision] = owner.each("revisions/", consumer=name)
    until = (datetime.now(UTC) + timedelta(days=60)).isoformat()
    return owner.post("waivers/", revision=revision["id"], rule=rule, reason=reason, until=until)


def _definitions() -> dict[str, Any]:
    text = resources.files("controlplane.demo").joinpath("definitions.yaml").read_text()
    return dict(yaml.safe_load(text)["kafkaConsumer"]["consumers"])
