"""Runners and their credentials. Only hashes of secrets are stored."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, bindparam, delete, func, insert, select, update

from launchrail_bot.scheduling import Runner, serves
from launchrail_bot.store import timestamps
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import RUNNERS
from launchrail_bot.store.tables import enrolments, runners
from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.fleet import Credential, RunnerStatus

OFFERS = TypeAdapter(list[AgentOffer])
FIRST_ENROLMENT = "first enrolment"  # its time tells this database from any other

_THIS = runners.c.id == bindparam("runner")
_GET, _CHANGE = select(runners).where(_THIS), update(runners).where(_THIS)
_EVERYONE = select(runners).where(~runners.c.revoked).order_by(runners.c.id)
_IDENTIFY = select(runners.c.id).where(runners.c.secret_hash == bindparam("hash"), ~runners.c.revoked)
_AGENTS = (
    select(runners.c.agents, runners.c.repositories, func.max(runners.c.seen_at).label("seen_at"))
    .where(~runners.c.revoked)
    .group_by(runners.c.agents, runners.c.repositories)
    .order_by(func.min(runners.c.id))
)


def new_secret() -> str:
    return "lr_" + secrets.token_urlsafe(32)


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def invite(tx: Transaction, repositories: Sequence[str] = (), valid_for: float = 3600) -> str:
    """A single-use enrolment token. `repositories` are patterns such as `acme/*`; none means all."""
    token = new_secret()
    row = {"token_hash": hashed(token), "repositories": json.dumps(list(repositories))}
    tx.execute(insert(enrolments), {**row, "expires_at": tx.now + valid_for})
    return token


def enrol(tx: Transaction, token: str, name: str) -> Credential | None:
    valid = (enrolments.c.token_hash == hashed(token), enrolments.c.expires_at > tx.now)
    repositories = tx.execute(delete(enrolments).where(*valid).returning(enrolments.c.repositories)).scalar()
    if repositories is None:
        return None
    secret = new_secret()
    row = {"name": name, "secret_hash": hashed(secret), "repositories": repositories, "joined_at": tx.now}
    runner_id = tx.execute(insert(runners).returning(runners.c.id), row).scalar_one()
    since = timestamps.first(tx, FIRST_ENROLMENT)
    return Credential(runner=runner_id, secret=secret, bot=f"{since:.3f}")


def identify(tx: Transaction, secret: str) -> int | None:
    return tx.execute(_IDENTIFY, {"hash": hashed(secret)}).scalar()


def is_revoked(tx: Transaction, secret: str) -> bool:
    return bool(tx.execute(select(runners.c.revoked).where(runners.c.secret_hash == hashed(secret))).scalar())


def change(tx: Transaction, runner_id: int, **values: Any) -> None:
    tx.execute(_CHANGE, {"runner": runner_id, **values})


def report(tx: Transaction, runner_id: int, status: RunnerStatus, wait: float) -> None:
    agents = OFFERS.dump_json(status.agents).decode()
    change(
        tx,
        runner_id,
        status=status.model_dump_json(),
        agents=agents,
        seen_at=tx.now,
        waiting_until=tx.now + wait,
    )


def pause_agent(tx: Transaction, runner_id: int, agent: str, until: float) -> None:
    runner = get(tx, runner_id, lock=True)
    change(tx, runner_id, paused_agents={**runner.paused_agents, agent: until})
    tx.signal(RUNNERS)


def get(tx: Transaction, runner_id: int, *, lock: bool = False) -> Runner:
    return _from_row(tx.execute(_GET.with_for_update() if lock else _GET, {"runner": runner_id}).one())


def has_namesake(tx: Transaction, runner: Runner) -> bool:
    others = (runners.c.name == runner.name, runners.c.id != runner.id, ~runners.c.revoked)
    return tx.execute(select(runners.c.id).where(*others).limit(1)).first() is not None


def name_for_missions(tx: Transaction, runner: Runner) -> str:
    """It goes into comments too, where `#3` would link to an issue."""
    return f"{runner.name} (runner {runner.id})" if has_namesake(tx, runner) else runner.name


def everyone(tx: Transaction) -> list[Runner]:
    return [_from_row(row) for row in tx.execute(_EVERYONE)]


def online(tx: Transaction, lease: float) -> list[Runner]:
    return [runner for runner in everyone(tx) if runner.seen_at >= tx.now - lease]


def agents_for(tx: Transaction, project: str, online_since: float) -> list[AgentOffer]:
    """Those of the runners that are online or, if none is, of all that may come back."""
    serving = [row for row in tx.execute(_AGENTS) if serves(json.loads(row.repositories), project)]
    online = [row for row in serving if row.seen_at >= online_since]
    offers: dict[str, AgentOffer] = {}
    for row in online or serving:
        for offer in OFFERS.validate_json(row.agents):
            offers.setdefault(offer.name, offer)
    return list(offers.values())


def _from_row(row: Row[Any]) -> Runner:
    return Runner(
        id=row.id,
        name=row.name,
        status=_status(row.status) if row.status else None,
        repositories=json.loads(row.repositories),
        draining=row.draining or row.revoked,
        budget=row.budget,
        joined_at=row.joined_at,
        seen_at=row.seen_at,
        waiting_until=row.waiting_until,
        served=row.served or {},
        paused_agents=row.paused_agents or {},
    )


@lru_cache(maxsize=1024)
def _status(text: str) -> RunnerStatus:
    return RunnerStatus.model_validate_json(text)
