"""What can be taken away as a file."""

from django.http import HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, authentication_classes, permission_classes
from rest_framework.request import Request

from consumers.registry.models import Revision
from towpath import files
from towpath.review import as_markdown


def review_as_markdown(revision: Revision) -> HttpResponse:
    approval = revision.approval
    note = (
        f"Revision {revision.number}, on the cluster {approval.cluster}. Proposed by "
        f"{approval.requested_by} on {approval.requested_at:%Y-%m-%d}, and "
    )
    if approval.is_pending:
        note += "waiting for approval."
    elif not approval.decided_by:
        note += f"expired on {approval.expires_at:%Y-%m-%d}."
    else:
        decision = "self-approved" if approval.self_approved else approval.state.replace("-", " ")
        decision += " under break-glass" if approval.broke_glass else ""
        note += f"{decision} by {approval.decided_by} on {approval.decided_at:%Y-%m-%d}."
    text = as_markdown(revision.definition, revision.review, note)
    return _download(text, "text/markdown", f"{revision.consumer}-{revision.number}-review.md")


def definition_as_yaml(revision: Revision) -> HttpResponse:
    text = files.to_yaml(revision.definition)
    return _download(text, "application/yaml", f"{revision.consumer}.yaml")


@extend_schema(responses=OpenApiTypes.OBJECT)
@api_view()
@authentication_classes([])
@permission_classes([])
def definition_schema(request: Request) -> HttpResponse:
    """A definition's JSON Schema. Editors fetch it with no token: it is the same everywhere."""
    return JsonResponse(files.json_schema())


def _download(text: str, media_type: str, filename: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(text, f"{media_type}; charset=utf-8", headers=headers)
