"""Projects. Locking a project's row puts all decisions about its missions in one order."""

from typing import Any

from sqlalchemy import Row, bindparam, select, update

from launchrail_bot.missions.facts import Project
from launchrail_bot.notices import Repository
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import artifacts, projects

COLUMNS = [projects.c[name] for name in Project.model_fields]
_GET = select(*COLUMNS).where(projects.c.id == bindparam("project"))
_LOCK = _GET.with_for_update()


def from_row(row: Row[Any]) -> Project:
    return Project(**{name: getattr(row, name) for name in Project.model_fields})


def get(tx: Transaction, project_id: int) -> Project:
    return from_row(tx.execute(_GET, {"project": project_id}).one())


def lock(tx: Transaction, project_id: int) -> Project:
    """Take this before any other lock."""
    return from_row(tx.execute(_LOCK, {"project": project_id}).one())


def find(tx: Transaction, forge: str, key: str) -> Project | None:
    row = tx.execute(select(*COLUMNS).where(projects.c.forge == forge, projects.c.key == key)).first()
    return from_row(row) if row else None


def for_repository(tx: Transaction, repository: Repository) -> Project:
    """Found by the repository's id, so it follows a rename or a transfer. One that was removed comes back."""
    facts = repository.model_dump(include={"name", "installation", "public", "url"})
    wanted = (projects.c.forge == "github", projects.c.key == repository.key)
    row = tx.execute(select(projects).where(*wanted)).first()
    if row is None:
        tx.insert_new(projects, forge="github", key=repository.key, **facts)
        return for_repository(tx, repository)
    known = from_row(row)
    current = known.model_copy(update=facts)
    if current != known or row.removed:
        change(tx, known.id, removed=False, **facts)
    return current


def overrides(tx: Transaction, project_id: int) -> dict[str, Any]:
    """Keys of agent.yml that the operator set for a local project."""
    return tx.execute(select(projects.c.overrides).where(projects.c.id == project_id)).scalar() or {}


def put_artifact(tx: Transaction, project_id: int, name: str, data: bytes) -> None:
    """A name always stands for the same content, so a repeat changes nothing."""
    tx.insert_new(artifacts, project_id=project_id, name=name, data=data)


def artifact(tx: Transaction, project_id: int, name: str) -> bytes | None:
    wanted = (artifacts.c.project_id == project_id, artifacts.c.name == name)
    return tx.execute(select(artifacts.c.data).where(*wanted)).scalar()


def has_artifact(tx: Transaction, project_id: int, name: str) -> bool:
    wanted = (artifacts.c.project_id == project_id, artifacts.c.name == name)
    return tx.execute(select(artifacts.c.name).where(*wanted)).first() is not None


def all_projects(tx: Transaction) -> list[Project]:
    query = select(*COLUMNS).where(~projects.c.removed).order_by(projects.c.name)
    return [from_row(row) for row in tx.execute(query)]


def change(tx: Transaction, project_id: int, **values: Any) -> None:
    tx.execute(update(projects).where(projects.c.id == project_id), values)
