"""Addresses, the private-address guard, and what each service receives."""

import pytest
from apprise.plugins import pagerduty
from apprise.plugins.slack import NotifySlack

from controlplane.alerts import network
from controlplane.alerts.destinations import Unusable, parse
from controlplane.alerts.messages import Message
from tests.controlplane.alerts.receivers import SECRET

TEXT = "<!channel> <@U1> @here <https://a.test|click> <b>x</b> & www.a.test\r\nBcc: b@a.test"
LINKS = {"Towpath": "https://towpath.test/alerts/1/", "Runbook": "https://wiki.test/book"}


def message(level="failure"):
    return Message(title="Behind", prose=TEXT, links=LINKS, level=level, incident="i-1", facts={})


@pytest.mark.parametrize(
    "url",
    [
        *(f"{scheme}://{SECRET}" for scheme in ("file", "syslog", "dbus", "apprise", "windows")),
        f"slack://T1/B1/{SECRET}?template=none.json",
        f"slack://T1/B1/{SECRET}?format=markdown",
        f"https://hooks.slack.com/services/T1/B1/{SECRET}?TEMPLATE=none.json",
        f"slack://{SECRET}",
        f"mailto://a:{SECRET}@a.test?pgppub=none.asc",
        f"mailto://a:{SECRET}@a.test?format=html",
        f"json://a.test/{SECRET}?redirect=yes",
        f"json://a.test/{SECRET}?+Host=b.test",
        f"json://a.test/{SECRET} json://b.test",
        f"https://[/{SECRET}",
        "https://",
        SECRET,
    ],
)
def test_an_address_that_could_do_more_than_notify_is_refused_without_being_repeated(
    names, caplog, url
):
    with pytest.raises(Unusable) as refused:
        parse(url)
    assert SECRET not in str(refused.value) + caplog.text


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "::1", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"),
    ],
)
def test_a_name_for_a_private_address_is_refused(names, address):
    names |= {"inside.test": [address], "outside.test": ["1.2.3.4"]}
    parse("https://outside.test/").require_public()
    for url in ("https://inside.test/", "mailto://a:b@outside.test?smtp=inside.test"):
        with pytest.raises(Unusable, match="private address"):
            parse(url).require_public()


def test_a_name_that_turns_private_after_the_check_is_not_connected_to(hook, monkeypatch):
    monkeypatch.setattr(network, "refusal", lambda host: None)
    with pytest.raises(Unusable, match="private address"):
        parse(hook.url).send(message(), allow_private=False)
    assert hook.paths == []


def test_a_redirect_is_not_followed(hook):
    hook.status = 307
    with pytest.raises(Unusable, match="307"):
        parse(hook.url).send(message(), allow_private=True)
    assert hook.paths == [f"/hook/{SECRET}"]


def test_an_answer_that_never_ends_is_cut_off(hook, monkeypatch):
    monkeypatch.setattr(network, "LONGEST_SECONDS", 0.2)
    hook.status = None
    with pytest.raises(Unusable):
        parse(hook.url).send(message(), allow_private=True)


def test_a_pasted_webhook_keeps_its_query(hook):
    parse(f"{hook.url}?format=a&key=b%2Fc").send(message(), allow_private=True)
    assert hook.paths == [f"/hook/{SECRET}?format=a&key=b%2Fc"]


def test_slack_gets_no_mention_or_link_from_text(hook, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", hook.url)
    parse(f"https://hooks.slack.com/services/T1/B1/{SECRET}").send(message(), allow_private=False)
    [sent] = hook.got
    text = sent["attachments"][0]["text"]
    assert sent["mrkdwn"] is False
    assert [part for part in ("<", ">", "@here", "https://a.test", "www.a") if part in text] == []
    assert "&lt;!channel&gt;" in text
    assert text.endswith("Runbook: https://wiki.test/book")


def test_pagerduty_resolves_the_incident_that_it_opened(hook, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", hook.url)
    for level in ("failure", "success"):
        parse("pagerduty://routing@key").send(message(level), allow_private=False)
    sent = [(event["event_action"], event["dedup_key"]) for event in hook.got]
    assert sent == [("trigger", "i-1"), ("resolve", "i-1")]
    assert hook.got[0]["payload"]["severity"] == "critical"
    assert hook.got[0]["payload"]["custom_details"] == LINKS


def test_mail_is_plain_text_and_gains_no_header(mailbox):
    url = f"mailto://127.0.0.1:{mailbox.port}?from=towpath@example.com&to=team@example.com"
    parse(url).send(message(), allow_private=True)
    [mail] = mailbox.got
    assert (mail.get_content_type(), mail["Subject"], mail["Bcc"]) == ("text/plain", "Behind", None)
    assert "<b>x</b> &" in mail.get_content()
