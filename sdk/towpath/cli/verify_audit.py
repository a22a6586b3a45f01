"""`towpath verify-audit`."""

from itertools import chain
from pathlib import Path

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("verify-audit")
@click.argument("file", type=_FILE)
@click.option(
    "--heads", type=_FILE, multiple=True, help="A log or file that holds published heads."
)
def verify_audit(file: Path, heads: tuple[Path, ...]) -> None:
    """Check an evidence export of the audit log, with no server.

    Exits with 0 if it is whole, 1 if it is broken, and 2 if it cannot be read.
    """
    from towpath.audit import evidence
    from towpath.audit.heads import Unreadable, heads_in_file
    from towpath.audit.links import Broken

    try:
        with file.open(encoding="utf-8-sig") as lines:
            proof = evidence.verify(lines, chain.from_iterable(map(heads_in_file, heads)))
    except Broken as error:
        raise click.ClickException(str(error)) from error
    except UnicodeDecodeError as error:
        raise click.BadParameter("It is not UTF-8. Save it as UTF-8.", param_hint="FILE") from error
    except Unreadable as error:
        raise click.UsageError(str(error)) from error
    click.echo("\n".join(proof.sentences()))
