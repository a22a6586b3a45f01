from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from controlplane import encryption
from controlplane.keys import rotation
from controlplane.keys.starting import require_keys


class Command(BaseCommand):
    help = "Moves all that is encrypted under the first key, and says which keys can go."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--check", action="store_true", help="Only count what each key holds.")

    def handle(self, *args: Any, check: bool, **options: Any) -> None:
        if not check:
            require_keys()
        try:
            for column, moved in () if check else rotation.rotate():
                self.stdout.write(f"{column}: moved {moved:,}")
        except encryption.Unreadable as error:
            raise CommandError(str(error)) from error
        counts, (current, *others) = rotation.census(), encryption.keys()
        self.stdout.write(f"{current} is in use, and holds {counts.pop(current.id, 0):,} values.")
        is_done = not counts
        for key in others:
            held = counts.pop(key.id, 0)
            verdict = f"still holds {held:,} values: keep it" if held else "holds nothing"
            can_go = is_done and key.source != encryption.FALLBACK
            self.stdout.write(f"{key} {verdict}{', and can go' * can_go}.")
        if counts:
            lost = ", ".join(f"{count:,} values need the key {id}" for id, count in counts.items())
            raise CommandError(f"{lost}, which TOWPATH_ENCRYPTION_KEYS lacks.")
        if not is_done:
            raise CommandError("Run rotate_keys again, once every process has the same first key.")
