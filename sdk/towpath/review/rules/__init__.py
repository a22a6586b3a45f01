"""All the rules, by subject, and the review that runs them."""

from towpath.definition import Definition
from towpath.review import answers
from towpath.review.evidence import Evidence
from towpath.review.items import Item, Review, Status
from towpath.review.rule import Finding, Rule
from towpath.review.rules import capacity, commits, effects, failures, group, operations

SUBJECTS = {
    title: [found for found in vars(module).values() if isinstance(found, Rule)]
    for title, module in {
        "The group and its topics": group,
        "Commits": commits,
        "Effects and order": effects,
        "Failures": failures,
        "Time and capacity": capacity,
        "Operations": operations,
    }.items()
}
RULES = {rule.name: rule for rules in SUBJECTS.values() for rule in rules}


def review(definition: Definition, evidence: Evidence | None = None) -> Review:
    items = [_item(rule, definition, evidence or Evidence()) for rule in RULES.values()]
    return Review(tuple(sorted(items, key=lambda item: list(Status).index(item.status))))


def _item(rule: Rule, definition: Definition, evidence: Evidence) -> Item:
    found = rule.check(definition, evidence)
    if found.takes_answer and (answer := definition.answers.get(rule.name)):
        found = Finding(answers.status_of(answer), f"Answered: {answer}", takes_answer=True)
    status = found.status
    is_waivable = status is Status.BLOCKING and not found.is_refused
    waiver = evidence.waivers.get(rule.name) if is_waivable else None
    if waiver and not waiver.has_expired:
        status = Status.WARNING
    is_settled = status in (Status.PASSED, Status.NOT_CHECKED)
    has_drifted = rule.shows_drift and status is Status.WARNING
    return Item(
        rule=rule.name,
        question=rule.question,
        status=status,
        evidence=found.evidence,
        risk="" if is_settled else rule.risk,
        fix="" if is_settled else found.fix or rule.fix,
        basis="person" if found.takes_answer else rule.basis,
        field=rule.field,
        takes_answer=found.takes_answer,
        waivable=is_waivable,
        waiver=waiver,
        is_drift=has_drifted or bool(waiver and waiver.has_expired),
    )
