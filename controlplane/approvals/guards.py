"""What the database refuses, whatever code asks it. The services say the same in kinder words."""

import pgtrigger

_CHANGE = pgtrigger.Update | pgtrigger.Delete
_WRITE = pgtrigger.Insert | pgtrigger.Update


def _refuse(
    name: str, operation: pgtrigger.Operation, when: pgtrigger.Q | None = None, *, unless: str
) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name=name,
        when=pgtrigger.Before,
        operation=operation,
        condition=when,
        func=f"IF ({unless}) IS NOT TRUE THEN RAISE EXCEPTION '{name}'; END IF; RETURN NEW;",
    )


_APPROVED = pgtrigger.Q(new__state="approved")
_DECIDED = ~pgtrigger.Q(old__state="pending")

APPROVAL = [
    pgtrigger.ReadOnly(
        name="request_is_fixed",
        fields=["kind", "digest", "cluster", "consumer", "team", "requested_by"],
    ),
    pgtrigger.Protect(name="decision_is_final", operation=_CHANGE, condition=_DECIDED),
    _refuse(
        "terms_only_tighten",
        pgtrigger.Update,
        unless="NEW.expires_at <= OLD.expires_at AND NEW.coauthors @> OLD.coauthors",
    ),
    _refuse(
        "decided_in_time",
        _WRITE,
        pgtrigger.Q(new__state__in=["approved", "sent-back"]),
        unless="now() < NEW.expires_at",
    ),
    _refuse(
        "coauthor_is_no_second_person",
        _WRITE,
        _APPROVED & pgtrigger.Q(new__self_approved=False, new__broke_glass=False),
        unless="NEW.decided_by_id <> ALL (NEW.coauthors)",
    ),
    _refuse(
        "consents_come_first",
        _WRITE,
        _APPROVED,
        unless="""NOT EXISTS (
            SELECT FROM approvals_consent WHERE approval_id = NEW.id AND state <> 'agreed')""",
    ),
    _refuse(
        "self_approval_needs_leave",
        _WRITE,
        pgtrigger.Q(new__self_approved=True),
        unless="SELECT allow_self_approval FROM clusters_cluster WHERE id = NEW.cluster_id",
    ),
    _refuse(
        "break_glass_needs_leave",
        _WRITE,
        pgtrigger.Q(new__broke_glass=True),
        unless="SELECT allow_break_glass FROM accounts_team WHERE id = NEW.team_id",
    ),
    _refuse(
        "break_glass_replays_or_returns",
        _WRITE,
        pgtrigger.Q(new__broke_glass=True),
        unless="""NEW.kind = 'replay' OR NEW.kind = 'revision' AND EXISTS (
            SELECT FROM approvals_approval WHERE state = 'approved'
            AND (kind, consumer, team_id, digest)
              = (NEW.kind, NEW.consumer, NEW.team_id, NEW.digest))""",
    ),
]

CONSENT = [
    pgtrigger.ReadOnly(name="party_is_fixed", fields=["approval", "team"]),
    pgtrigger.Protect(name="consent_is_kept", operation=pgtrigger.Delete),
    pgtrigger.Protect(name="answer_is_final", operation=pgtrigger.Update, condition=_DECIDED),
    _refuse(
        "answered_in_time",
        _WRITE,
        unless="""SELECT state = 'pending' AND now() < expires_at
            FROM approvals_approval WHERE id = NEW.approval_id""",
    ),
    _refuse(
        "requester_is_no_other_party",
        _WRITE,
        pgtrigger.Q(new__state="agreed"),
        unless="""SELECT NEW.decided_by_id <> ALL (coauthors || requested_by_id)
            FROM approvals_approval WHERE id = NEW.approval_id""",
    ),
]

REVIEW = [
    pgtrigger.Protect(name="review_is_final", operation=_CHANGE),
    _refuse(
        "someone_else_reviews",
        pgtrigger.Insert,
        unless="""SELECT broke_glass AND decided_by_id <> NEW.reviewed_by_id
            FROM approvals_approval WHERE id = NEW.approval_id""",
    ),
]
