"""A request that comes twice is carried out once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.db.models import F

from consumers.models import Pause
from consumers.reprocessing.models import Backfill, Reset
from controlplane.accounts.models import Team, Token
from controlplane.idempotency.models import Receipt
from controlplane.idempotency.tasks import forget
from dlq.models import Action, Replay
from tests.consumers.reprocessing.conftest import Site
from tests.controlplane.api.scene import PASSWORD, WHY, soon
from tests.controlplane.world import World, errors
from tests.dlq.letters import store

KEY = {"Idempotency-Key": "8e03978e"}


def add_team(api, name="new", headers=KEY):
    return api.post("/api/v1/teams/", {"name": name}, headers=headers)


def at_once(send, clients):
    start = Barrier(len(clients))

    def one(client):
        start.wait()
        try:
            return send(client)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(one, clients))


def copies(api, number=4):
    return [type(api)(**api.defaults) for _ in range(number)]


def test_a_key_gives_the_first_answer_though_things_have_changed(world):
    api = world.api(world.admin)
    first = add_team(api)
    Team.objects.update(allow_break_glass=True)
    again = add_team(api)
    assert (again.status_code, again.content) == (201, first.content)
    assert [answer.get("Idempotent-Replayed") for answer in (first, again)] == [None, "true"]


def test_a_key_is_refused_for_another_body_or_address(world):
    api = world.api(world.admin)
    add_team(api)
    assert add_team(api, "other").status_code == 422
    assert api.post("/api/v1/tokens/", {"name": "new"}, headers=KEY).status_code == 422
    assert not Team.objects.filter(name="other").exists()


def test_a_key_belongs_to_its_caller(world):
    add_team(world.api(world.admin))
    assert add_team(world.api(world.viewer)).status_code == 403
    assert add_team(world.api(world.admin), "other").status_code == 201


def test_a_refusal_leaves_the_key_free(world):
    api = world.api(world.admin)
    assert [add_team(api, name).status_code for name in ("payments", "new")] == [400, 201]


@pytest.mark.parametrize("key", ["", "two words", "k" * 256])
def test_an_unusable_key_is_refused(world, key):
    answer = add_team(world.api(world.admin), headers={"Idempotency-Key": key})
    assert list(errors(answer)) == ["Idempotency-Key"]


def test_a_key_expires_after_a_day(world):
    api = world.api(world.admin)
    add_team(api)
    add_team(api, "second", {"Idempotency-Key": "second"})
    Receipt.objects.update(created_at=F("created_at") - timedelta(hours=25))
    assert add_team(api, "third").status_code == 201
    forget()
    assert Receipt.objects.count() == 1


def test_a_key_stores_no_secret_and_makes_no_second_token(world):
    api = world.api(world.admin)
    first, again = (api.post("/api/v1/tokens/", {"name": "ci"}, headers=KEY) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 409)
    assert Token.objects.filter(name="ci").count() == 1
    assert Receipt.objects.get().sealed_answer is None
    person = {"username": "new", "password": PASSWORD}
    assert api.post("/api/v1/users/", person, headers={"Idempotency-Key": "2"}).status_code == 201
    assert PASSWORD not in str(list(Receipt.objects.values()))


def test_every_operation_that_creates_takes_a_key(world):
    paths = world.api(world.viewer).get("/api/v1/schema/").json()["paths"]
    posts = {path: each["post"] for path, each in paths.items() if "post" in each}
    creating = {path for path, post in posts.items() if post["responses"].keys() & {"201", "202"}}
    assert creating == {path for path, post in posts.items() if "Idempotency-Key" in str(post)}


def test_one_key_sent_at_once_acts_once(transactional_db):
    world = World()
    note = {"verb": "note", "note": "Seen", "dead_letters": [store(world.approved()).pk]}
    answers = at_once(
        lambda api: api.post("/api/v1/dead-letter-actions/", note, headers=KEY),
        copies(world.api(world.owner)),
    )
    assert {(a.status_code, a.json()["id"]) for a in answers} == {(201, Action.objects.get().pk)}


def test_with_no_key_a_pause_replay_reset_or_backfill_is_made_once(transactional_db, kafka):
    world = World(kafka.bootstrap)

    def requests_for(consumer):
        own, newest = f"/consumers/{consumer}", store(consumer).pk
        pause = {"resume_plan": "Later", "deadline": soon(minutes=10)}
        replay = {"rate": 10, "canary": 1, "up_to": newest, "expected": 1}
        return {
            Pause: (pause, f"{own}/pause/", pause | {"deadline": 10, "owner": world.owner.pk}),
            Replay: ({"filter": {}}, f"/replays/ask/?consumer={consumer}&state=open", replay),
            Backfill: ({"from_offset": 0}, f"{own}/backfill/?from_offset=0", {}),
            Reset: ({"to": "earliest"}, f"{own}/reset/?to=earliest", {}),
        }

    by_api, by_page = (Site(world, kafka).consumer for _ in range(2))
    for kind, (terms, _, _) in requests_for(by_api).items():
        path, body = f"/api/v1/{kind.__name__.lower()}s/", {"consumer": by_api.name, **terms, **WHY}
        apis = copies(world.api(world.owner))
        answers = at_once(lambda api, path=path, body=body: api.post(path, body), apis)
        assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201], kind
        assert {answer.json()["id"] for answer in answers} == {kind.objects.get().pk}
    for kind, (_, path, form) in requests_for(by_page).items():
        browsers = [world.browser(world.owner) for _ in range(3)]
        answers = at_once(lambda page, path=path, form=form: page.post(path, form | WHY), browsers)
        answers.append(browsers[0].post(path, form | WHY))
        assert [answer.status_code for answer in answers] == [302] * 4, kind
        assert kind.objects.filter(consumer=by_page).count() == 1


def test_a_retried_replay_does_not_take_the_dead_letters_that_came_since(world):
    consumer, api = world.approved(), world.api(world.owner)

    def ask(reason="Fixed"):
        store(consumer)
        body = {"consumer": consumer.name, "filter": {}, "reason": reason}
        return api.post("/api/v1/replays/", body).status_code

    assert [ask(), ask()] == [201, 200]
    world.approve(Replay.objects.get())
    assert [ask(), ask("Fixed again")] == [200, 201]
