from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from consumers.promotions import services
from consumers.registry.editor.fields import ListField
from consumers.registry.models import Consumer
from consumers.registry.reviews import review_unsaved
from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission, Place, refusal
from controlplane.clusters.models import Cluster
from controlplane.forms import ProseField, refusals_on
from towpath.changes import nest

_OVERRIDES = ("topics", "groupId", "errorHandling.dltTopic")


class PromotionForm(forms.Form):
    reason = ProseField(required=False, help_text="What the approver should know.")

    def __init__(self, request: HttpRequest, consumer: Consumer) -> None:
        others = Cluster.objects.exclude(pk=consumer.cluster_id)
        chosen = request.POST or request.GET
        super().__init__(chosen or ({"cluster": others[0].name} if len(others) == 1 else None))
        self.fields |= {
            "cluster": forms.ModelChoiceField(
                others, to_field_name="name", empty_label="Choose one", label="To cluster"
            ),
            "name": forms.CharField(
                required=False, help_text="Names are unique, so the copy has its own."
            ),
            "topics": ListField(required=False, help_text="If they have other names there."),
            "groupId": forms.CharField(label="Group id", required=False),
            "errorHandling.dltTopic": forms.CharField(label="Dead-letter topic", required=False),
        }

    def target_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("cluster", "name", *_OVERRIDES)]

    def suggest(self, plan: services.Plan) -> None:
        copy = plan.definition
        values = (copy.name, ", ".join(copy.topics), copy.group_id, copy.dead_letter_topic or "")
        for name, value in zip(("name", *_OVERRIDES), values, strict=True):
            self.fields[name].widget.attrs["placeholder"] = value


def promote(request: HttpRequest, name: str) -> HttpResponse:
    context, actor = heading(request, name), actor_of(request)
    consumer = context["consumer"]
    form = PromotionForm(request, consumer)
    context |= {"form": form, "obstacle": services.obstacle(consumer)}
    if not context["obstacle"] and form.is_valid():
        typed = form.cleaned_data
        target = {
            "consumer": consumer,
            "cluster": typed["cluster"],
            "name": typed["name"],
            "settings": nest({path: typed[path] for path in _OVERRIDES if typed[path]}),
        }
        with refusals_on(form):
            plan = services.plan(**target)
            form.suggest(plan)
            place = Place(plan.before.consumer.team, typed["cluster"].environment)
            context |= {
                "plan": plan,
                "destination": typed["cluster"],
                "review": review_unsaved(plan.definition),
                "refusal": refusal(actor, Permission.DEFINE, place),
            }
            if digest := request.POST.get("digest"):
                made = services.promote(
                    actor=actor, reason=typed["reason"], digest=digest, **target
                )
                return redirect(made.copy)
    return render(request, "consumers/promotion_form.html", context)
