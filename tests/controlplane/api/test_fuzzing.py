"""Requests generated from the OpenAPI document, through WSGI, against real rows.

`TOWPATH_FUZZ_EXAMPLES=50` and `TOWPATH_FUZZ_SEED` make a longer or another run.
"""

import os
import re
import subprocess

import hypothesis
import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.db import connection
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from consumers.lag import groups
from controlplane.accounts import tokens
from tests.controlplane.api.rules import every_rule
from tests.controlplane.api.scene import undone
from tests.controlplane.api.walking import route_of

EXAMPLES = int(os.environ.get("TOWPATH_FUZZ_EXAMPLES", 5))
SEED = int(os.environ.get("TOWPATH_FUZZ_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
CONTACTS_A_HOST = "/api/v1/clusters/{name}/test/"


@pytest.fixture
def app(scene, monkeypatch):
    """The scene's guards do not reach a child process, so only the groups' reader may start, and
    only for our own broker. Each request is also rolled back, with any address that it stored."""
    start, read = subprocess.Popen, groups.GroupReader.__init__

    def only_the_reader(command, **options):
        if command[-1] != groups.__name__:
            pytest.fail(f"A request tried to start {command}.")
        return start(command, **options)

    def only_our_broker(reader, address, *rest):
        address.settings()  # The scene's guard.
        read(reader, address, *rest)

    monkeypatch.setattr(subprocess, "Popen", only_the_reader)
    monkeypatch.setattr(groups.GroupReader, "__init__", only_our_broker)
    # The end of a request would close the connection that holds the test's transaction.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    return get_wsgi_application()


def sound_requests(operation, rules):
    """The walk's requests for it, with the path's parameters."""
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.path)
    route = route_of(re.sub(r"\{\w+\}", "1", operation.path))
    return [
        (rule, re.match(pattern, rule.path).groupdict())
        for rule in rules
        if (rule.method, route_of(rule.path)) == (operation.method.upper(), route)
    ]


def aimed(data, case, rule, path):
    """Generated names and ids rarely exist, so most cases take some of a sound request's."""
    if data.draw(st.integers(0, 3)) == 3:
        return
    case.path_parameters = path
    if isinstance(case.body, dict) and rule.body:
        keys = sorted(case.body)
        wild = data.draw(st.sets(st.sampled_from(keys), max_size=2)) if keys else ()
        case.body = rule.body | {key: case.body[key] for key in wild}


def checked(case, headers):
    try:
        return case.call_and_validate(headers=headers, checks=CHECKS)
    except BaseExceptionGroup as found:  # It would end the run at the first operation that fails.
        raise AssertionError("\n".join(map(str, [*found.exceptions, found]))) from None


def fuzz(operation, rule, path, headers):
    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(
        st.one_of([operation.as_strategy(mode) for mode in GenerationMode]), st.data()
    )
    def run(case, data):
        aimed(data, case, rule, path)
        with undone():
            checked(case, headers)

    run()


@pytest.mark.timeout(100 * EXAMPLES)
def test_generated_requests_meet_no_server_error_and_no_schema_mismatch(scene, app, subtests):
    world = scene.world
    rules = [rule for rule in every_rule(scene) if rule.is_api]
    secrets = {
        "admin": tokens.issue_personal(actor=world.admin, name="fuzz").secret,
        "operator": tokens.issue_personal(actor=world.owner, name="fuzz").secret,
        "consumer's token": scene.consumer_secret,
    }
    bearers = {name: {"Authorization": f"Bearer {secret}"} for name, secret in secrets.items()}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", app, headers=bearers["admin"])
    operations = [found.ok() for found in schema.exclude(path=CONTACTS_A_HOST).get_all_operations()]
    assert len(operations) > 150

    for operation in operations:
        rule, path = sound_requests(operation, rules)[-1]
        headers = next(bearers[name] for name in bearers if name in rule.allowed)
        query = dict(pair.split("=") for pair in rule.path.partition("?")[2].split("&") if pair)
        body = {"body": rule.body} if rule.body else {}
        with subtests.test(operation.label), undone():
            if rule.given:
                rule.given()
            with undone():
                sound = operation.Case(path_parameters=path, query=query, **body)
                assert checked(sound, headers).status_code < 300
            fuzz(operation, rule, path, headers)
