"""Settings with which nobody could sign in, or anybody could."""

from urllib.parse import urlsplit

from django.conf import settings

from controlplane.environment import BadSetting


def check_sign_in() -> None:
    if not (issuer := settings.TOWPATH_OIDC_ISSUER):
        if not settings.TOWPATH_PASSWORD_SIGN_IN:
            raise BadSetting("With TOWPATH_PASSWORD_SIGN_IN off, set TOWPATH_OIDC_ISSUER.")
        return
    # The ID token is trusted because of the connection that it came over.
    url = urlsplit(issuer)
    if url.scheme != "https" and url.hostname not in ("localhost", "127.0.0.1"):
        raise BadSetting("TOWPATH_OIDC_ISSUER must begin with https://.")
    if not settings.TOWPATH_OIDC_CLIENT_ID:
        raise BadSetting("With TOWPATH_OIDC_ISSUER, set TOWPATH_OIDC_CLIENT_ID.")
