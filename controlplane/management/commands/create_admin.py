from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from controlplane.accounts import mappings, services
from controlplane.accounts.models import AcrossTeams, GroupMapping, User
from controlplane.accounts.prompts import add_password_option, new_password


class Command(BaseCommand):
    help = "Makes the first admin. Running it again changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", nargs="?", default="admin")
        add_password_option(parser)
        parser.add_argument(
            "--group", help="Instead, make admins of this group at the identity provider."
        )

    def handle(self, *args: Any, username: str, group: str | None, **options: Any) -> str:
        try:
            if group is not None:
                return _admit_group(group.strip())
            return _create(username, options["password_file"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None


def _create(username: str, password_file: Path | None) -> str:
    if User.objects.filter(username__iexact=username).exists():
        return f"{username} exists, and was left as it is."
    services.create_first_admin(username=username, password=new_password(password_file))
    return f"{username} is an admin."


def _admit_group(group: str) -> str:
    if not GroupMapping.objects.filter(group=group, role=AcrossTeams.ADMIN).exists():
        mappings.add_first_admins(group=group)
    return f"The members of {group} are admins."
