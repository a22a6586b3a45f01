from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission, refusal
from controlplane.audit.chain import values
from controlplane.clusters import services
from controlplane.clusters.forms import ClusterForm, NewClusterForm
from controlplane.clusters.models import Cluster
from controlplane.forms import refusals_on
from controlplane.pages import posted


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
    context = {"form": form, "refusal": refusal(actor, Permission.ADMINISTER)}
    return render(request, "clusters/add.html", context)


def cluster(request: HttpRequest, name: str) -> HttpResponse:
    actor, cluster = actor_of(request), get_object_or_404(Cluster, name=name)
    stored = cluster.stored_secrets + ["registry_credentials"] * cluster.has_registry_credentials
    form = ClusterForm(posted(request), initial=values(cluster, Cluster.SETTINGS), stored=stored)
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


@require_POST
def connection_test(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    findings = services.try_connection(actor=actor_of(request), cluster=cluster)
    return render(request, "clusters/test.html", {"cluster": cluster, "findings": findings})
