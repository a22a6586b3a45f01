from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from django.core.exceptions import ValidationError

from consumers.adoption import suggestions
from consumers.lag.filters import GROUPS, UNOWNED
from consumers.lag.models import Group
from consumers.registry import claims
from consumers.registry import services as registry
from consumers.registry.models import Consumer
from consumers.registry.parsing import parse_definition
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, Place, require
from controlplane.errors import Conflict

MAX_GROUPS = 200


@dataclass(frozen=True)
class Wish:
    group: Group
    name: str | None = None
    dead_letter_topic: str | None = None
    """None takes the suggestion, and empty means that it has none."""


@dataclass(frozen=True)
class Outcome:
    group: Group
    consumer: Consumer | None = None
    refusal: str | None = None


def adopt(*, actor: User, team: Team, wishes: Sequence[Wish], reason: str = "") -> list[Outcome]:
    """Each group is registered in a transaction of its own, so one refusal holds up no other."""
    for wish in wishes[:MAX_GROUPS]:
        require(actor, Permission.DEFINE, Place(team, wish.group.cluster.environment))
    if not 1 <= len(wishes) <= MAX_GROUPS:
        raise ValidationError({"groups": f"Choose from 1 to {MAX_GROUPS} groups."})
    outcomes = []
    for wish in wishes:
        try:
            outcomes.append(Outcome(wish.group, _adopt(actor, team, wish, reason)))
        except ValidationError as error:
            outcomes.append(Outcome(wish.group, refusal=" ".join(error.messages)))
        except Conflict as error:
            outcomes.append(Outcome(wish.group, refusal=str(error)))
    return outcomes


def suggested_names(groups: Sequence[Group]) -> dict[Group, str]:
    taken = set(Consumer.objects.values_list("name", flat=True))

    def first_free(name: str) -> str:
        others = (f"{name[:90]}-{number}" for number in count(2))
        return next(each for each in chain([name], others) if each not in taken)

    return {group: first_free(suggestions.consumer_name(group.name)) for group in groups}


def suggested_topics(group: Group) -> list[str]:
    return [t for t in suggestions.dead_letter_topics(group) if claims.can_share(group.cluster, t)]


def _adopt(actor: User, team: Team, wish: Wish, reason: str) -> Consumer:
    if not (group := GROUPS.filter(UNOWNED, pk=wish.group.pk).first()):
        raise Conflict("It has an owner, is another group's retry group, or has left the cluster.")
    if not group.sampled_at:
        raise Conflict("The watcher has not read this group yet. Try again in a moment.")
    topic = wish.dead_letter_topic
    if topic is None:
        topic = next(iter(suggested_topics(group)), "")
    failures: dict[str, str] = {"dltTopic": topic} if topic else {}
    data: dict[str, Any] = {
        "name": wish.name or suggested_names([group])[group],
        "mode": "observed",
        "cluster": group.cluster.name,
        "groupId": group.name,
        "topics": group.topics,
        "owner": {"team": team.name},
        "errorHandling": failures,
    }
    if group.hops.all():
        data["client"], failures["retryStrategy"] = "spring", "retry-topics"
    definition = parse_definition(data)
    if definition.group_id != group.name:
        raise Conflict("A group id that starts or ends with a space cannot be registered.")
    reason = reason or f"Adopts the group {group}."
    return registry.register(actor=actor, definition=definition, reason=reason)
