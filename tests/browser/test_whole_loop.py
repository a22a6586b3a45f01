"""From registration to history, on real servers and a real `towpath run`."""

import re
from base64 import b64decode
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support import until

HISTORY = [
    ("owner", "consumer.registered"),
    ("reviewer", "revision.approved"),
    ("owner", "token.issued"),
    ("on-call", "replay.asked"),
    ("reviewer", "replay.approved"),
    ("", "replay.sent"),
    ("", "replay.finished"),
    ("on-call", "pause.asked"),
    ("on-call", "pause.ended"),
]


def sign_in(page, product, role):
    page.goto(product.url)
    page.get_by_label("Username").fill(product.users[role]["username"])
    page.get_by_label("Password").fill(product.users[role]["password"])
    press(page, "Sign in")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


def become(page, role):
    press(page, role)


def test_the_whole_loop_in_a_browser(page, product, service):
    main = page.get_by_role("main")

    # 1. A team member registers a consumer, and a second person approves its design.
    sign_in(page, product, "owner")
    follow(page, "Register a consumer")
    page.get_by_label("Name", exact=True).fill(service.name)
    page.get_by_label("Cluster", exact=True).select_option(product.cluster)
    page.get_by_label("Topics", exact=True).fill(service.topic)
    page.get_by_label("Group id").fill(service.name)
    page.get_by_label("Team", exact=True).select_option(product.team)
    page.get_by_label("Effect", exact=True).select_option("external")
    page.get_by_label("Idempotency", exact=True).select_option("natural")
    page.get_by_label("Attempts", exact=True).fill("2")
    page.get_by_label("First wait").fill("10")
    press(page, "Submit for review")
    expect(main).to_contain_text("Is a second delivery harmless?")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    become(page, "reviewer")
    press(page, "Approve")
    expect(main).to_contain_text("Approved by reviewer")

    # 2. It runs with its token, and its page follows it live.
    become(page, "owner")
    follow(page, "Run it")
    press(page, "Issue token")
    service.start(page.locator("#secret").inner_text())
    follow(page, "Overview")
    overview = page.url
    service.send("small")
    expect(page.locator("#instances")).to_contain_text("Running")
    expect(page.locator("#timeline .assigned")).not_to_have_count(0)
    expect(page.locator("[data-chart=lag]")).to_contain_text(re.compile(r"partition \d 0"))
    expect(page.locator("[data-chart=commit_latency]")).to_contain_text(re.compile(r"p99 \d"))
    page.get_by_role("link", name="24h").click()
    expect(page.locator("[data-chart=throughput]")).to_contain_text(re.compile(r"at \d+ \w+ \d"))

    # 3. A record that keeps failing shows with its error, headers and payload.
    service.send("large", amount=9007199254740993)
    become(page, "on-call")
    follow(page, "Dead letters")
    follow(page, "LookupError")
    main.get_by_role("link", name="LookupError").click()
    for text in ("no tax rate for large", "trace-large", '"amount": 9007199254740993'):
        expect(page.locator("#drawer")).to_contain_text(text)

    # 4. On-call asks for a replay, a second person approves, and the record is handled.
    service.fix()
    follow(page, "Replay")
    page.get_by_label("Reason").fill("The tax table is fixed")
    press(page, "Ask for approval")
    become(page, "reviewer")
    assert not service.has_handled("large")
    press(page, "Approve")
    expect(page.locator("#progress")).to_contain_text(re.compile(r"Finished.*1 applied", re.S))
    assert service.has_handled("large")

    # 5. On-call pauses it, sees it confirmed, and resumes it.
    become(page, "on-call")
    page.goto(overview)
    follow(page, "Pause")
    page.get_by_label("Reason").fill("Ledger migration")
    page.get_by_label("Resume plan").fill("When the migration ends")
    press(page, "Pause")
    expect(main).to_contain_text("In effect on 1 of 1 instance")
    service.send("held")
    expect(page.locator(".figures")).to_contain_text(re.compile(r"Oldest has waited\s*[1-9]"))
    assert not service.has_handled("held")
    press(page, "Resume")
    until(lambda: service.has_handled("held"))

    # 6. An auditor finds each step.
    become(page, "auditor")
    follow(page, "History")
    expect(main.locator("tbody tr")).to_contain_text(
        [re.compile(rf"{actor}.*{action}", re.S) for actor, action in reversed(HISTORY)]
    )
    expect(main).to_contain_text("The tax table is fixed")
    expect(main).not_to_contain_text("no tax rate")


def test_the_whole_loop_through_the_api(product, service):
    owner, reviewer, on_call, auditor = map(
        product.client, ("owner", "reviewer", "on-call", "auditor")
    )
    name = service.name
    definition = {
        "name": name,
        "cluster": product.cluster,
        "topics": [service.topic],
        "groupId": name,
        "owner": {"team": product.team},
        "errorHandling": {"maxAttempts": 1},
    }
    approval = owner.post("consumers/", definition=definition)["approval"]
    reviewer.post(f"approvals/{approval['id']}/approve/", digest=approval["digest"])

    service.start(owner.post(f"consumers/{name}/tokens/")["token"])
    service.send("large", amount=500)
    [letter] = until(lambda: list(on_call.each("dead-letters/", consumer=name)))
    content = on_call.get(f"dead-letters/{letter['id']}/")["content"]
    assert b64decode(content["value"]) == b'{"order": "large", "amount": 500}'

    service.fix()
    replay = on_call.post("replays/", consumer=name, reason="Fixed", dead_letters=[letter["id"]])
    reviewer.post(f"approvals/{replay['approval']['id']}/approve/")
    until(lambda: on_call.get(f"replays/{replay['id']}/")["state"] == "finished")
    assert service.has_handled("large")
    until(lambda: on_call.get(f"consumers/{name}/")["lag"] == 0)

    deadline = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
    pause = on_call.post(
        "pauses/", consumer=name, reason="Migration", resume_plan="After it", deadline=deadline
    )
    until(lambda: on_call.get(f"pauses/{pause['id']}/")["effect"]["state"] == "in-effect")
    on_call.post(f"pauses/{pause['id']}/resume/")
    service.send("after")
    until(lambda: service.has_handled("after"))

    events = auditor.each("audit-events/", consumer=name)
    assert [(event["actor"], event["action"]) for event in events] == HISTORY[::-1]
