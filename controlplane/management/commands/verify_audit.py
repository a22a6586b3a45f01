from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from controlplane.audit.checking import verify


class Command(BaseCommand):
    help = "Checks that the history is whole, or names the first break."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--heads",
            action="append",
            default=[],
            type=Path,
            metavar="FILE",
            help="A log that holds published heads. Those in TOWPATH_AUDIT_HEADS are always read.",
        )

    def handle(self, *args: Any, heads: list[Path], **options: Any) -> None:
        check = verify(heads)
        if check.state != "whole":
            raise CommandError(check.verdict, returncode=1 if check.finding else 2)
        self.stdout.write(f"{check.verdict} Its head is {check.hash or 'empty'}.\n{check.reach}")
