"""A replay into a real consumer that nobody has fixed."""

from playwright.sync_api import expect

from tests.browser.test_whole_loop import sign_in
from tests.support import until


def test_a_replay_into_a_broken_consumer_halts_at_its_canary(page, product, service, kafka):
    owner, reviewer, on_call = map(product.client, ("owner", "reviewer", "on-call"))
    name, orders = service.name, [f"order-{number}" for number in range(5)]
    definition = {
        "name": name,
        "cluster": product.cluster,
        "topics": [service.topic],
        "groupId": name,
        "owner": {"team": product.team},
        "errorHandling": {"maxAttempts": 1},
    }
    approval = owner.post("consumers/", definition=definition)["approval"]
    reviewer.post(f"approvals/{approval['id']}/approve/")
    service.start(owner.post(f"consumers/{name}/tokens/")["token"])
    for order in orders:
        service.send(order, amount=500)
    until(lambda: len(list(on_call.each("dead-letters/", consumer=name))) == 5)

    replay = on_call.post("replays/", consumer=name, reason="Hopeful", filter={}, canary=1)
    reviewer.post(f"approvals/{replay['approval']['id']}/approve/")
    path = f"replays/{replay['id']}/"
    until(lambda: on_call.get(path)["state"] == "halted")
    assert len(kafka.read(f"{name}.replay")) == 1
    assert [alert["consumer"] for alert in on_call.each("alerts/", kind="replay-halted")] == [name]
    until(lambda: any(i["failed_as"] for i in on_call.each("replay-items/", replay=replay["id"])))
    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/{path}")
    expect(page.get_by_role("main")).to_contain_text("Its canary failed again: 1 of 1 record.")

    service.fix()
    on_call.post(f"{path}resume/", reason="The fix is out")
    until(lambda: on_call.get(path)["state"] == "finished")
    assert on_call.get(path)["outcomes"] == {"applied": 4, "failed": 1}
    assert sum(map(service.has_handled, orders)) == 4
    assert len(kafka.read(service.topic)) == 5, "another group on the source gets nothing new"
