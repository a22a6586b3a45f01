from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission, refusal
from controlplane.audit.chain import values
from controlplane.clusters import services
from controlplane.clusters.models import Cluster
from controlplane.forms import fields_of, refusals_on
from controlplane.pages import posted


class ClusterForm(forms.Form):
    environment, bootstrap_servers, allow_writes, allow_self_approval, schema_registry_url = (
        fields_of(Cluster, *Cluster.SETTINGS)
    )
    registry_credentials = forms.CharField(
        label="Schema Registry credentials",
        required=False,
        empty_value=None,
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="As USERNAME:PASSWORD. Never shown again, and kept until the URL changes.",
    )


class NewClusterForm(ClusterForm):
    name = forms.CharField(help_text="Definitions name their cluster by it.")

    field_order = ["name"]


def clusters(request: HttpRequest) -> HttpResponse:
    context = {
        "clusters": Cluster.objects.all(),
        "refusal": refusal(actor_of(request), Permission.ADMINISTER),
    }
    return render(request, "clusters/list.html", context)


def add_cluster(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), NewClusterForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(services.add_cluster(actor=actor, **form.cleaned_data))
    context = {
        "form": form,
        "title": "Add a cluster",
        "lead": "Towpath only reads from it until you allow writes.",
        "submit": "Add cluster",
        "refusal": refusal(actor, Permission.ADMINISTER),
    }
    return render(request, "form_page.html", context)


def cluster(request: HttpRequest, name: str) -> HttpResponse:
    actor, cluster = actor_of(request), get_object_or_404(Cluster, name=name)
    form = ClusterForm(posted(request), initial=values(cluster, Cluster.SETTINGS))
    if form.is_valid():
        with refusals_on(form):
            services.update_cluster(actor=actor, cluster=cluster, **form.cleaned_data)
            return redirect(cluster)
    context = {
        "cluster": cluster,
        "topics": sorted((cluster.topics or {}).items()),
        "form": form,
        "refusal": refusal(actor, Permission.ADMINISTER),
    }
    return render(request, "clusters/detail.html", context)
