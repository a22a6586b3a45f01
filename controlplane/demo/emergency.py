"""Last night in fulfilment: on-call undid a revision by break-glass, and nobody has reviewed it."""

from controlplane.demo.company import Company
from controlplane.stack.product import ADMIN

_CONSUMER = "stock-levels"


def break_glass(company: Company) -> None:
    owner = company.client("owner")
    first, *others = owner.each("revisions/", consumer=_CONSUMER)
    if others:
        return
    company.client(ADMIN).patch("teams/fulfilment/", allow_break_glass=True)
    second = owner.post(
        f"consumers/{_CONSUMER}/revisions/",
        definition=first["definition"] | {"maxPollRecords": 1},
        reason="Smaller batches, to spare the warehouse system.",
        ticket="CHG-1187",
    )
    company.client("reviewer").post(f"approvals/{second['approval']['id']}/approve/")
    company.client("on-call").post(
        f"revisions/{first['id']}/return-now/",
        reason="It has fallen behind ever since revision 2, and no approver answers.",
        ticket="INC-2041",
    )
