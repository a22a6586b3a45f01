"""The triage pages, and the API that says the same."""

import html
import re
from base64 import b64decode
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dlq.groups import assigning, counts
from dlq.ingest.models import Loss
from dlq.models import DeadLetter, FailureGroup
from dlq.records import Record
from tests.dlq.letters import ask, stamp, store, store_all

MARKUP = "<img src=x onerror=alert(1)>"
VIEWS = ("cause", "event-type", "key", "partition", "record")


def fail(consumer, error_class, times=1, key=b"key", **facts):
    headers = stamp(error_class=error_class, error_message="It failed", **facts)
    store_all(consumer, [Record(key, b"{}", headers)] * times)
    return FailureGroup.objects.get(consumer=consumer, error_class=error_class)


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def detail(world, letter):
    page = world.browser(world.owner).get(letter.get_absolute_url())
    return page, world.api(world.owner).get(f"/api/v1/dead-letters/{letter.pk}/").json()["content"]


def test_groups_come_in_the_order_in_which_they_matter(world):
    consumer, long_ago = world.approved(), timezone.now() - timedelta(days=3)
    store(consumer, error_class="Done", state="resolved")
    old, back = fail(consumer, "Old", 9), fail(consumer, "Back")
    fail(consumer, "NewAndSmall", 2), fail(consumer, "NewAndLarge", 3)
    FailureGroup.objects.filter(pk__in=[old.pk, back.pk]).update(first_seen=long_ago)
    FailureGroup.objects.filter(pk=back.pk).update(came_back_at=timezone.now())

    def order(query):
        page = world.browser(world.owner).get(f"/dead-letters/?{query}")
        return [cause.group.error_class for cause in page.context["rows"]]

    assert order("") == ["Back", "NewAndLarge", "NewAndSmall", "Old", "Done"]
    assert order("state=open&sort=open") == ["Old", "NewAndLarge", "NewAndSmall", "Back"]


@pytest.mark.parametrize("sort", ["", "open", "seen", "new"])
def test_the_next_page_of_groups_skips_none_when_the_first_is_dealt_with(world, sort):
    records = (Record(None, b"", stamp(error_class=f"Error{n % 55}")) for n in range(107))
    store_all(world.approved(), records)
    browser = world.browser(world.owner)
    first = browser.get(f"/dead-letters/?state=open&sort={sort}").context
    shown = [cause.group for cause in first["rows"]]
    DeadLetter.objects.filter(group__in=shown).update(state="discarded")
    second = browser.get(first["rest"]).context
    assert {cause.group for cause in second["rows"]} == set(FailureGroup.objects.all()) - set(shown)
    assert (len(shown), second["rest"]) == (50, None)
    assert browser.get(f"{first['rest']}.1").status_code == 404


def test_an_exception_is_found_in_the_group_that_takes_the_overflow(world, monkeypatch):
    monkeypatch.setattr(assigning, "MOST_GROUPS", 1)
    consumer = world.approved()
    _, rare, _ = (store(consumer, error_class=name) for name in ("First", "Rare", "Other"))
    found = world.api(world.owner).get("/api/v1/dead-letters/?error_class=rare").json()["results"]
    assert [row["id"] for row in found] == [rare.pk]


def test_the_api_gives_a_groups_summary_and_keeps_its_message_private(world):
    consumer = world.approved()
    fail(consumer, "Late", 2, b"a", event_type="sold"), fail(consumer, "Late", 1, b"b")
    fail(world.approved(), "Late")
    url = f"/api/v1/failure-groups/?consumer={consumer}"
    [group] = world.api(world.viewer).get(url).json()["results"]
    assert (group["open"], group["keys"], sum(group["trend"]), group["is_new"]) == (3, 2, 3, True)
    assert (group["message"], group["event_types"]["sold"]) == ("It failed", 2)
    assert world.api(world.auditor).get(url).json()["results"][0]["message"] is None


@pytest.mark.parametrize(
    ("by", "values"),
    [("key", ["a", "b"]), ("event-type", ["sold", None]), ("partition", ["orders/2", "orders/0"])],
)
def test_each_slice_of_a_breakdown_leads_to_its_records(world, by, values):
    consumer, api, browser = world.approved(), world.api(world.owner), world.browser(world.owner)
    fail(consumer, "Late", 3, b"a", event_type="sold", origin_partition=2)
    fail(consumer, "Late", 1, b"b")
    slices = api.get(f"/api/v1/dead-letters/breakdown/?by={by}").json()["results"]
    assert [(each["value"], each["count"]) for each in slices] == [
        *zip(values, (3, 1), strict=True)
    ]
    assert len(api.get("/api/v1/dead-letters/", slices[0]["filter"]).json()["results"]) == 3
    largest = browser.get(f"/dead-letters/?by={by}").context["rows"][0]
    assert len(browser.get(largest["url"]).context["rows"]) == 3


