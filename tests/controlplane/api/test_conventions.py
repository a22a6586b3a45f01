"""What holds across the API: filters, pages and the one error format."""

import pytest
from django.core.management import call_command
from django.test import Client

from controlplane import urls
from controlplane.accounts import services
from controlplane.accounts.models import Team
from controlplane.api import Endpoint
from tests.consumers.test_editor import SECRET, SPRING
from tests.consumers.test_pauses import pause
from tests.controlplane.world import errors
from tests.dlq.letters import ask, store

MAIN_LISTS = ["consumers", "groups", "dead-letters", "failure-groups", "replays", "pauses"]
MAIN_LISTS += ["approvals", "audit-events"]


def refusal(answer):
    """Its status and code, if it is in the one format."""
    [error] = answer.json()["errors"]
    assert (set(answer.json()), set(error)) == ({"type", "errors"}, {"code", "detail", "attr"})
    return answer.status_code, error["code"]


def test_the_openapi_document_is_valid_and_has_no_warnings(db, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema")


def test_every_list_refuses_an_unknown_filter(world):
    api = world.api(world.admin)
    lists = api.get("/api/v1/").json()
    assert set(MAIN_LISTS) < lists.keys()
    for name in lists.keys() - {"reports", "purges"}:
        assert list(errors(api.get(lists[name], {"consumr": "billing"}))) == ["consumr"], name
    plain = {name for name, view, _ in urls._router.registry if not issubclass(view, Endpoint)}
    assert plain == {"reports"}


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("pauses/?active=yes", "active"),
        ("pauses/?consumer=", "consumer"),
        ("pauses/?limit=0", "limit"),
        ("replays/?state=sent&state=pending", "state"),
        ("replays/?state=snet", "state"),
        ("dead-letters/count/?stat=open", "stat"),
        ("audit-events/export/?formt=csv", "formt"),
        ("teams/payments/?consumer=billing", "consumer"),
    ],
)
def test_a_filter_that_would_be_ignored_is_refused(world, address, field):
    assert list(errors(world.api(world.admin).get(f"/api/v1/{address}"))) == [field]


def test_the_main_lists_are_paged_and_filtered_by_consumer(world):
    consumers, api = [world.approved(), world.approved()], world.api(world.admin)
    for consumer in consumers:
        pause(world, consumer)
        ask(world, consumer, [store(consumer)])
    for name in MAIN_LISTS:
        everything = api.get(f"/api/v1/{name}/").json()["results"]
        paged, address = [], f"/api/v1/{name}/?limit=1"
        while address:
            page = api.get(address).json()
            paged, address = paged + page["results"], page["next"]
        assert len(paged) == len(everything) > 1, name
        own = api.get(f"/api/v1/{name}/", {"consumer": consumers[0].name}).json()["results"]
        assert {row.get("consumer") or row["name"] for row in own} == {consumers[0].name}, name


def test_every_refusal_has_the_one_format(world, client):
    api, browser = world.api(world.admin), Client(enforce_csrf_checks=True)
    browser.force_login(world.admin)
    teams = "/api/v1/teams/"
    assert [
        refusal(answer)
        for answer in (
            client.get(teams, headers={"Host": "elsewhere"}),
            client.get(teams),
            browser.post(teams, {"name": "new"}, "application/json"),
            client.post("/api/v2/teams/"),
            api.get(f"{teams}nobody/"),
            api.get(f"{teams}%00/"),
            api.put(teams),
            api.post("/api/v1/definition-schema/"),
            api.get(teams, headers={"Accept": "text/csv"}),
            api.post(teams, {"name": "x" * 3_000_000}),
            api.post(teams, "name=new", content_type="text/plain"),
        )
    ] == [
        (400, "bad_request"),
        (401, "not_authenticated"),
        (403, "permission_denied"),
        *[(404, "not_found")] * 3,
        *[(405, "method_not_allowed")] * 2,
        (406, "not_acceptable"),
        (413, "too_large"),
        (415, "unsupported_media_type"),
    ]


def test_too_many_requests_get_the_one_format(world, settings):
    settings.TOWPATH_RATES = settings.TOWPATH_RATES | {"token": 1}
    api = world.api(world.admin)
    answers = [api.get("/api/v1/teams/") for _ in range(3)]
    assert {refusal(each) for each in answers if each.status_code != 200} == {(429, "throttled")}


@pytest.mark.parametrize(
    "place", [(services, "create_team"), ("controlplane.serving.limits._check_size",)]
)
def test_a_fault_in_a_view_or_before_it_gets_the_one_format_and_no_detail(
    world, monkeypatch, place
):
    def fail(*args, **options):
        raise RuntimeError("private")

    api = world.api(world.admin)
    api.raise_request_exception = False
    monkeypatch.setattr(*place, fail)
    answer = api.post("/api/v1/teams/", {"name": "new"})
    assert (refusal(answer), "private" in answer.text) == ((500, "error"), False)


def test_a_write_with_no_closing_slash_is_not_turned_into_a_read(world):
    answer = world.api(world.admin).post("/api/v1/teams", {"name": "new"}, follow=True)
    assert errors(answer) == {None: "End the address with a slash."}
    assert not Team.objects.filter(name="new").exists()


def test_a_clients_file_is_imported_without_its_secrets(world):
    answer = world.api(world.viewer).post("/api/v1/consumers/import/", {"text": SPRING})
    [definition] = answer.json()["definitions"]
    assert (definition["groupId"], SECRET in answer.text) == ("billing", False)


@pytest.mark.parametrize("path", ["audit-events/?since", "dead-letters/?until", "held-roles/?at"])
def test_a_time_in_any_zone_is_read_or_refused(world, path):
    api, times = world.api(world.admin), ("2026-01-01T00:00-23:09", "9999-12-31T23:00-23:09")
    assert [api.get(f"/api/v1/{path}={time}").status_code for time in times] == [200, 400]


def test_an_error_from_a_filters_form_has_a_code(world):
    period = {"since": "2026-01-02T00:00", "until": "2026-01-01T00:00"}
    assert refusal(world.api(world.admin).get("/api/v1/interventions/", period)) == (400, "invalid")
