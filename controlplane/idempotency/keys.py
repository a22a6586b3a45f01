"""Carries out a request once, however often it is sent with the same `Idempotency-Key`."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from django.db import transaction
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ModelSerializer

from controlplane import encryption
from controlplane.accounts.authentication import actor_of
from controlplane.digests import keyed_digest_of
from controlplane.errors import Conflict
from controlplane.idempotency.models import Receipt

HEADER = "Idempotency-Key"
REPLAYED_HEADER = "Idempotent-Replayed"
PATTERN = "^[!-~]{1,255}$"


class KeyReused(APIException):
    status_code = 422
    default_code = "key_reused"
    default_detail = f"This {HEADER} was used for a different request. Give a new one."


def once(handler: Callable[..., Response], request: Request, **path: Any) -> Response:
    """The receipt commits with what the handler made, or not at all: a refusal leaves the key
    free. A repeat that comes meanwhile waits on the receipt's primary key."""
    if (given := request.headers.get(HEADER)) is None:
        return handler(request, **path)
    if not re.fullmatch(PATTERN, given):
        raise ValidationError({HEADER: "Give 1 to 255 ASCII characters with no space, as a UUID."})
    actor = actor_of(request)
    key = keyed_digest_of([actor.pk, actor.token and actor.token.pk, given])
    asked = keyed_digest_of([request.path, request.data])
    with transaction.atomic():
        Receipt.expired().filter(key=key).delete()
        receipt, is_new = Receipt.objects.get_or_create(key=key, defaults={"request": asked})
        if not is_new:
            return _again(receipt, asked)
        response = handler(request, **path)
        receipt.status = response.status_code
        # A stored row is kept as anyone could fetch it. A token's secret is in no row.
        if isinstance(getattr(response.data, "serializer", None), ModelSerializer):
            receipt.sealed_answer = encryption.seal(JSONRenderer().render(response.data))
        receipt.save()
    return response


def _again(receipt: Receipt, asked: str) -> Response:
    if receipt.request != asked:
        raise KeyReused
    if receipt.sealed_answer is None:
        raise Conflict(
            "This was already done, and its answer held a secret that is shown only once. "
            f"If you lost it, revoke the token, and ask again with a new {HEADER}."
        )
    answer = msgspec.json.decode(encryption.unseal(receipt.sealed_answer))
    return Response(answer, receipt.status, headers={REPLAYED_HEADER: "true"})
