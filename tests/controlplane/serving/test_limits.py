import pytest
import redis
from django.test import Client

from controlplane.serving.rates import Counter, counter
from tests.controlplane.world import bearer, errors


@pytest.fixture
def limited(world, settings, valkey):
    settings.CELERY_BROKER_URL = valkey.url_of(4)
    settings.TOWPATH_RATES = {"person": 2, "token": 3, "reports": 4, "outsider": 1}
    with redis.Redis.from_url(valkey.url_of(4)) as client:
        client.flushdb()
    counter.cache_clear()
    return world


def statuses(client, path, times, **extra):
    return [client.get(path, **extra).status_code for _ in range(times)]


def test_a_token_past_its_rate_is_told_when_to_return_and_its_owner_is_not_stopped(limited):
    script = limited.api(limited.on_call)
    assert statuses(script, "/api/v1/consumers/", 3) == [200] * 3

    response = script.get("/api/v1/consumers/")

    assert response.status_code == 429
    assert 1 <= int(response["Retry-After"]) <= 60
    assert response.json()["type"] == "client_error"
    assert "3 requests a minute" in errors(response)[None]
    assert statuses(limited.browser(limited.on_call), "/", 1) == [200]
    assert statuses(limited.api(limited.on_call), "/api/v1/consumers/", 1) == [200]


def test_a_person_has_one_allowance_in_all_browsers_and_gets_a_page(limited):
    assert statuses(limited.browser(limited.owner), "/", 2) == [200] * 2

    response = limited.browser(limited.owner).get("/")

    assert response.status_code == 429
    assert "<h1>Too many requests</h1>" in response.text
    assert f"Try again in {response['Retry-After']} s." in response.text
    assert statuses(limited.browser(limited.on_call), "/", 1) == [200]


def test_reports_have_a_rate_of_their_own(limited):
    consumer = limited.approved()
    client = limited.reporter(consumer)
    answers = [limited.report(consumer, n, client=client).status_code for n in range(1, 6)]
    assert answers == [204] * 4 + [429]


def test_unknown_tokens_count_against_their_address_and_stop_nobody_else_there(limited):
    answers = [bearer(f"old-{n}").get("/api/v1/consumers/").status_code for n in range(2)]

    assert answers == [401, 429]
    assert statuses(Client(), "/api/v1/consumers/", 1) == [429]
    assert statuses(Client(), "/api/v1/consumers/", 1, REMOTE_ADDR="127.0.0.2") == [401]
    assert statuses(limited.api(limited.owner), "/api/v1/consumers/", 1) == [200]
    assert statuses(Client(), "/account/sign-in/", 2) == [200, 429]
    assert statuses(Client(), "/readyz", 2) == [200] * 2


def test_processes_share_a_count_and_count_alone_while_valkey_is_dead(own_valkey):
    one, other = Counter(own_valkey.url), Counter(own_valkey.url)
    assert [bool(each.count("x", 2)) for each in (one, other, one)] == [False, False, True]

    with redis.Redis.from_url(own_valkey.url) as client:
        client.flushall()
        client.script_flush()
    assert not one.count("x", 2)

    own_valkey.kill()
    assert [bool(one.count("x", 2)) for _ in range(3)] == [False, False, True]


def test_a_body_past_the_limit_is_refused_as_a_page_and_in_the_api(world, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    body = {"name": "x" * 1000}

    page = world.browser(world.admin).post("/people/add-team/", body)
    answer = world.api(world.admin).post("/api/v1/teams/", body)

    assert (page.status_code, answer.status_code) == (413, 413)
    assert "up to 1,000 bytes" in page.text
    assert "up to 1,000 bytes" in errors(answer)[None]


def test_a_body_in_chunks_is_not_taken_for_an_empty_one(world):
    chunked = {"Transfer-Encoding": "chunked"}
    answer = world.api(world.admin).post("/api/v1/teams/", {"name": "x"}, headers=chunked)
    assert answer.status_code == 411
