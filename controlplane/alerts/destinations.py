"""A channel's address: which are accepted, and how a message gets there through Apprise.

An address is a secret. No error, log line or return value here repeats any part of one.
"""

import logging
import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.plugins import url_to_dict
from django.conf import settings
from requests.utils import get_environ_proxies, select_proxy

from controlplane.alerts import network
from controlplane.alerts.messages import Message


class Unusable(Exception):
    """The address is refused, or did not take the message. It says why, in a sentence."""


class Service(NamedTuple):
    name: str
    example: str
    options: tuple[str, ...]
    """The only ones accepted: others read local files, follow redirects or turn text to markup."""


SLACK = Service("Slack", "https://hooks.slack.com/services/T…/B…/…", ("to",))
PAGERDUTY = Service(
    "PagerDuty", "pagerduty://INTEGRATION_KEY@API_KEY", ("region", "group", "class", "severity")
)
EMAIL = Service(
    "E-mail",
    "mailtos://USER:PASSWORD@example.com?smtp=HOST&to=ADDRESS",
    ("to", "from", "cc", "bcc", "reply", "smtp", "mode", "user", "pass"),
)
WEBHOOK = Service("Webhook", "https://example.com/hook", ())
SERVICES = (SLACK, PAGERDUTY, EMAIL, WEBHOOK)

_SCHEMES = {
    "slack": SLACK,
    "pagerduty": PAGERDUTY,
    "mailto": EMAIL,
    "mailtos": EMAIL,
    "json": WEBHOOK,
    "jsons": WEBHOOK,
}
_HEADER_OR_PARAMETER = re.compile(r"\+(?!host$)[a-z0-9-]+|-.+")
_SLACK_WOULD_LINK = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=[@#])(?=\w)", re.IGNORECASE)

_statuses: ContextVar[list[str]] = ContextVar("statuses")


def _keep_only_status(record: logging.LogRecord) -> bool:
    """Apprise's log names addresses, so none of it is written. It alone has the HTTP status."""
    _statuses.get([]).extend(re.findall(r"error=(\d{3})\.$", record.getMessage()))
    return False


logging.getLogger("apprise").addFilter(_keep_only_status)
logging.getLogger("apprise").setLevel(logging.WARNING)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote whole URLs.


@dataclass(frozen=True, repr=False)
class Destination:
    service: Service
    _plugin: Any

    @property
    def host(self) -> str | None:
        """Where it connects, if the address chooses that."""
        if self.service is EMAIL:
            return str(self._plugin.smtp_host)
        return str(self._plugin.host) if self.service is WEBHOOK else None

    def require_public(self) -> None:
        if self.host is not None and (reason := network.refusal(self.host)):
            raise Unusable(reason)

    def send(self, message: Message, *, allow_private: bool) -> None:
        """Blocks until the other end has accepted the message, or raises `Unusable`."""
        if not allow_private:
            self.require_public()
        public_only = not allow_private and self.host is not None and not self._has_proxy()
        _statuses.set(statuses := list[str]())
        with network.guarded(public_only=public_only) as guard:
            try:
                if self._notify(message):
                    return
            except Exception as error:
                raise Unusable(f"Sending failed with {type(error).__name__}.") from None
        if guard.has_refused:
            raise Unusable(network.PRIVATE)
        if statuses:
            raise Unusable(f"It answered with HTTP status {statuses[-1]}.")
        raise Unusable("It could not be reached, or it refused the message.")

    def _has_proxy(self) -> bool:
        """A proxy is itself private, and makes the connection for us."""
        url = f"{'https' if self._plugin.secure else 'http'}://{self.host}"
        return self.service is WEBHOOK and bool(select_proxy(url, get_environ_proxies(url)))

    def _notify(self, message: Message) -> bool:
        plugin, prose = self._plugin, message.prose
        if self.service is SLACK:
            prose = _SLACK_WOULD_LINK.sub("\N{ZERO WIDTH SPACE}", prose)
        elif self.service is PAGERDUTY:
            if message.is_resolution:
                plugin.action = "resolve"
            plugin.dedup, plugin.click = message.incident, message.links["Towpath"]
            plugin.details.update(message.links)
        elif self.service is WEBHOOK:
            plugin.payload_extras.update(message.facts, incident=message.incident)
        links = (f"{label}: {url}" for label, url in message.links.items())
        return bool(
            plugin.notify(
                title=message.title,
                body="\n".join([prose, *links]),
                notify_type=NotifyType(message.level),
                body_format=NotifyFormat.TEXT,
                overflow="truncate",
            )
        )


def parse(url: str) -> Destination:
    """Touches neither the network nor a file."""
    if re.search(r"[\s\x00-\x1f\\]", url):
        raise Unusable("Give one address, with no spaces or backslashes. Write a space as %20.")
    url = _in_apprise_form(url)
    if not (service := _SCHEMES.get(url.partition("://")[0].lower())):
        raise Unusable(f"Start it with one of: https://, {'://, '.join(_SCHEMES)}://.")
    malformed = Unusable(f"{service.name} addresses look like {service.example}")
    try:
        if not (parts := url_to_dict(url)):  # type: ignore[no-untyped-call]
            raise malformed
        _check_options(service, parts["qsd"])
        plugin = Apprise.instantiate(parts, asset=_asset())
    except ValueError:
        raise malformed from None
    if plugin is None:
        raise malformed
    destination = Destination(service, plugin)
    if destination.host == "" or (service is EMAIL and not getattr(plugin, "targets", None)):
        raise malformed
    return destination


def _in_apprise_form(url: str) -> str:
    """People paste the address that a service gave them."""
    if hook := re.fullmatch(r"https://hooks\.slack\.com/services/(.*)", url):
        return f"slack://{hook[1]}"
    if not re.match(r"https?://", url, re.IGNORECASE):
        return url
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Unusable("Its host cannot be read.") from None
    query = "&".join(f"-{pair}" for pair in parts.query.split("&") if pair)
    return f"{parts.scheme.replace('http', 'json')}://{parts.netloc}{parts.path}?{query}"


def _check_options(service: Service, options: dict[str, str]) -> None:
    if service is WEBHOOK:
        if not all(map(_HEADER_OR_PARAMETER.fullmatch, options)):
            raise Unusable("A webhook takes only +Header=value (not Host) and -parameter=value.")
    elif options.keys() - service.options:
        raise Unusable(f"{service.name} takes only these options: {', '.join(service.options)}.")


def _asset() -> AppriseAsset:
    return AppriseAsset(
        app_id="Towpath",
        app_desc="Towpath",
        app_url=settings.TOWPATH_URL,
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        interpret_emojis=False,
    )