def test_one_search_finds_an_order_in_every_consumer(world):
    found = [store(world.approved(), b'{"order": "ORD-1234"}') for _ in range(2)]
    store(found[0].consumer, b'{"order": "ORD-9"}')
    page = world.browser(world.on_call).get("/dead-letters/?text=ORD-1234")
    assert [letter for letter, _ in page.context["rows"]] == found[::-1]


def test_a_count_is_exact_where_it_is_kept_and_otherwise_capped(world, monkeypatch):
    monkeypatch.setattr(counts, "CAP", 3)
    fail(world.approved(), "Late", 5)
    browser = world.browser(world.owner)
    assert "All 5 that match" in words(browser.get("/dead-letters/?state=open"))
    assert "All 3+ that match" in words(browser.get("/dead-letters/?origin_topic=orders"))


def test_a_page_takes_no_more_queries_for_more_consumers_groups_or_rows(world):
    def add():
        consumer = world.approved()
        store(consumer, assignee=world.owner)
        return fail(consumer, "Late", 3)

    group, browser = add(), world.browser(world.owner)
    urls = [f"/dead-letters/?by={by}" for by in VIEWS] + [group.get_absolute_url()]
    urls += ["/dead-letters/?text=failed", "/api/v1/dead-letters/", "/api/v1/failure-groups/"]

    def queries():
        numbers = {}
        for url in urls:
            with CaptureQueriesContext(connection) as captured:
                assert browser.get(url).status_code == 200
            numbers[url] = len(captured)
        return numbers

    few = queries()
    add(), add(), fail(group.consumer, "Late", 9)
    assert queries() == few
    assert max(few.values()) <= 30, few


@pytest.mark.parametrize(
    ("role", "reads", "refusal"),
    [
        *((role, True, None) for role in ("owner", "reviewer", "on_call", "admin")),
        ("viewer", True, "you need the operate role in payments"),
        ("outsider", False, "you need the operate role in payments"),
        ("auditor", False, "Auditors cannot"),
    ],
)
def test_each_role_sees_what_it_may_and_is_told_what_it_may_not_do(world, role, reads, refusal):
    letter = store(world.approved(), b'{"note": "hush"}', "It said hush", key=b"hush")
    browser, lists = (
        world.browser(getattr(world, role)),
        f"/dead-letters/?consumer={letter.consumer}",
    )
    urls = [f"{lists}&by={by}" for by in ("cause", "record")]
    for url in (*urls, letter.group.get_absolute_url(), letter.get_absolute_url()):
        page = browser.get(url)
        assert ("hush" in page.text) == reads, url
        assert bool(re.search(r"disabled[^>]*>Discard", page.text)) == bool(refusal), url
        assert not refusal or refusal in page.text, url
    for url in (
        f"{lists}&by=key",
        "/api/v1/dead-letters/breakdown/?by=key",
        "/api/v1/dead-letters/",
    ):
        assert ("hush" in browser.get(url).text) == reads, url


def test_html_in_a_payload_header_key_error_or_filter_stays_text(world):
    raw = MARKUP.encode()
    failure = stamp(error_class=MARKUP, error_message=MARKUP, error_traceback=MARKUP)
    letter = store(
        world.approved(), raw, key=raw, headers=[(MARKUP, raw), *failure], event_type=MARKUP
    )
    urls = [f"/dead-letters/?by={by}" for by in VIEWS if by != "partition"]
    urls += [f"/dead-letters/?text={MARKUP}&header={MARKUP}", letter.group.get_absolute_url()]
    browser = world.browser(world.owner)
    drawer = browser.get(letter.get_absolute_url(), headers={"HX-Request": "true"})
    for page in (drawer, *map(browser.get, (*urls, letter.get_absolute_url()))):
        assert "<img src=x" not in page.text
        assert "&lt;img src=x" in page.text


