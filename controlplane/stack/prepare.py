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
from controlplane.stack.product import (
    ADMIN,
    ADMIN_PASSWORD,
    ADMIN_TOKEN,
    PASSWORD_LENGTH,
    PASSWORD_TO_SHOW,
)


def prepare(folder: Path) -> None:
    django.setup()
    from controlplane.accounts import services, tokens
    from controlplane.accounts.models import User
    from controlplane.audit import publishing

    call_command("migrate", interactive=False)

    password = kept_secret(folder / ADMIN_PASSWORD, PASSWORD_LENGTH)
    if not User.objects.exists():
        services.create_first_admin(username=ADMIN, password=password)
        publishing.publish_head()  # So that a check has a head to read from the start.

    def first_admin() -> User | None:
        admin = User.objects.filter(username=ADMIN).first()
        return admin if admin and admin.check_password(password) else None

    token_file = folder / ADMIN_TOKEN
    if not settings.TOWPATH_DEMO:
        write_private(folder / PASSWORD_TO_SHOW, password if first_admin() else "")
    elif not (token_file.exists() and tokens.find(token_file.read_text())):
        # The demo lets any login switch to any other, so it must never serve real accounts.
        if (admin := first_admin()) is None:
            sys.exit("This database has accounts that the demo does not know. Use an empty one.")
        issued = tokens.issue_personal(actor=admin, name="demo", days=tokens.MAX_DAYS)
        write_private(token_file, issued.secret)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
