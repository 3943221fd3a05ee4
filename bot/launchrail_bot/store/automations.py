"""What is known of each project's automations, and when to look at them again. Lock the project to change it."""

from pydantic import BaseModel
from sqlalchemy import delete, func, select

from launchrail_bot.missions.config import Automation
from launchrail_bot.missions.model import Mission
from launchrail_bot.store import missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import automations, projects
from launchrail_bot.store.tables import missions as mission_table


class Entry(BaseModel):
    automation: Automation
    since: float  # its schedule is dealt with up to here
    handled: list[str] = []  # the failures that it has run for
    skipped: str = ""  # why its last time started nothing


class State(BaseModel):
    entries: dict[str, Entry] = {}  # from the last agent.yml that could be read
    heads: dict[str, bool] = {}  # commits whose CI would start a run, and whether it has to be read again
    fault: str = ""  # why the last look failed, in Markdown
    clone: bool = False
    checks_pulls_since: float | None = None  # `check_pull_requests` is on, so polling must list them

    def runs_by_itself(self, entry: Entry, *, local: bool) -> bool:
        """A local project has no CI. A clone's schedules belong to the repository that it came from."""
        return not (self.clone or (local and entry.automation.when))


def get(tx: Transaction, project_id: int) -> State:
    stored = tx.execute(select(automations.c.document).where(automations.c.project_id == project_id)).scalar()
    return State.model_validate_json(stored) if stored else State()


def put(tx: Transaction, project_id: int, state: State) -> None:
    change(tx, project_id, document=state.model_dump_json())


def change(tx: Transaction, project_id: int, **values: object) -> None:
    tx.put(automations, project_id=project_id, **values)


def look_at(tx: Transaction, project_id: int) -> float | None:
    return tx.execute(select(automations.c.look_at).where(automations.c.project_id == project_id)).scalar()


def due(tx: Transaction, limit: int) -> list[int]:
    """The latest first, so that a schedule does not wait behind a first look at every repository."""
    query = select(automations.c.project_id).where(automations.c.look_at <= tx.now)
    return list(tx.execute(query.order_by(automations.c.look_at.desc()).limit(limit)).scalars())


def pushes(tx: Transaction) -> dict[int, float | None]:
    """By project, the last push that a look has taken in."""
    return {row[0]: row[1] for row in tx.execute(select(automations.c.project_id, automations.c.pushed_at))}


def forget(tx: Transaction, project_id: int) -> None:
    tx.execute(delete(automations).where(automations.c.project_id == project_id))


def is_removed(tx: Transaction, project_id: int) -> bool:
    return bool(tx.execute(select(projects.c.removed).where(projects.c.id == project_id)).scalar())


def live_mission(tx: Transaction, project_id: int, name: str) -> int | None:
    return next(
        iter(missions.ids(tx, missions.live_in(project_id), mission_table.c.automation == name)), None
    )


def last_mission(tx: Transaction, project_id: int, name: str) -> Mission | None:
    ours = (mission_table.c.project_id == project_id, mission_table.c.automation == name)
    return missions.find(tx, tx.execute(select(func.max(mission_table.c.id)).where(*ours)).scalar() or 0)