def test_losses_and_changed_masks_are_announced(world):
    consumer, bystander = world.approved(), world.approved()
    store(consumer)
    place = {"topic": "orders.dlt", "partition": 0, "first_offset": 5}
    Loss.objects.create(consumer=consumer, records=1200, before_first_read=False, **place)
    world.revise(consumer, mask=["email"])
    browser = world.browser(world.owner)
    for sentence in ("Kafka removed up to 1,200 dead letters", "being rebuilt"):
        assert sentence in words(browser.get(f"/dead-letters/?consumer={consumer}"))
        assert sentence not in words(browser.get(f"/dead-letters/?consumer={bystander}"))
    losses = world.api(world.owner).get(f"/api/v1/dead-letter-losses/?consumer={consumer}")
    assert [loss["records"] for loss in losses.json()["results"]] == [1200]


def test_an_empty_list_says_what_to_do_next(world):
    browser, consumer = world.browser(world.owner), world.approved()
    assert "will show here" in browser.get("/dead-letters/").text
    store(consumer, state="resolved")
    for query, advice in {
        "state=open": "Nothing is open",
        "consumer=nobody": "No consumer has that name",
        "state=open&text=failed": "Search all dead letters",
        "format=connect": "Clear the filters",
    }.items():
        assert advice in words(browser.get(f"/dead-letters/?{query}")), query


def test_a_record_shows_its_key_s_others_and_the_replays_of_its_earlier_failures(world):
    consumer = world.approved()
    earlier = store(consumer)
    replay, again = ask(world, consumer, [earlier]), store(consumer)
    replay.items.update(failed_as=again)
    store(consumer, key=b"another", origin_offset=8)
    page, _ = detail(world, again)
    assert page.context["same_key"] == page.context["same_origin"] == [earlier]
    assert f"Replay {replay.pk} of dead letter {earlier.pk}" in words(page)


def test_an_action_leads_back_to_the_group_that_it_was_started_from(world):
    group, browser = fail(world.approved(), "Late", 2), world.browser(world.owner)
    choice = browser.get(f"{group.get_absolute_url()}?state=open").context["desk"].choice
    url = "/dead-letters/act/discard/"
    scope = browser.get(url, choice).context["scope"]
    form = {"reason": "Test data", "expected": scope.total, "up_to": scope.up_to}
    back = browser.post(f"{url}?{urlencode(choice)}", form, follow=True)
    assert back.context["group"] == group
    assert "Discarded 2 dead letters" in back.text


def test_duplicate_and_binary_headers_are_shown_readably(world):
    headers = [("hop", b"first"), ("hop", b"second"), ("blob", b"\x00\xff"), ("bare", None)]
    page, content = detail(world, store(world.approved(), headers=[*headers, *stamp()]))
    assert re.search(
        r"hop first duplicate name hop second .*blob \\x00\\xff .*bare null", words(page)
    )
    assert [
        (h["name"], h["value"] and b64decode(h["value"])) for h in content["headers"]
    ] == headers


def test_64_bit_integers_and_long_decimals_are_shown_digit_for_digit(world):
    numbers = ("9223372036854775807", "0.1000000000000000055511151231257827", "1.10")
    page, content = detail(world, store(world.approved(), f"[{','.join(numbers)}]".encode()))
    for number in numbers:
        assert number in page.text
        assert number.encode() in b64decode(content["value"])


def test_tombstones_and_null_keys_are_shown_as_such(world):
    page, content = detail(world, store(world.approved(), None, key=None))
    assert "A tombstone" in words(page)
    assert "Key null" in words(page)
    assert (content["key"], content["value"]) == (None, None)
    assert "The value has no bytes" in detail(world, store(world.approved(), b""))[0].text


def test_a_search_for_the_value_of_a_masked_field_reveals_not_even_a_match(world):
    consumer = world.approved(mask=["diagnosis"])
    value = b'{"diagnosis": "measles", "ward": "north"}'
    store(consumer, value, "Cannot file measles", key=b"measles")
    browser = world.browser(world.on_call)

    def answers(word):
        paths = [f"/dead-letters/?by={by}&" for by in VIEWS]
        paths += [
            f"/api/v1/{p}/?" for p in ("dead-letters", "dead-letters/count", "failure-groups")
        ]
        found = (browser.get(f"{path}{name}={word}") for path in paths for name in ("text", "key"))
        return [words(response).replace(word, "") for response in found]

    assert answers("measles") == answers("absent") != answers("north")
