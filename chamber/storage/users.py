"""Keeps the users who may sign in to the page. The trail has each change, but no password or its hash."""

import unicodedata
from dataclasses import dataclass, field, replace

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import BY_DAEMON, add_entry
from forecasting.errors import InputError

USER = "user"  # the action in the trail
LONGEST_NAME = 64
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024

# Argon2id at OWASP's setting, on one thread: the daemon checks passwords beside its polling.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


class UserError(InputError):
    """A change is refused. The text is a key of the catalogue's table `user`."""

    def __init__(self, key: str, **figures: object) -> None:
        super().__init__(key)
        self.key, self.figures = key, figures


@dataclass(frozen=True)
class Users:
    hashes: dict[str, str] = field(default_factory=dict)  # by name
    approvers: tuple[str, ...] = ()  # the names of those who may approve reports

    def may_approve(self, name: str) -> bool:
        return name in self.approvers

    def find(self, name: str) -> str | None:
        """Return the name as it was added, however a phone has capitalised it."""
        return next((each for each in self.hashes if normalised_name(each) == normalised_name(name)), None)

    def check(self, name: str, password: str) -> str | None:
        """Return the user's name, if the password is theirs. An unknown name takes just as long."""
        known = self.find(name)
        if known is None:
            _HASHER.hash(password)
            return None
        try:
            _HASHER.verify(self.hashes[known], password)
        except (VerificationError, InvalidHashError):
            return None
        return known


def normalised_name(name: str) -> str:
    """Return the form in which two names are compared."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_users(store: Store) -> Users:
    return store.state(Users, DAEMON, "users") or Users()


def check_new_name(users: Users, name: str) -> None:
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable() or name != name.strip():
        raise UserError("bad-name", most=LONGEST_NAME)
    if normalised_name(name) == BY_DAEMON:
        raise UserError("reserved", name=BY_DAEMON)
    if known := users.find(name):
        raise UserError("exists", name=known)


def existing_name(users: Users, name: str) -> str:
    if known := users.find(name):
        return known
    raise UserError("unknown", name=name)


def add_user(store: Store, name: str, password: str, by: str) -> None:
    hashed = _hashed(password)
    with store.writing():
        users = read_users(store)
        check_new_name(users, name)
        _save(store, replace(users, hashes=users.hashes | {name: hashed}), name, "added", by)


def set_password(store: Store, name: str, password: str, by: str) -> None:
    hashed = _hashed(password)
    with store.writing():
        users = read_users(store)
        name = existing_name(users, name)
        _save(store, replace(users, hashes=users.hashes | {name: hashed}), name, "password", by)


def remove_user(store: Store, name: str, by: str) -> None:
    with store.writing():
        users = read_users(store)
        name = existing_name(users, name)
        hashes = {each: hashed for each, hashed in users.hashes.items() if each != name}
        _save(
            store, Users(hashes, tuple(each for each in users.approvers if each != name)), name, "removed", by
        )


def set_approver(store: Store, name: str, may_approve: bool, by: str) -> None:
    with store.writing():
        users = read_users(store)
        name = existing_name(users, name)
        others = tuple(each for each in users.approvers if each != name)
        approvers, change = ((*others, name), "approver") if may_approve else (others, "not-approver")
        _save(store, replace(users, approvers=approvers), name, change, by)


def _hashed(password: str) -> str:
    if not (SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD and password.isprintable()):
        raise UserError("bad-password", least=SHORTEST_PASSWORD, most=LONGEST_PASSWORD)
    return _HASHER.hash(password)


def _save(store: Store, users: Users, name: str, change: str, by: str) -> None:
    store.save_state(DAEMON, "users", users)
    add_entry(store, DAEMON, USER, by, {"name": name, "change": change})
