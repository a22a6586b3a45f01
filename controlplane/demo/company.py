"""The shop's teams, its logins and its cluster. Setting them up twice adds nothing."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from controlplane.demo.client import Client
from controlplane.stack.files import kept_secret, write_private
from controlplane.stack.product import ADMIN, ADMIN_PASSWORD, ADMIN_TOKEN, PASSWORD_LENGTH, Product

CLUSTER = "shop"
TEAM = "payments"
TEAMS = (TEAM, "fulfilment", "storefront")
TOKEN_DAYS = 730
SCOPES = ("payloads", "operate", "define", "approve", "administer")


@dataclass(frozen=True)
class Login:
    """Named for its role."""

    name: str
    purpose: str
    team_role: str | None = None
    flags: dict[str, bool] = field(default_factory=dict)


LOGINS = (
    Login("owner", "registers and changes consumers", team_role="operate"),
    Login("reviewer", "approves revisions and replays", team_role="approve"),
    Login("on-call", "triages, pauses, asks for replays", flags={"is_on_call": True}),
    Login("auditor", "reads the history", flags={"is_auditor": True}),
    Login(ADMIN, "manages people and clusters"),
)


@dataclass(frozen=True)
class Company:
    """What `demo.json` holds."""

    url: str
    kafka: str
    cluster: str
    team: str
    users: dict[str, dict[str, str]]

    def client(self, role: str) -> Client:
        return Client(self.url, self.users[role]["token"])


def set_up_company(product: Product, kafka: str) -> Company:
    admin_token = (product.folder / ADMIN_TOKEN).read_text()
    admin = Client(product.url, admin_token)
    for team in TEAMS:
        if not admin.find(f"teams/{team}/"):
            admin.post("teams/", name=team)
    _set_up_cluster(admin, kafka)
    _set_up_examples(admin)

    def set_up(login: Login) -> dict[str, str]:
        return _set_up_login(product, Client(product.url, admin_token), login)

    with ThreadPoolExecutor() as pool:  # Most of the time goes on hashing passwords.
        users = {user["username"]: user for user in pool.map(set_up, LOGINS)}
    return Company(product.url, kafka, CLUSTER, TEAM, users)


def _set_up_cluster(admin: Client, kafka: str) -> None:
    path = f"clusters/{CLUSTER}/"
    if not (cluster := admin.find(path)):
        settings = {"environment": "staging", "bootstrap_servers": kafka, "allow_writes": True}
        admin.post("clusters/", name=CLUSTER, **settings)
    elif cluster["bootstrap_servers"] != kafka:
        admin.patch(path, bootstrap_servers=kafka)


def _set_up_examples(admin: Client) -> None:
    """Nothing uses them: they show what the pages of mappings and of tokens are for."""
    if not any(admin.each("group-mappings/")):
        admin.post("group-mappings/", group="sre", role="on-call")
        developers = {"group": "payments-developers", "team": TEAM}
        admin.post("group-mappings/", role="view", **developers)
        admin.post("group-mappings/", role="operate", environment="staging", **developers)
    if not any(token["is_service"] for token in admin.each("tokens/")):
        admin.post("tokens/", name="prometheus", is_service=True, scopes=["metrics"])


def _set_up_login(product: Product, admin: Client, login: Login) -> dict[str, str]:
    """A login whose token works is complete, and is left as people have since changed it."""
    password = kept_secret(product.folder / f"{login.name}-password", PASSWORD_LENGTH)
    token_file = product.folder / f"{login.name}-token"
    if not (token_file.exists() and Client(product.url, token_file.read_text()).is_accepted()):
        if admin.find(f"users/{login.name}/"):
            in_person = Client(product.url)  # A token cannot change a password.
            in_person.sign_in(ADMIN, kept_secret(product.folder / ADMIN_PASSWORD, PASSWORD_LENGTH))
            in_person.patch(
                f"users/{login.name}/", password=password, is_active=True, **login.flags
            )
        else:
            admin.post("users/", username=login.name, password=password, **login.flags)
        for team in TEAMS if login.team_role else ():
            admin.post("memberships/", team=team, user=login.name, role=login.team_role)
        person = Client(product.url)
        person.sign_in(login.name, password)
        issued = person.post("tokens/", name="demo", days=TOKEN_DAYS, scopes=SCOPES)
        write_private(token_file, issued["token"])
    return {"username": login.name, "password": password, "token": token_file.read_text()}
