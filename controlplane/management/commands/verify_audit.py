from typing import Any

from django.core.management.base import BaseCommand, CommandError

from controlplane.audit.chain import BrokenChain, verify


class Command(BaseCommand):
    help = "Checks that the history is whole, or names the first break."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            head = verify()
        except BrokenChain as error:
            raise CommandError(str(error)) from error
        self.stdout.write(f"The history is whole: {head.position:,} events, head {head.hash}.")
