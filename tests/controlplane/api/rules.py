"""Who may do what, at every URL. Whoever is not named must be refused.

Each request is a sound one, so it works for those who may. A page and its API stand together.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.consumers.test_editor import REGISTER, SPRING, filled
from tests.consumers.test_waivers import RULE
from tests.controlplane.api.scene import PASSWORD, WEBHOOK, WHY, soon
from tests.controlplane.world import STARTED

ADMIN = {"admin"}
TEAM_ADMINS = ADMIN | {"team-admin"}
APPROVERS = TEAM_ADMINS | {"approver"}
DEFINERS = APPROVERS | {"operator"}
OPERATORS = DEFINERS | {"on-call"}
PAYLOAD_READERS = OPERATORS | {"viewer"}
PEOPLE = PAYLOAD_READERS | {"other-team", "auditor"}
READERS = PEOPLE | {"admin's read-only token", "operator's read-only token"}
AUDITORS = ADMIN | {"auditor", "admin's read-only token"}
ANYONE = READERS | {"anonymous", "consumer's token"}

V1 = "/api/v1"


@dataclass(frozen=True)
class Rule:
    method: str
    path: str
    body: dict | None = None
    changes: bool = False
    """For those who may, it leaves a changed row or an audit event."""
    given: Callable | None = None
    """What must happen first."""
    hidden: bool = False
    """The others are not told no: they cannot find or choose the thing."""
    allowed: frozenset = frozenset()

    @property
    def is_api(self):
        return self.path.startswith(("/api/", "/metrics"))

    def __str__(self):
        return f"{self.method} {self.path}"


def get(*paths, **options):
    return [Rule("GET", path, **options) for path in paths]


def post(path, body=None, *, changes=True, **options):
    return [Rule("POST", path, body or {}, changes, **options)]


def both(page, api, body=None, **options):
    return post(page, body, **options) + post(f"{V1}{api}", body, **options)


def ask(path, body):
    return post(path, body, changes=False)


def send(method, path, body=None, **options):
    return [Rule(method, path, body, True, **options)]


def may(who, *groups):
    return [replace(rule, allowed=frozenset(who)) for group in groups for rule in group]


def resources(s, *names):
    return get(*(path for name in names for path in (f"{V1}/{name}/", s.first_of(name))))


def entrance(s):
    passwords = {"oldpassword": PASSWORD, "password1": PASSWORD * 2, "password2": PASSWORD * 2}
    return [
        *may(
            ANYONE,
            get("/healthz", "/readyz", f"{V1}/definition-schema/", "/account/sign-in/"),
            get("/account/sign-in/oidc/", "/account/sign-in/oidc/callback/", f"{V1}/teams"),
            ask("/account/sign-in/", {"login": "viewer"}),
        ),
        *may(READERS, get(f"{V1}/", "/metrics", "/api-reference/")),
        *may(READERS, get(f"{V1}/schema/")),
        *may(PEOPLE, get("/account/password/"), post("/account/password/", passwords)),
        *may(PEOPLE, post("/account/sign-out/")),
    ]


def access(s):
    person, team = {"username": "new", "password": PASSWORD}, "/people/teams/payments/"
    token, mapping = {"name": "ci", "days": 1, "scopes": ["read"]}, {"group": "x", "role": "admin"}
    return [
        *may(
            READERS,
            get("/people/", "/people/add/", f"/people/{s.member.pk}/", "/people/add-team/", team),
            get("/people/mappings/", "/account/tokens/", f"{V1}/tokens/"),
            get(f"{V1}/users/", f"{V1}/users/member/", f"{V1}/teams/", f"{V1}/teams/payments/"),
            resources(s, "memberships", "group-mappings"),
        ),
        # A token can issue one that is no wider than itself.
        *may(READERS, both("/account/tokens/", "/tokens/", token)),
        *may(
            {"operator", "admin", "auditor", "operator's read-only token"},
            get(f"{V1}/tokens/{s.token}/", hidden=True),
        ),
        *may(
            {"operator", "admin"},
            post(f"/account/tokens/{s.token}/revoke/", hidden=True),
            send("DELETE", f"{V1}/tokens/{s.token}/", hidden=True),
        ),
        *may(
            TEAM_ADMINS,
            post(team, {"user": s.newcomer.pk, "role": "view"}),
            post(f"{V1}/memberships/", {"team": "payments", "user": "newcomer", "role": "view"}),
            post(f"/people/memberships/{s.membership}/remove/"),
            send("DELETE", f"{V1}/memberships/{s.membership}/"),
            post(f"{team}break-glass/"),
            send("PATCH", f"{V1}/teams/payments/", {"allow_break_glass": False}),
        ),
        *may(
            ADMIN,
            both("/people/add/", "/users/", person),
            post(f"/people/{s.member.pk}/", {"is_active": "on", "is_admin": "on"}),
            send("PATCH", f"{V1}/users/member/", {"is_admin": True}),
            both("/people/add-team/", "/teams/", {"name": "new"}),
            both("/people/mappings/", "/group-mappings/", mapping),
            post(f"/people/mappings/{s.mapping}/remove/"),
            send("DELETE", f"{V1}/group-mappings/{s.mapping}/"),
        ),
    ]


def clusters(s):
    cluster = {"environment": "staging", "bootstrap_servers": s.kafka.bootstrap}
    cluster["security_protocol"] = "PLAINTEXT"
    return [
        *may(
            READERS,
            get("/clusters/", "/clusters/-/add/", "/clusters/main/"),
            get(f"{V1}/clusters/", f"{V1}/clusters/main/"),
        ),
        *may(
            ADMIN,
            both("/clusters/-/add/", "/clusters/", {"name": "new", **cluster}),
            post("/clusters/main/", cluster),
            send("PATCH", f"{V1}/clusters/main/", {"allow_self_approval": True}),
            both("/clusters/prod/test/", "/clusters/prod/test/"),
        ),
    ]


def history(s):
    registers = ("audit-events", "interventions", "pause-register", "replay-register", "exceptions")
    return [
        *may(
            READERS,
            get(*(f"/history/{page}" for page in ("", "interventions/", "pauses/", "replays/"))),
            get("/history/exceptions/"),
            get("/history/?download=csv", changes=True),
            resources(s, *registers),
            get(*(f"{V1}/{register}/export/" for register in registers), changes=True),
        ),
        *may(
            AUDITORS,
            get("/history/roles/", f"{V1}/held-roles/", "/history/integrity/"),
            get(f"{V1}/audit-events/{s.private_event}/", hidden=True),
            get("/history/?download=evidence", f"{V1}/audit-events/evidence/", changes=True),
            get("/history/roles/?download=csv", f"{V1}/held-roles/export/", changes=True),
            resources(s, "audit-checks"),
            both("/history/integrity/", "/audit-checks/", given=s.finish_check),
        ),
    ]


def registry(s):
    own, first = f"/consumers/{s.consumer}/", f"/revisions/{s.first_revision}/"
    new = s.world.data()
    revised = s.consumer.definition.as_data() | {"concurrency": 3}
    editor = s.world.browser(s.world.owner)
    typed = {"name": "new", "groupId": "new", "topics": "orders", "effect": "none"}
    typed |= {"cluster": "main", "owner.team": "payments"}
    waive = f"/consumers/{s.blocked.consumer}/revisions/1/waive/{RULE}/"
    waiver = {"until": soon(days=1), **WHY}
    target = {"consumer": s.consumer.name, "cluster": "prod"}
    digest = s.make("promotions/preview", **target)["digest"]
    ownership, handover = f"/consumers/{s.observed}/ownership/", {"team": "search", **WHY}
    adopted = {"team": "payments", "pick": s.group, f"name-{s.group}": "adopted"}
    return [
        *may(
            READERS,
            get("/", REGISTER, own, waive, ownership),
            get(*(f"{own}{page}/" for page in ("revise", "revisions", "revisions/1", "promote"))),
            get(f"{own}run/", "/groups/", f"/groups/{s.group}/", "/groups/adopt/"),
            get(f"{V1}/consumers/", f"{V1}{own}", f"{V1}{own}charts/"),
            get(f"{V1}{first}markdown/", f"{V1}{first}yaml/"),
            resources(s, "revisions", "waivers", "promotions", "consumer-tokens", "groups"),
            resources(s, "rebalances", "instances", "timeline-events"),
            ask(f"{V1}/consumers/review/", {"definition": new}),
            ask(f"{V1}/consumers/import/", {"text": SPRING}),
            ask(f"{V1}/promotions/preview/", target),
        ),
        *may(
            DEFINERS,
            post(REGISTER, filled(editor.get(REGISTER), **typed), hidden=True),
            post(f"{V1}/consumers/", {"definition": new}),
            post(f"{V1}/consumers/apply/", {"definitions": [new]}),
            post(f"{own}revise/", filled(editor.get(f"{own}revise/"), concurrency=3)),
            post(f"{V1}{own}revisions/", {"definition": revised}),
            both(f"{own}revisions/1/again/", f"{first}propose-again/"),
            post(waive, waiver),
            post(f"{V1}/waivers/", {"revision": s.blocked.pk, "rule": RULE, **waiver}),
            post(f"{own}promote/", {"cluster": "prod", "digest": digest}),
            post(f"{V1}/promotions/", target),
            both(f"{own}run/", f"{own}tokens/", {"name": "pods", "days": 1}),
            post(f"{own}tokens/{s.consumer_token}/revoke/"),
            send("DELETE", f"{V1}/consumer-tokens/{s.consumer_token}/"),
            post(ownership, {"deed": "retire", **WHY}),
            post(f"{V1}/consumers/{s.observed}/retire/", WHY),
            post("/groups/adopt/", adopted, hidden=True),
            post(f"{V1}/groups/adopt/", {"team": "payments", "groups": [{"id": s.group}]}),
        ),
        *may(
            APPROVERS,
            post(ownership, {"deed": "hand-over", **handover}),
            post(f"{V1}/consumers/{s.observed}/hand-over/", handover),
        ),
        *may(OPERATORS, both(f"{own}revisions/1/return/", f"{first}return-now/", WHY)),
    ]


def approvals(s):
    def decide(path, **body):
        return both(path, path, body)

    proposal, digest = f"/approvals/{s.proposal.pk}/", s.proposal.digest
    consent, glass = f"/consents/{s.consent}/", f"/approvals/{s.urgent['id']}/break-glass/"
    return [
        *may(READERS, get("/approvals/", proposal), resources(s, "approvals", "consents")),
        *may(
            APPROVERS,
            decide(f"{proposal}approve/", digest=digest),
            decide(f"/approvals/{s.emergency}/review/", comment="Sound"),
        ),
        # The operator asked for it, and so may withdraw it.
        *may(
            APPROVERS | {"operator"},
            post(f"{proposal}send-back/", {"digest": digest, "comment": "No"}),
            post(f"{V1}{proposal}send-back/", {"comment": "No"}),
        ),
        *may({"operator"}, decide(glass, digest=s.urgent["digest"], **WHY)),
        *may(
            {"other-team", "admin"},
            decide(f"{consent}agree/", digest=s.shared.digest),
            post(f"{consent}refuse/", {"digest": s.shared.digest, "comment": "No"}),
            post(f"{V1}{consent}refuse/", {"comment": "No"}),
        ),
    ]


def operations(s):
    own, idle, pause = f"/consumers/{s.consumer}/", f"/consumers/{s.idle}/", f"/pauses/{s.pause}/"
    typed = {"deadline": 20, "owner": s.world.on_call.pk, "resume_plan": "Later", **WHY}
    draft = {"consumer": s.consumer.name, "deadline": soon(minutes=20)}
    skip, place = f"{own}skip/{s.topic}/0/0/", {"topic": s.topic, "partition": 0, "offset": 0}
    reset = {"consumer": s.idle.name, "to": "earliest"}
    backfill = {"consumer": s.idle.name, "from_offset": 0}
    undo, running = f"/resets/{s.finished_reset}/undo/", f"/backfills/{s.backfill}/"
    report = {"consumer": s.consumer.name, "instance": "one", "sequence": 2, "state": "running"}
    report |= {
        "startedAt": STARTED.isoformat(),
        "sentAt": soon(),
        "revision": 2,
        "controlVersion": 1,
    }

    def paused():
        s.make(f"backfills/{s.backfill}/pause")

    return [
        *may(
            READERS,
            get("/pauses/", f"{own}pause/", f"{pause}extend/", skip, f"{skip}record/"),
            get("/resets/", f"/resets/{s.reset}/", f"{idle}reset/", f"{idle}backfill/"),
            get("/backfills/", running),
            resources(s, "pauses", "skips", "resets", "backfills"),
            get(f"{V1}/blocking-records/", f"{V1}/blocking-records/{s.blocking_record}/"),
            ask(f"{V1}/pauses/preview/", draft),
        ),
        *may(
            OPERATORS,
            post(f"{own}pause/", typed),
            post(f"{V1}/pauses/", {"resume_plan": "Later", **draft, **WHY}),
            post(f"{pause}extend/", typed),
            post(f"{V1}{pause}extend/", {"deadline": soon(minutes=20), **WHY}),
            both(f"{pause}resume/", f"{pause}resume/"),
            post(skip, WHY, given=s.report_stuck),
            post(
                f"{V1}/skips/", {"consumer": s.consumer.name, **place, **WHY}, given=s.report_stuck
            ),
            ask(f"{V1}/resets/preview/", reset),
            post(f"{idle}reset/?to=earliest", WHY),
            post(f"{V1}/resets/", reset | WHY),
            get(undo),
            both(undo, undo, WHY),
            both(f"/resets/{s.reset}/cancel/", f"/resets/{s.reset}/cancel/"),
            ask(f"{V1}/backfills/preview/", backfill),
            post(f"{idle}backfill/?from_offset=0", WHY),
            post(f"{V1}/backfills/", backfill | WHY),
            both(f"{running}pause/", f"{running}pause/"),
            both(f"{running}resume/", f"{running}resume/", given=paused),
            both(f"{running}cancel/", f"{running}cancel/"),
        ),
        *may({"consumer's token"}, post(f"{V1}/reports/", report)),
    ]


def alerts(s):
    alert, channel = f"/alerts/{s.alert}/", f"/channels/{s.channel}/"
    new = {"name": "new", "url": WEBHOOK}

    def silenced():
        s.make(f"alerts/{s.alert}/silence", minutes=30, **WHY)

    return [
        *may(
            READERS,
            get("/alerts/", alert, "/alerts/channels/", f"/alerts{channel}remove/"),
            resources(s, "alerts", "channels", "deliveries"),
        ),
        *may(
            OPERATORS,
            both(alert, f"{alert}acknowledge/", WHY),
            both(alert, f"{alert}silence/", {"minutes": 30, **WHY}),
            both(f"{alert}unsilence/", f"{alert}unsilence/", given=silenced),
        ),
        *may(OPERATORS | {"other-team"}, both("/alerts/channels/", "/channels/", new)),
        *may(
            DEFINERS,
            both("/alerts/channels/", "/channels/", {"team": "payments", **new}),
            both(f"/alerts{channel}test/", f"{channel}test/"),
            post(f"/alerts{channel}remove/"),
            send("DELETE", f"{V1}{channel}"),
        ),
    ]


def dead_letters(s):
    letter, group = f"/dead-letters/{s.letter}/", f"/dead-letters/groups/{s.failure_group}/"
    act, actions = "/dead-letters/act/", f"{V1}/dead-letter-actions/"
    ticked, chosen = f"?pick={s.letter}", {"dead_letters": [s.letter]}
    shown = {"up_to": s.discarded, "expected": 1}
    purge, privacy = f"/consumers/{s.consumer}/purge/", f"/consumers/{s.consumer}/privacy/"
    key = {"consumer": s.consumer.name, "key": "erasable", "encoding": "text", **WHY}
    grant = {"consumer": s.consumer.name, "user": "newcomer", "expires_at": soon(days=1), **WHY}
    action = f"/dead-letters/actions/{s.action}/"
    return [
        *may(
            READERS,
            get("/dead-letters/", "/dead-letters/?by=key", "/dead-letters/?by=none", letter, group),
            get(f"{letter}reveal/", f"{letter}download/", f"{group}assign/", f"{group}note/"),
            get(f"{act}discard/{ticked}", "/dead-letters/actions/", action, purge, privacy),
            get(f"{V1}/dead-letters/", f"{V1}{letter}", f"{V1}/dead-letters/count/"),
            get(
                f"{V1}/dead-letters/breakdown/?by=key", f"{actions}history/?dead_letter={s.letter}"
            ),
            resources(s, "failure-groups", "dead-letter-losses", "dead-letter-actions", "grants"),
            ask(f"{actions}preview/", {"verb": "discard", **chosen}),
            # An export holds only what its caller may see.
            post(f"{act}export/{ticked}", {"format": "jsonl", **shown, **WHY}),
            post(f"{actions}export/", chosen | WHY),
        ),
        *may(
            PAYLOAD_READERS,
            both(f"{letter}reveal/", f"{letter}reveal/", WHY),
            both(f"{letter}download/", f"{letter}download/", WHY),
        ),
        *may(
            OPERATORS,
            post(f"{act}assign/{ticked}", {"assignee": "on-call", **shown}),
            post(f"{act}note/{ticked}", {"note": "Seen", **shown}),
            post(f"{act}discard/{ticked}", shown | WHY),
            post(f"{act}restore/?pick={s.discarded}", shown),
            post(actions, {"verb": "discard", **chosen, **WHY}),
            post(f"{group}assign/", {"assignee": "on-call"}),
            post(f"{group}note/", {"note": "Seen"}),
            post(actions, {"verb": "note", "note": "Seen", "group": s.failure_group}),
            post(f"{action}cancel/", given=s.keep_action_running),
            post(f"{actions}{s.action}/cancel/", given=s.keep_action_running),
        ),
        *may(
            APPROVERS,
            post(f"{V1}/purges/preview/", key),
            both(purge, "/purges/", {"total": 1, "open": 1, **key}),
        ),
        *may(
            TEAM_ADMINS,
            both(privacy, "/grants/", grant),
            both(f"/grants/{s.grant}/revoke/", f"/grants/{s.grant}/revoke/"),
        ),
    ]


def replays(s):
    page, replay = f"/replays/ask/?pick={s.letter}", f"/replays/{s.replay}/"
    draft = {"consumer": s.consumer.name, "dead_letters": [s.letter, s.repaired]}
    repair, edited = f"/dead-letters/{s.repaired}/repair/", {"payload": '{"amount": 3}'}

    def paused():
        s.make(f"replays/{s.replay}/pause", **WHY)

    return [
        *may(
            READERS,
            get("/replays/", page, replay, f"/replays/{s.pending_replay}/", f"{replay}pause/"),
            get(f"{V1}/replays/{s.pending_replay}/plan/", repair, f"{V1}/repairs/{s.repaired}/"),
            resources(s, "replays", "replay-items"),
            ask(f"{V1}/replays/preview/", draft),
        ),
        *may(
            OPERATORS,
            post(page, {"rate": 10, "canary": 1, "up_to": s.letter, "expected": 1, **WHY}),
            post(f"{V1}/replays/", draft | WHY),
            both(f"{replay}pause/", f"{replay}pause/", WHY),
            both(f"{replay}resume/", f"{replay}resume/", WHY, given=paused),
            both(f"{replay}cancel/", f"{replay}cancel/", WHY),
            post(repair, edited),
            send("PUT", f"{V1}/repairs/{s.repaired}/", edited),
            post(f"{repair}remove/"),
            send("DELETE", f"{V1}/repairs/{s.repaired}/"),
        ),
    ]


def every_rule(s):
    parts = (entrance, access, clusters, history, registry, approvals, operations, alerts)
    return [rule for part in (*parts, dead_letters, replays) for rule in part(s)]
