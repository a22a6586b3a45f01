"""A local OpenID Connect provider."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from oidc_provider_mock import run_server_in_thread

from controlplane.stack.product import direct_session


class Provider:
    def __init__(self, port):
        self.issuer = f"http://localhost:{port}"
        self.settings = {
            "TOWPATH_OIDC_ISSUER": self.issuer,
            "TOWPATH_OIDC_CLIENT_ID": "towpath",
            "TOWPATH_OIDC_CLIENT_SECRET": "only-for-tests",
        }

    def knows(self, subject, **claims):
        direct_session().put(f"{self.issuer}/users/{subject}", json=claims).raise_for_status()

    def answer(self, request_url, **form):
        """Where it sends the browser back to."""
        response = direct_session().post(request_url, form, allow_redirects=False)
        assert response.is_redirect, response.text
        return response.headers["Location"]


@contextmanager
def running_provider():
    loopback = {"AUTHLIB_INSECURE_TRANSPORT": "1", "no_proxy": "localhost,127.0.0.1"}
    with patch.dict(os.environ, loopback), run_server_in_thread() as server:
        yield Provider(server.server_port)
