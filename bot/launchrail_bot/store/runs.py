"""The runs of missions' checks. Those that passed also serve other missions that want the same run."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, delete, insert, select

from launchrail_bot.missions.runs import SHARED_SECONDS, Outcome, Run
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions, runs

_OF_MISSIONS = select(runs).where(runs.c.mission_id.in_(bindparam("ids"))).order_by(runs.c.id)


def of_missions(tx: Transaction, ids: Collection[int]) -> defaultdict[int, list[Run]]:
    found = defaultdict[int, list[Run]](list)
    for row in tx.execute(_OF_MISSIONS, {"ids": list(ids)}) if ids else ():
        found[row.mission_id].append(Run.model_validate_json(row.document, extra="forbid"))
    return found


def save(tx: Transaction, mission_id: int, before: Sequence[Run], after: Sequence[Run]) -> None:
    if gone := [run.job for run in before if run not in after]:
        tx.execute(delete(runs).where(runs.c.mission_id == mission_id, runs.c.job_id.in_(gone)))
    for run in after:
        if run not in before:
            # A failure may be chance, and is not handed on.
            key = run.key if run.outcome in (Outcome.PASSED, Outcome.RUNNING) else None
            row = {"mission_id": mission_id, "job_id": run.job, "key": key, "ran_at": run.ran_at}
            if run.tells_of_the_base:
                row["base_of"] = tx.execute(
                    select(missions.c.project_id).where(missions.c.id == mission_id)
                ).scalar()
            tx.execute(insert(runs), {**row, "document": run.model_dump_json()})


def last_of_base(tx: Transaction, project_id: int) -> list[Run]:
    """The newest run of a project's commands on its base, if it has had one."""
    newest = select(runs.c.document).where(runs.c.base_of == project_id).order_by(runs.c.id.desc()).limit(1)
    return [Run.model_validate_json(document) for document in tx.execute(newest).scalars()]


def unfinished(tx: Transaction, key: str) -> list[tuple[int, str]]:
    """Each as its mission and its job."""
    waiting = select(runs.c.mission_id, runs.c.job_id).where(runs.c.key == key, runs.c.ran_at == 0)
    return [(mission, job) for mission, job in tx.execute(waiting.order_by(runs.c.id))]


def shared(tx: Transaction, key: str, since: float) -> Run | None:
    fresh = runs.c.ran_at > max(since, tx.now - SHARED_SECONDS)
    document = tx.execute(select(runs.c.document).where(runs.c.key == key, fresh).limit(1)).scalar()
    return Run.model_validate_json(document) if document else None
