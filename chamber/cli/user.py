"""Defines the commands that say who may sign in to the page."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chamber.cli.context import open_store
from chamber.cli.options import By, ConfigPath
from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.storage.store import Store
    from chamber.wording import Wording

app = typer.Typer(
    name="user",
    help="Say who may sign in to the page, and act on it. A running daemon follows at once.\n\n"
    "Example: chamber user add chamber.toml Li",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="As the trail and reports will show it.")]


@app.command()
def add(
    config: ConfigPath,
    name: Name,
    approver: Annotated[bool, typer.Option("--approver", help="They may approve reports too.")] = False,
    by: By = "",
) -> None:
    """Add an operator. The password is asked for, or read as the first line of a pipe.

    Example: chamber user add chamber.toml "Wang Fang"
    """
    from chamber.storage.users import add_user, check_new_name, read_users, set_approver

    with _open_users(config, create=True) as (store, say):
        check_new_name(read_users(store), name)
        add_user(store, name, read_password(is_new=True), by)
        if approver:
            set_approver(store, name, True, by)
    print(say("user.added", name=name))
    if approver:
        print(say("user.approver", name=name))


@app.command("approver")
def approver_(
    config: ConfigPath,
    name: Name,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="They may no longer approve.")] = False,
    by: By = "",
) -> None:
    """Allow an operator to approve reports.

    Example: chamber user approver chamber.toml "Wang Fang"
    """
    from chamber.storage.users import set_approver

    with _open_users(config) as (store, say):
        set_approver(store, name, not withdraw, by)
    print(say("user.not-approver" if withdraw else "user.approver", name=name))


@app.command()
def password(config: ConfigPath, name: Name, by: By = "") -> None:
    """Set a new password, which signs that operator out everywhere.

    Example: chamber user password chamber.toml Li
    """
    from chamber.storage.users import existing_name, read_users, set_password

    with _open_users(config) as (store, say):
        name = existing_name(read_users(store), name)
        set_password(store, name, read_password(is_new=True), by)
    print(say("user.password", name=name))


@app.command()
def remove(config: ConfigPath, name: Name, by: By = "") -> None:
    """Sign an operator out for good. What they did stays in the trail.

    Example: chamber user remove chamber.toml Li
    """
    from chamber.storage.users import remove_user

    with _open_users(config) as (store, say):
        remove_user(store, name, by)
    print(say("user.removed", name=name))


@app.command("list")
def list_(config: ConfigPath) -> None:
    """List the operators.

    Example: chamber user list chamber.toml
    """
    from chamber.storage.users import read_users

    with _open_users(config) as (store, say):
        users = read_users(store)
    for name in sorted(users.hashes):
        print(say("user.listed-approver", name=name) if users.may_approve(name) else name)
    if not users.hashes:
        print(say("user.none"), file=sys.stderr)


@contextmanager
def _open_users(config: Path, create: bool = False) -> Iterator[tuple["Store", "Wording"]]:
    """Open the store, and put any refusal about a user into the lab's language."""
    from chamber.storage.users import UserError

    with open_store(config, create) as (store, _, say):
        try:
            yield store, say
        except UserError as error:
            raise InputError(say(f"user.{error.key}", **error.figures)) from None


def read_password(*, is_new: bool = False) -> str:
    """Read a password from the terminal or a pipe, since other users could see it in an argument."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=is_new, err=True))
    return sys.stdin.buffer.readline(8192).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
