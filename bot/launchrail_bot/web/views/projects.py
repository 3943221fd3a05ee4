"""Finding a project by what someone typed, and the operator's local ones."""

import re
from itertools import count
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.local.paths import find_repository, typed_path
from launchrail_bot.missions import events
from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.facts import Project
from launchrail_bot.notices import Repository
from launchrail_bot.store import missions, projects, tables
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views.serializers import project_view
from launchrail_protocol import api
from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.text import storable
from launchrail_protocol.validation import closest

UNSAVED = 0  # in place of a project's id
PATH = re.compile(r"""["']?([/\\~]|[A-Za-z]:[/\\])""")


async def list_projects(viewer: Viewer) -> list[api.ProjectView]:
    readable = await viewer.readable_projects()
    return await viewer.bot.db.read(lambda tx: [_with_commands(tx, each) for each in readable])


async def known_project(viewer: Viewer, text: str) -> Project:
    """By its name or its path. One that the viewer may not read looks like one that does not exist."""
    everything = await viewer.bot.db.read(projects.all_projects)
    key = await _key(viewer, text, everything) if PATH.match(text.strip()) else None
    name = _name(viewer, text)
    for project in everything:
        matches = project.key == key if key else project.name.casefold() == name.casefold()
        if matches and await viewer.can_read(project):
            return project
    near = closest(name, [each.name for each in await viewer.readable_projects()])
    fix = "Add a local one with `launchrail project add PATH`, or install the App on a GitHub repository."
    raise HTTPException(404, f"There is no project {name!r}. {f'Did you mean {near}?' if near else fix}")


async def project_to_work_in(viewer: Viewer, text: str) -> Project:
    """A path, or a repository that has the App, may be `UNSAVED`. It is kept only once a mission starts."""
    bot, name = viewer.bot, _name(viewer, text)
    if PATH.match(text.strip()):
        path = await _repository(viewer, text)
        known = (each for each in await bot.db.read(projects.all_projects) if each.key == str(path))
        return next(known, Project(id=UNSAVED, forge="local", key=str(path), name=path.name))
    if "/" in name and bot.app and (repository := await bot.app.repository(name)):
        project = Project(id=UNSAVED, forge="github", **repository.model_dump())
        if await viewer.can_read(project):
            return project
    return await known_project(viewer, text)


def keep(tx: Transaction, viewer: Viewer, project: Project) -> Project:
    """Saves one that is `UNSAVED`."""
    if project.forge == "local":
        return _register(tx, viewer, Path(project.key), None, {})
    return projects.for_repository(tx, Repository(**project.model_dump(include=set(Repository.model_fields))))


async def numbered(viewer: Viewer, number: int) -> Project:
    for project in await viewer.bot.db.read(projects.all_projects):
        if project.id == number and await viewer.can_read(project):
            return project
    raise HTTPException(404, f"There is no project {number}. It may have been removed.")


async def add_project(viewer: Viewer, request: api.AddProject) -> api.ProjectView:
    """Adding it again changes its name or its commands."""
    path = await _repository(viewer, request.path)
    name = request.name.strip() if request.name else None
    if name and not re.fullmatch(r"\w[\w. -]*", name):
        raise HTTPException(422, "A project's name is made of letters, digits, spaces, `-`, `_` and `.`.")
    recipe = as_overrides(request.model_dump(include={"setup", "format", "verify"}, exclude_none=True))
    project = await viewer.bot.db.write(_register, viewer, path, name, recipe)
    return await viewer.bot.db.read(_with_commands, project)


def as_overrides(commands: dict[str, str]) -> dict[str, Any]:
    """An empty command means that there is none."""
    recipe: dict[str, Any] = {key: storable(line).strip() for key, line in commands.items()}
    if (verify := recipe.get("verify")) is not None:
        recipe["verify"] = [VerifyStep(name="verify", run=verify).model_dump()] if verify else []
    return recipe


async def remove_project(viewer: Viewer, text: str) -> api.ProjectView:
    """Its idle missions end. The repository and its branches stay as they are."""
    viewer.must_be_operator("remove a project")
    app, name = viewer.bot.app, _name(viewer, text)
    installed = HTTPException(409, f"{name} still has the App. Uninstall the App there, then remove it here.")
    if app and await app.repository(name):
        raise installed
    project = await known_project(viewer, text)
    if app and project.forge == "github" and not await app.has_lost(project):  # it was renamed
        raise installed
    await viewer.bot.db.write(_remove, viewer, project)
    return project_view(project)


def _name(viewer: Viewer, text: str) -> str:
    """A pasted address stands for its `owner/repo`."""
    name = text.strip().removeprefix(f"{viewer.bot.settings.github.web_url}/").rstrip("/")
    return name.removesuffix(".git") if "/" in name else name


async def _key(viewer: Viewer, text: str, known: list[Project]) -> str:
    """A project's own path still names it after its folder has gone."""
    viewer.must_be_operator("name a local path")
    exact = str(typed_path(text).resolve())
    return exact if any(each.key == exact for each in known) else str(await _repository(viewer, text))


async def _repository(viewer: Viewer, text: str) -> Path:
    viewer.must_be_operator("name a local path")
    if not PATH.match(text.strip()):
        raise HTTPException(422, f"{text!r} is not a full path. Give the repository's folder from its root.")
    try:
        return await find_repository(text)
    except ForgeRefused as refusal:
        raise HTTPException(422, str(refusal)) from None


def _register(
    tx: Transaction, viewer: Viewer, path: Path, name: str | None, recipe: dict[str, Any]
) -> Project:
    key = str(path)
    is_new = tx.insert_new(tables.projects, forge="local", key=key, name="")
    found = projects.find(tx, "local", key)
    assert found
    project = projects.lock(tx, found.id)
    taken = {each.name.casefold() for each in projects.all_projects(tx) if each.id != project.id}
    if name and name.casefold() in taken:
        raise HTTPException(409, f"Another project is named {name}. Choose another name.")
    plain = project.name or path.name.lstrip("~") or "project"
    spare = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
    name = name or next(each for each in spare if each.casefold() not in taken)
    overrides = {**projects.overrides(tx, project.id), **recipe}
    projects.change(tx, project.id, name=name, overrides=overrides, removed=False)
    if is_new or recipe:
        missions.record(
            tx, None, f"{'Added' if is_new else 'Set the commands of'} project {name}", viewer.login
        )
    return projects.get(tx, project.id)


def _remove(tx: Transaction, viewer: Viewer, project: Project) -> None:
    projects.lock(tx, project.id)
    live = missions.where(tx, missions.live_in(project.id))
    if busy := [each.parent or each.id for each in live if each.jobs]:
        raise HTTPException(
            409,
            f"Mission {busy[0]} is at work in {project.name}. Wait for it, or run `launchrail stop {busy[0]}`.",
        )
    for mission in reversed(live):  # one that waits goes before the one it waits for
        stop = events.CommandGiven(Command(verb=Verb.STOP), viewer.person, tx.now)
        viewer.bot.engine.apply(tx, mission.id, stop if mission.local else events.RepositoryGone())
    projects.change(tx, project.id, removed=True, overrides=None)
    missions.record(tx, None, f"Removed project {project.name}", viewer.login)


def _with_commands(tx: Transaction, project: Project) -> api.ProjectView:
    commands = dict(projects.overrides(tx, project.id))
    if "verify" in commands:
        commands["verify"] = " && ".join(step["run"] for step in commands["verify"])
    return project_view(project).model_copy(update={"commands": commands})
