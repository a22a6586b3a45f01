"""On-call has replayed one late payment, and has repaired a sale that now awaits its approver."""

from base64 import b64decode
from typing import Any

from controlplane.demo.client import Client
from controlplane.demo.company import Company
from controlplane.stack.product import ADMIN


def begin(company: Company) -> bool:
    """False while a failure that they need has yet to come."""
    return all([_replay_a_payment(company), _repair_a_sale(company.client("on-call"))])


def _replay_a_payment(company: Company) -> bool:
    on_call = company.client("on-call")
    if not (replay := next(on_call.each("replays/", consumer="settlement"), None)):
        timeouts = on_call.each("dead-letters/", consumer="settlement", error_class="Timeout")
        if not (letter := next((each for each in timeouts if each["source"] == "fetched"), None)):
            return False
        replay = _ask(on_call, letter, "One payment, to see whether the acquirer is back.")
    approval = on_call.get(f"replays/{replay['id']}/")["approval"]
    if approval["state"] == "pending":
        for consent in approval["consents"]:
            if consent["state"] == "pending":
                company.client(ADMIN).post(f"consents/{consent['id']}/agree/")
        company.client("reviewer").post(f"approvals/{approval['id']}/approve/")
    return True


def _repair_a_sale(on_call: Client) -> bool:
    if any(on_call.each("replays/", consumer="invoice-writer")):
        return True
    failures = on_call.each("dead-letters/", consumer="invoice-writer")
    if not (letter := next((each for each in failures if each["reason"] == "undecodable"), None)):
        return False
    shown = on_call.post(f"dead-letters/{letter['id']}/reveal/", reason="To find what is broken.")
    on_call.put(f"repairs/{letter['id']}/", payload=b64decode(shown["value"]).decode("latin-1"))
    _ask(on_call, letter, "Till 7 writes Latin-1. This is the same sale in UTF-8.")
    return True


def _ask(on_call: Client, letter: Any, reason: str) -> Any:
    choice = {"consumer": letter["consumer"], "dead_letters": [letter["id"]]}
    return on_call.post("replays/", reason=reason, **choice)
