"""Missions, their history and their costs."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, insert, or_, select, true, update

from launchrail_bot.missions import merge_line
from launchrail_bot.missions.decision import Neighbour, Spent
from launchrail_bot.missions.model import Cost, Mission
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import projects, runs
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import MISSIONS, mission_topic
from launchrail_bot.store.tables import costs, history, missions
from launchrail_bot.store.tables import projects as project_table
from launchrail_protocol.durations import DAY
from launchrail_protocol.text import storable

MAX_SEARCHED = 2000

_THIS = missions.c.id == bindparam("mission")
_DOCUMENTS = select(missions.c.document, *projects.COLUMNS).join_from(
    missions, project_table, missions.c.project_id == project_table.c.id
)
_GET, _SAVE = _DOCUMENTS.where(_THIS), update(missions).where(_THIS)
_PROJECT = select(missions.c.project_id).where(_THIS)
_SPENT = select(costs.c.estimate, func.sum(costs.c.usd)).group_by(costs.c.estimate)
_SPENT_BY_FAMILY = _SPENT.where(costs.c.family_id == bindparam("family"))
_SPENT_SINCE = _SPENT.where(costs.c.project_id == bindparam("project"), costs.c.at >= bindparam("since"))


def create(tx: Transaction, mission: Mission) -> Mission:
    """Gives the mission its id. It must be saved in the same transaction."""
    row = {"project_id": mission.project.id, "created_at": tx.now, "updated_at": tx.now}
    return mission.model_copy(
        update={"id": tx.execute(insert(missions).returning(missions.c.id), row).scalar_one()}
    )


def save(tx: Transaction, mission: Mission) -> None:
    named, changed = mission.options.paths, mission.work.compared_files
    asked, failed = mission.request, mission.failed_deployment
    contends = not (mission.ended or mission.checks.only) and mission.parent is None and (named or changed)
    tx.execute(
        _SAVE,
        {
            "mission": mission.id,
            "parent_id": mission.parent,
            "name": storable(mission.name) if mission.name and mission.parent is None else None,
            "automation": mission.trigger.automation if mission.trigger else None,
            "thread": mission.thread,
            "pull": mission.pull.number if mission.pull else None,
            "branch": mission.branch.name,
            "base_branch": mission.branch.base_name,
            "head": mission.work.head,
            "stage": mission.stage.value,
            "hold": mission.hold.reason.value if mission.hold else None,
            "live": not mission.ended,
            "deploying": any(each.state in ("requested", "running") for each in mission.deployments),
            "wake_at": mission.next_wake,
            "paths": [named, changed] if contends else None,
            "place": place.model_dump() if (place := merge_line.entry(mission)) else None,
            "title": storable(mission.title),
            "asked": storable(f"{asked.title} {asked.thread_title} {asked.text[:MAX_SEARCHED]}"),
            "deploy_failed_at": failed.requested_at if failed else None,
            "updated_at": tx.now,
            "document": mission.model_dump_json(),
        },
    )
    tx.signal(MISSIONS, mission_topic(mission.id))


def where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Mission]:
    """Oldest first, each with its project as it is now."""
    return _load(tx, tx.execute(_DOCUMENTS.where(*conditions).order_by(missions.c.id)))


def _load(tx: Transaction, rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Mission]:
    found = []
    for row in rows:
        mission = Mission.model_validate_json(row.document, extra="forbid")
        mission.project = projects.from_row(row)
        found.append(mission)
    candidates = [child for each in found if each.kind == "race" for child in each.family.children]
    stored = runs.of_missions(tx, [each.id for each in found] + [each.id or 0 for each in candidates])
    for mission in found:
        mission.checks.runs = stored[mission.id]
    for child in candidates:
        child.runs = stored[child.id or 0]
    return found


def find(tx: Transaction, mission_id: int) -> Mission | None:
    rows = tx.execute(_GET, {"mission": mission_id}) if 0 < mission_id < 2**63 else ()
    return next(iter(_load(tx, rows)), None)


def get(tx: Transaction, mission_id: int) -> Mission:
    return _load(tx, tx.execute(_GET, {"mission": mission_id}))[0]


def ids(tx: Transaction, *conditions: ColumnElement[bool]) -> list[int]:
    return list(tx.execute(select(missions.c.id).where(*conditions).order_by(missions.c.id)).scalars())


def project_of(tx: Transaction, mission_id: int) -> int:
    project: int = tx.execute(_PROJECT, {"mission": mission_id}).scalar_one()
    return project


def on_thread(tx: Transaction, project_id: int, number: int) -> list[Mission]:
    ours = missions.c.project_id == project_id
    return where(tx, or_(ours & (missions.c.thread == number), ours & (missions.c.pull == number)))


def in_charge(tx: Transaction, project_id: int, pull: int) -> Mission | None:
    """The one whose checks the pull request shows."""
    found = [each for each in on_thread(tx, project_id, pull) if not (each.question or each.group)]
    return max(found, key=lambda each: (not each.ended, each.id), default=None)


def at_commit(tx: Transaction, project_id: int, commit: str) -> list[Mission]:
    return where(
        tx, missions.c.project_id == project_id, missions.c.head == commit, missions.c.parent_id.is_(None)
    )


def live_in(project_id: int) -> ColumnElement[bool]:
    return (missions.c.live == true()) & (missions.c.project_id == project_id)


def deploying(tx: Transaction, project_id: int) -> list[int]:
    return ids(tx, missions.c.deploying == true(), missions.c.project_id == project_id)


def overlapping(tx: Transaction, other: Mission) -> list[int]:
    """The live missions that wait for it, or warn of it."""
    names_it = missions.c.document.contains(f'"mission":{other.id},')  # spares reading every open draft
    found = where(tx, live_in(other.project.id), or_(missions.c.stage == Stage.WAITING.value, names_it))
    return [
        each.id
        for each in found
        if any(it.mission == other.id for it in (*each.blockers, *each.branch.overlaps))
    ]


def neighbours(tx: Transaction, mission: Mission) -> list[Neighbour]:
    others = (live_in(mission.project.id), missions.c.paths.is_not(None), missions.c.id != mission.id)
    rows = tx.execute(select(missions.c.id, missions.c.paths).where(*others).order_by(missions.c.id))
    return [Neighbour(row.id, *row.paths) for row in rows]


def line_for(tx: Transaction, mission: Mission) -> list[merge_line.LineEntry]:
    """The others that wait to merge into its base."""
    same_base = (live_in(mission.project.id), missions.c.base_branch == mission.branch.base_name)
    query = select(missions.c.place).where(
        *same_base, missions.c.place.is_not(None), missions.c.id != mission.id
    )
    return [merge_line.LineEntry.model_validate(place) for place in tx.execute(query).scalars()]


def record(tx: Transaction, mission_id: int | None, text: str, actor: str | None = None) -> None:
    tx.execute(
        insert(history), {"mission_id": mission_id, "at": tx.now, "text": storable(text), "actor": actor}
    )


def spend(tx: Transaction, mission: Mission, cost: Cost) -> None:
    if cost.usd:
        family = mission.parent or mission.id
        row = {"project_id": mission.project.id, "family_id": family, "at": tx.now}
        tx.execute(insert(costs), {**row, "usd": cost.usd, "estimate": cost.usage.subscription})


def spent_by_family(tx: Transaction, mission: Mission) -> Spent:
    return _spent(tx.execute(_SPENT_BY_FAMILY, {"family": mission.parent or mission.id}))


def spent_today(tx: Transaction, project_id: int) -> Spent:
    return _spent(tx.execute(_SPENT_SINCE, {"project": project_id, "since": tx.now // DAY * DAY}))


def _spent(rows: Iterable[Row[*tuple[Any, ...]]]) -> Spent:
    totals = {row[0]: row[1] for row in rows}
    return Spent(billed=totals.get(False, 0), estimated=totals.get(True, 0))
