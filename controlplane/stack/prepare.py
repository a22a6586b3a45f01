"""Migrates the database and makes its first admin: `python -m controlplane.stack.prepare FOLDER`.

The admin's secrets are left in FOLDER. The password is written before the admin is made, so a
start that is cut off cannot lock everyone out.
"""

import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

from controlplane.stack.files import kept_secret, write_private
from controlplane.stack.product import ADMIN, ADMIN_PASSWORD, ADMIN_TOKEN, PASSWORD_LENGTH


def prepare(folder: Path) -> None:
    django.setup()
    from controlplane.accounts import services, tokens
    from controlplane.accounts.models import User

    call_command("migrate", interactive=False)

    password_file, token_file = folder / ADMIN_PASSWORD, folder / ADMIN_TOKEN
    if token_file.exists() and tokens.find(token_file.read_text()):
        return
    password = kept_secret(password_file, PASSWORD_LENGTH)
    admin = None
    if not User.objects.exists():
        admin = services.create_first_admin(username=ADMIN, password=password)
    elif (known := User.objects.filter(username=ADMIN).first()) and known.check_password(password):
        admin = known

    if admin is None:
        password_file.unlink()
        # The demo lets anyone sign in as anyone, so it must never serve real accounts.
        if settings.TOWPATH_DEMO:
            sys.exit("This database has accounts that the demo does not know. Use an empty one.")
    elif settings.TOWPATH_DEMO:
        issued = tokens.issue_personal(actor=admin, name="demo", days=tokens.MAX_DAYS)
        write_private(token_file, issued.secret)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
