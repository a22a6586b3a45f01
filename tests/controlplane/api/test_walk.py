"""Every URL, by every method, as every kind of caller. `rules.py` says what must happen."""

import pytest

from controlplane.accounts.models import Scope
from tests.controlplane.api.rules import ANYONE, PAYLOAD_READERS, PEOPLE, Rule, every_rule
from tests.controlplane.api.scene import PASSWORD, WEBHOOK
from tests.controlplane.api.walking import Walker, every_route, holds_payload, route_of
from towpath.wire.report import PATH as REPORTS

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PROBES = ("/healthz", "/readyz")
"""Answered before routing."""


def stated(rules):
    return {(rule.method, route_of(rule.path)) for rule in rules if rule.path not in _PROBES}


def faults_of(rule, caller, outcome):
    # Pages take no token.
    allowed = rule.allowed if rule.is_api or rule.allowed == ANYONE else rule.allowed & PEOPLE
    if caller in allowed:
        if outcome.is_refused or outcome.status >= 400:
            yield f"should be allowed, but got {outcome.status}"
        elif rule.changes != bool(outcome.changed):
            yield f"got {outcome.status}, and changed {outcome.changed or 'nothing'}"
    else:
        is_hidden = rule.hidden and (outcome.status == 404 or rule.method == "POST")
        if not (outcome.is_refused or is_hidden) or outcome.status >= 500:
            yield f"should be refused, but got {outcome.status}"
        if outcome.changed:
            yield f"should be refused, but changed {outcome.changed}"
    if caller not in PAYLOAD_READERS and holds_payload(outcome.text):
        yield "was shown a payload"
    if holds_payload(outcome.kept) or '"token":"' in outcome.kept:
        yield "had a payload or a secret stored for its idempotency key"
    if outcome.changed and not outcome.recorded and route_of(rule.path) != route_of(REPORTS):
        yield f"changed {outcome.changed} with no audit event"
    if holds_payload(outcome.recorded) or any(s in outcome.recorded for s in (PASSWORD, WEBHOOK)):
        yield "had a payload or a secret written to the audit log"


@pytest.mark.parametrize("is_api", [False, True], ids=["pages", "api"])
def test_each_url_allows_and_refuses_as_its_rule_says(scene, subtests, is_api):
    rules, walker = every_rule(scene), Walker(scene)
    assert set(walker.callers) == ANYONE
    forms, shown_payloads = set(), set()
    for rule in (rule for rule in rules if rule.is_api == is_api):
        with subtests.test(str(rule)):
            faults = []
            for caller, outcome in walker.outcomes(rule, walker.callers).items():
                faults += [f"{caller} {fault}" for fault in faults_of(rule, caller, outcome)]
                forms |= {("POST", route_of(to or rule.path)) for to in outcome.posts_to}
                shown_payloads |= {caller} if holds_payload(outcome.text) else set()
            if faults:
                pytest.fail("\n".join(faults))
    assert shown_payloads == PAYLOAD_READERS
    assert forms - stated(rules) == set(), "These forms post where there is no rule."


def test_an_admins_token_stays_within_its_scopes_team_and_environment(scene):
    walker, world = Walker(scene), scene.world
    limits = {
        "no payloads": {"scopes": set(Scope.values) - {Scope.PAYLOADS}},
        "payloads alone": {"scopes": [Scope.PAYLOADS]},
        "another team": {"team": world.other_team},
        "another environment": {"environment": "development"},
    }
    for name, limit in limits.items():
        walker.add_token(name, world.admin, **limit)
    done = {name: set() for name in limits}
    for rule in (rule for rule in every_rule(scene) if rule.is_api):
        for name, outcome in walker.outcomes(rule, limits).items():
            assert outcome.status < 500, (name, str(rule))
            assert name == "payloads alone" or not holds_payload(outcome.text), (name, str(rule))
            done[name] |= {change for change in outcome.changed if "." in change}

    own = {"audit.exported", "dead-letters.exported", "token.issued"}
    seen = {"dead-letter.revealed", "dead-letter.downloaded"}
    assert not done["no payloads"] & {*seen, "dead-letter.repaired"}
    assert done["payloads alone"] - own == {*seen, "audit.check-asked"}
    # The channel is the admin's own, and the other team is the one whose consent was asked.
    assert done["another environment"] - own == {"channel.added"}
    consents = {"consent.agreed", "consent.refused", "revision.sent-back"}
    assert done["another team"] - own == {"channel.added", *consents}


def test_every_url_has_a_rule_and_other_methods_do_nothing(scene):
    rules, walker = every_rule(scene), Walker(scene)
    known, routes = stated(rules), dict(every_route())
    examples = {route_of(rule.path): rule.path for rule in rules if rule.path not in _PROBES}
    assert routes.keys() - examples.keys() == set(), "State a rule for these in rules.py."

    faults = []
    for route, path in examples.items():
        for rule in (Rule(method, path) for method in _METHODS if (method, route) not in known):
            outcomes = walker.outcomes(rule, ["anonymous", "admin"])
            answer = outcomes["admin"]
            # A page's view sees any method as a GET. The other test finds where forms post.
            is_served = answer.status not in (403, 404, 405) and (
                rule.is_api or rule.method == "GET"
            )
            if is_served or any(each.changed or each.status >= 500 for each in outcomes.values()):
                faults.append(f"{rule} has no rule, but got {answer.status} {answer.changed}")
    assert not faults, "\n".join(faults)
