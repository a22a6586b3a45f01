"""Registers the shop's consumers and runs them. What is registered is left as people changed it."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from controlplane.demo.client import Client
from controlplane.demo.company import TOKEN_DAYS, Company
from controlplane.stack.files import write_private
from controlplane.stack.processes import PYTHON, Launcher, Process


@dataclass(frozen=True)
class Service:
    name: str
    reason: str
    target: str | None = None
    instances: int = 1
    approved: bool = True


SERVICES = (
    Service("payment-capture", "Takes capture out of checkout.", "payments:capture", instances=2),
    Service("invoice-writer", "Replaces the nightly invoice run.", "payments:invoices"),
    Service("pick-lists", "Lets picking start as orders arrive.", "fulfilment:pick_lists"),
    Service("stock-levels", "Keeps the warehouse system in step.", "fulfilment:stock_levels"),
    Service("best-sellers", "For the new front page.", "storefront:best_sellers"),
    Service(
        "order-emails", "Takes mail out of checkout.", "storefront:order_emails", approved=False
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
            reviewer.post(f"approvals/{approval['id']}/approve/", digest=approval["digest"])


def _definitions() -> dict[str, Any]:
    text = resources.files("controlplane.demo").joinpath("definitions.yaml").read_text()
    return dict(YAML(typ="safe").load(text)["kafkaConsumer"]["consumers"])


def is_approved(owner: Client, service: Service) -> bool:
    return owner.get(f"consumers/{service.name}/")["approved_revision"] is not None


def deploy(service: Service, company: Company, launcher: Launcher, folder: Path) -> list[Process]:
    env = {
        "KAFKA_BOOTSTRAP_SERVERS": company.kafka,
        "TOWPATH_URL": company.url,
        "TOWPATH_TOKEN": _token(service, company.client("owner"), folder),
        "TOWPATH_APP_VERSION": "1.4.0",
    }
    command = [*PYTHON, "towpath", "run", f"controlplane.demo.{service.target}"]
    return [
        launcher.start(f"{service.name}-{number}", command, env=env, cwd=folder)
        for number in range(1, service.instances + 1)
    ]


def _token(service: Service, owner: Client, folder: Path) -> str:
    file = folder / f"{service.name}-token"
    tokens = owner.each("consumer-tokens/", consumer=service.name)
    if not (file.exists() and any(t["name"] == "demo" and t["state"] == "active" for t in tokens)):
        issued = owner.post(f"consumers/{service.name}/tokens/", name="demo", days=TOKEN_DAYS)
        write_private(file, issued["token"])
    return file.read_text()
