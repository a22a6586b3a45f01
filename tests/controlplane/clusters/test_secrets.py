import json

import pytest

from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from tests.controlplane.world import errors
from tests.support.secured import Authority

URL = "/api/v1/clusters/main/"
AUTHORITY = Authority()
CERTIFICATE, KEY = AUTHORITY.issue("towpath")
SCRAM = {
    "security_protocol": "SASL_SSL",
    "ssl_ca": AUTHORITY.pem.strip(),
    "sasl_mechanism": "SCRAM-SHA-512",
    "sasl_username": "towpath",
    "sasl_password": "hunter2",
}
OIDC = {
    "security_protocol": "SASL_SSL",
    "sasl_mechanism": "OAUTHBEARER",
    "oauth_token_url": "https://login.invalid/token",
    "oauth_client_id": "towpath",
    "oauth_client_secret": "hunter2",
}


@pytest.fixture
def api(world):
    return world.api(world.admin)


def test_secrets_are_in_no_answer_page_event_or_row(world, api):
    answer = api.patch(URL, SCRAM | {"ssl_certificate": CERTIFICATE, "ssl_key": KEY})
    assert answer.json()["stored_secrets"] == ["sasl_password", "ssl_key"]
    browser, cluster = world.browser(world.admin), Cluster.objects.get()
    refused = browser.post("/clusters/main/", SCRAM | {"ssl_key": KEY})
    event = AuditEvent.objects.get(action="cluster.changed")
    assert event.details["sasl_password"] == "set"
    assert cluster.connection.sasl_password == "hunter2"
    for text in (
        *(each.content.decode() for each in (answer, refused, browser.get("/clusters/main/"))),
        json.dumps(event.details),
        repr([*Cluster.objects.values()]),
        repr(cluster.connection),
    ):
        assert "hunter2" not in text
        assert KEY.splitlines()[1] not in text


@pytest.mark.parametrize(
    ("saved", "change"),
    [
        (SCRAM, {"bootstrap_servers": "other.invalid:9093"}),
        (SCRAM, {"security_protocol": "SASL_PLAINTEXT"}),
        (SCRAM, {"sasl_mechanism": "PLAIN"}),
        (SCRAM, {"ssl_ca": Authority("other").pem}),
        (OIDC, {"oauth_token_url": "https://other.invalid/token"}),
        (OIDC, {"bootstrap_servers": "other.invalid:9093"}),
    ],
)
def test_a_stored_secret_goes_nowhere_new_unless_it_is_entered_again(api, saved, change):
    secret = "sasl_password" if saved is SCRAM else "oauth_client_secret"
    api.patch(URL, saved)
    before = Cluster.objects.get().connection
    assert "Enter it again" in errors(api.patch(URL, change))[secret]
    assert Cluster.objects.get().connection == before
    assert api.patch(URL, change | {secret: "hunter3"}).status_code == 200


def test_saving_the_form_as_a_browser_sends_it_keeps_the_secrets(world, api):
    api.patch(URL, SCRAM)
    form = SCRAM | {
        "environment": "production",
        "bootstrap_servers": world.cluster.bootstrap_servers,
        "ssl_ca": AUTHORITY.pem.replace("\n", "\r\n"),
        "sasl_password": "",
        "oauth_client_id": "left in a hidden field",
    }
    assert world.browser(world.admin).post("/clusters/main/", form).status_code == 302
    cluster = Cluster.objects.get()
    assert (cluster.environment, cluster.secrets) == ("production", {"sasl_password": "hunter2"})


def test_another_protocol_drops_what_only_the_last_one_used(api):
    api.patch(URL, SCRAM)
    shown = api.patch(URL, {"security_protocol": "PLAINTEXT"}).json()
    assert (shown["stored_secrets"], shown["sasl_username"], shown["ssl_ca"]) == ([], "", "")


@pytest.mark.parametrize(
    ("change", "field", "said"),
    [
        ({"plugin.library.paths": "plugin"}, "plugin.library.paths", "Unknown field"),
        (SCRAM | {"ssl_ca": "certificates/ca.pem"}, "ssl_ca", "PEM text itself"),
        (SCRAM | {"ssl_certificate": CERTIFICATE + KEY}, "ssl_certificate", "private key"),
        (SCRAM | {"ssl_certificate": CERTIFICATE}, "ssl_key", "needs its key"),
        (SCRAM | {"sasl_mechanism": "GSSAPI"}, "sasl_mechanism", "not a valid choice"),
        ({"sasl_password": "hunter2"}, "sasl_password", "would be ignored"),
        (OIDC | {"oauth_token_url": "file:///token"}, "oauth_token_url", "https://"),
        (OIDC | {"oauth_token_url": "http://login.invalid/"}, "oauth_token_url", "https://"),
        (OIDC | {"oauth_extensions": "cluster"}, "oauth_extensions", "name=value"),
        ({"schema_registry_ca": "ca.pem"}, "schema_registry_ca", "PEM text itself"),
    ],
)
def test_a_setting_that_is_unknown_or_unsafe_is_refused(api, change, field, said):
    assert said in errors(api.patch(URL, change))[field]
