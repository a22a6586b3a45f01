"""Posts to a Towpath server."""

import http.client
import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from towpath.errors import SetupError

_ADVICE = {
    401: "TOWPATH_TOKEN is wrong, expired or revoked.",
    404: "TOWPATH_URL is not a Towpath server.",
}


class Refused(Exception):
    """The request did not arrive, or was not accepted. The message says which, and why."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would drop the body, and hand the token to wherever it points."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


_OPENER = urllib.request.build_opener(NoRedirects)


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    @classmethod
    def named_in(cls, environ: Mapping[str, str]) -> Self | None:
        url, token = (environ.get(name, "").strip() for name in ("TOWPATH_URL", "TOWPATH_TOKEN"))
        if not (url or token):
            return None
        if not (url and token):
            raise SetupError(
                "Set both TOWPATH_URL and TOWPATH_TOKEN. Towpath's pages issue tokens."
            )
        if not _is_web_address(url):
            raise SetupError(f"TOWPATH_URL must start with https:// or http://, but is {url}.")
        if not (token.isascii() and token.isprintable()):
            raise SetupError("TOWPATH_TOKEN holds characters that no token has. Copy it again.")
        return cls(url.rstrip("/"), token)

    def post(self, path: str, body: bytes, *, timeout: float) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            request = urllib.request.Request(self.url + path, body, headers)
            with _OPENER.open(request, timeout=timeout) as response:
                answer: bytes = response.read()
        except urllib.error.HTTPError as error:
            with error:
                raise Refused(_ADVICE.get(error.code) or _explanation(error)) from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise Refused(f"{self.url} cannot be reached: {reason}.") from None
        return answer


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)
    except ValueError:
        return False


def _explanation(error: urllib.error.HTTPError) -> str:
    try:
        return "\n".join(
            f"{found['attr']}: {found['detail']}" if found["attr"] else found["detail"]
            for found in json.loads(error.read(100_000))["errors"]
        )
    except (ValueError, KeyError, TypeError, OSError, http.client.HTTPException):
        return f"TOWPATH_URL answers {error.code}."
