"""Takes the place of Django's command, which would leave no audit event."""

from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from controlplane.accounts import services
from controlplane.accounts.models import User
from controlplane.accounts.prompts import add_password_option, new_password


class Command(BaseCommand):
    help = "Resets a lost password, and ends the account's sessions and tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        add_password_option(parser)

    def handle(self, *args: Any, username: str, **options: Any) -> str:
        if not (user := User.objects.filter(username__iexact=username).first()):
            raise CommandError(f"Nobody is called {username}.")
        try:
            services.reset_password(user=user, password=new_password(options["password_file"]))
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        return f"{user} has a new password."
