"""A client of Towpath's REST API."""

from collections.abc import Iterator
from typing import Any

import requests

from controlplane.stack.errors import StackError
from controlplane.stack.product import direct_session

_TIMEOUT = 30


class Client:
    """Paths are relative to `/api/v1/`. A refusal raises `StackError`, with the server's words."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self._url = url
        self._session = direct_session()
        # An idle connection would make the web server wait for it before stopping.
        self._session.headers["Connection"] = "close"
        if token:
            self._session.headers["Authorization"] = f"Bearer {token}"

    def sign_in(self, username: str, password: str) -> None:
        """As a browser does. It is how a person gets their first token."""
        page = self._session.get(f"{self._url}/", timeout=_TIMEOUT).url
        self._send_csrf_token()
        form = {"login": username, "password": password}
        answer = self._session.post(page, form, allow_redirects=False, timeout=_TIMEOUT)
        if not answer.is_redirect:
            raise StackError(f"{username} could not sign in at {page}.")
        self._send_csrf_token()

    def is_accepted(self) -> bool:
        return self._send("GET", "tokens/").ok

    def find(self, path: str) -> Any:
        """What is at `path`, or None."""
        answer = self._send("GET", path)
        return None if answer.status_code == requests.codes.not_found else _read(answer)

    def get(self, path: str, **query: object) -> Any:
        return _read(self._send("GET", path, params=query))

    def each(self, path: str, **query: object) -> Iterator[Any]:
        page = self.get(path, **query)
        yield from page["results"]
        while page["next"]:
            page = _read(self._session.get(page["next"], timeout=_TIMEOUT))
            yield from page["results"]

    def post(self, path: str, /, ticket: object = None, **body: object) -> Any:
        return _read(self._send("POST", path, json=body, headers={"Towpath-Ticket": ticket}))

    def put(self, path: str, /, **body: object) -> Any:
        return _read(self._send("PUT", path, json=body))

    def patch(self, path: str, /, **body: object) -> Any:
        return _read(self._send("PATCH", path, json=body))

    def delete(self, path: str) -> None:
        _check(self._send("DELETE", path))

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        url = f"{self._url}/api/v1/{path}"
        return self._session.request(method, url, timeout=_TIMEOUT, **options)

    def _send_csrf_token(self) -> None:
        self._session.headers["X-CSRFToken"] = str(self._session.cookies["towpath_csrf"])


def _read(answer: requests.Response) -> Any:
    _check(answer)
    return answer.json()


def _check(answer: requests.Response) -> None:
    if not answer.ok:
        request = f"{answer.request.method} {answer.request.path_url}"
        raise StackError(f"{request} was answered with {answer.status_code}: {answer.text[:1000]}")
