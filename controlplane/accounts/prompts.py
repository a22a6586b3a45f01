"""How a command is given a password: never as an argument, which other users could see."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import click
from django.core.management.base import CommandError


def add_password_option(parser: ArgumentParser) -> None:
    parser.add_argument("--password-file", type=Path, help="Without it, you are asked.")


def new_password(file: Path | None) -> str:
    if file:
        try:
            return file.read_text("utf-8-sig").strip()
        except OSError as error:
            raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise CommandError(f"{file} must be text, saved as UTF-8.") from None
    if not sys.stdin.isatty():
        raise CommandError("Give --password-file, or run this in a terminal.")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
