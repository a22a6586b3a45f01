"""From a failure group to a finished replay, through a canary that halts it."""

import re

from playwright.sync_api import expect

from tests.browser.test_whole_loop import become, follow, press, sign_in
from tests.support import until


def test_from_a_failure_group_to_a_finished_replay(page, product, service):
    owner, main, progress = (
        product.client("owner"),
        page.get_by_role("main"),
        page.locator("#progress"),
    )
    definition = {
        "name": service.name,
        "cluster": product.cluster,
        "topics": [service.topic],
        "groupId": service.name,
        "owner": {"team": product.team},
        "errorHandling": {"maxAttempts": 1},
        "replay": {"allowRepair": True},
    }
    approval = owner.post("consumers/", definition=definition)["approval"]
    product.client("reviewer").post(f"approvals/{approval['id']}/approve/")
    service.start(owner.post(f"consumers/{service.name}/tokens/")["token"])
    for _ in range(3):
        service.send("large", amount=500)
    until(lambda: len(list(owner.each("dead-letters/", consumer=service.name))) == 3)
    last, *_ = owner.each("dead-letters/", consumer=service.name)

    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/dead-letters/{last['id']}/")
    follow(page, "Repair")
    payload = page.get_by_label("Payload")
    payload.fill(payload.input_value().replace("500", "501"))
    press(page, "Save the repair")

    page.goto(f"{product.url}/dead-letters/groups/{last['group']}/")
    press(page, "Replay")
    expect(page.locator("#plan")).to_contain_text(re.compile(r"3\s+LookupError"))
    page.get_by_label("Reason").fill("The tax table is fixed")
    page.get_by_label("Canary").fill("1")
    press(page, "Ask for approval")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()

    become(page, "reviewer")
    expect(page.locator(".repair")).to_contain_text(re.compile(r"amount\s+500\s+501"))
    press(page, "Approve")
    expect(progress).to_contain_text(re.compile(r"Halted.*1 failed again\s+2 not sent", re.S))
    expect(page.locator("#records").get_by_role("link", name="dead letter")).to_have_count(1)

    service.fix()
    follow(page, "Resume")
    page.get_by_label("Reason").fill("Now it is deployed")
    press(page, "Resume the replay")
    expect(progress).to_contain_text(re.compile(r"Finished.*2 applied", re.S))
    follow(page, "Failed again")
    expect(main.locator("#records tbody tr")).to_have_count(1)
