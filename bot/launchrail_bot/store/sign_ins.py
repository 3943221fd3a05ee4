"""Browser sessions and one-time sign-in links. Only hashes of their secrets are stored."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, delete, insert, select

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.runners import hashed, new_secret
from launchrail_bot.store.tables import sign_ins

Kind = Literal["link", "session"]


@dataclass(frozen=True)
class SessionOwner:
    """Whom a session belongs to. The operator has no login."""

    login: str | None = None
    user_id: int | None = None


def issue(tx: Transaction, kind: Kind, owner: SessionOwner, valid_for: float) -> str:
    secret = new_secret()
    row = {"secret_hash": hashed(secret), "kind": kind, "expires_at": tx.now + valid_for}
    tx.execute(insert(sign_ins), {**row, "login": owner.login, "user_id": owner.user_id})
    return secret


def owner_of(tx: Transaction, secret: str) -> SessionOwner | None:
    query = select(sign_ins.c.login, sign_ins.c.user_id).where(*_valid(tx, "session", secret))
    row = tx.execute(query).first()
    return SessionOwner(row.login, row.user_id) if row else None


def spend(tx: Transaction, kind: Kind, secret: str) -> bool:
    """True for exactly one caller, on whichever replica."""
    return tx.execute(delete(sign_ins).where(*_valid(tx, kind, secret))).rowcount == 1


def _valid(tx: Transaction, kind: Kind, secret: str) -> list[ColumnElement[bool]]:
    return [sign_ins.c.secret_hash == hashed(secret), sign_ins.c.kind == kind, sign_ins.c.expires_at > tx.now]
