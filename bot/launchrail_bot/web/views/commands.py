"""Starting and commanding missions, by the same way in as a comment."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import HTTPException
from sqlalchemy import select

from launchrail_bot.errors import Declined
from launchrail_bot.inputs.comments import MAX_RACERS
from launchrail_bot.inputs.syntax import OPTIONS
from launchrail_bot.intake.context import Context, load_context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.intake.route import route
from launchrail_bot.missions import values
from launchrail_bot.missions.commands import ACTIONS, Command, Options, Verb
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.offers import APPROVING
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import mission_list, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import requests
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import advice, queries, serializers
from launchrail_bot.web.views.projects import UNSAVED, keep, project_to_work_in
from launchrail_protocol import api

T = TypeVar("T")

KINDS = {"change": Verb.WORK, "race": Verb.RACE, "plan": Verb.PLAN}


async def start(viewer: Viewer, request: api.StartMission, key: str = "") -> api.MissionDetail:
    text, name = _text(request.text), (request.name or "").strip() or None
    if not text:
        raise HTTPException(422, "The mission has no text. Say what the agent should do.")
    if name:  # names span all repositories, so a member could probe them or take one over
        viewer.must_be_operator("name a mission")
    if name and not name.isprintable():
        raise HTTPException(422, "A mission's name is one line of printable characters.")
    order = Command(
        verb=KINDS[request.kind], text=text, options=_options(request.options), agents=_candidates(request)
    )
    project = await project_to_work_in(viewer, request.project)
    invocation = Invocation(
        project, order, viewer.person, await _admit(viewer, project), request.origin, name=name
    )
    return await _carry_out(viewer, invocation, key)


async def command(
    viewer: Viewer, mission_id: int, request: api.CommandMission, key: str = ""
) -> api.MissionDetail:
    if request.action not in ACTIONS:
        raise HTTPException(422, f"`action` is not valid. Choose from {', '.join(ACTIONS)}.")
    project = (await queries.readable_mission(viewer, mission_id)).project
    now, text = await _admit(viewer, project), _text(request.text)
    if request.action == "follow-up" and not text:
        raise HTTPException(422, "The follow-up has no text. Say what the agent should do.")
    if request.action != "follow-up" and text:
        raise HTTPException(422, f"`{request.action}` takes no text. Send that as a follow-up.")
    if ACTIONS[request.action] in APPROVING and not (request.offer or request.commit):
        how = "Pass the `id` of one of the mission's `offers` as `offer`."
        raise HTTPException(422, f"`{request.action}` must name what you looked at. {how}")
    if request.action == "deploy" and not request.argument:
        raise HTTPException(422, "A deployment must name its environment, such as `staging`.")
    order = Command(
        verb=ACTIONS[request.action],
        text=text,
        options=_options(request.options),
        mission=mission_id,
        argument=_read("argument", values.name, request.argument) if request.argument else None,
    )
    invocation = Invocation(
        project, order, viewer.person, now, "api", commit=request.commit, offer=request.offer or None
    )
    return await _carry_out(viewer, invocation, key)


async def _admit(viewer: Viewer, project: Project) -> float:
    """Returns the time of the command, by the database's clock."""
    await viewer.must_have_write_access(project)
    return await viewer.bot.db.now()


async def _carry_out(viewer: Viewer, invocation: Invocation, key: str) -> api.MissionDetail:
    """A request that comes again under the same `key` is answered, and not carried out again."""
    key = key and f"api:{viewer.key}:{serializers.digest(f'{key} {invocation.command!r}')}"
    try:
        context = await load_context(viewer.bot, invocation)
    except Declined as declined:
        raise HTTPException(422, advice.plain(str(declined), viewer, invocation.command.mission)) from None
    mission_id, refusals = await viewer.bot.db.write(_route, viewer, invocation, context, key)
    if refusals or mission_id is None:
        raise HTTPException(409, advice.plain("\n\n".join(refusals), viewer, invocation.command.mission))
    return await queries.detail(viewer, mission_id)


def _route(
    tx: Transaction, viewer: Viewer, invocation: Invocation, context: Context, key: str
) -> tuple[int | None, list[str]]:
    unsaved = invocation.project.id == UNSAVED
    if unsaved:
        invocation = replace(invocation, project=keep(tx, viewer, invocation.project))
    projects.lock(tx, invocation.project.id)
    earlier = (requests.c.project_id == invocation.project.id, requests.c.key == key)
    if key and (done := tx.execute(select(requests.c.mission_id).where(*earlier)).scalar()):
        return done, []
    namesake = mission_list.newest_named(tx, invocation.name) if invocation.name else None
    if namesake and not namesake.ended and namesake.stage is not Stage.DELIVERED:
        raise HTTPException(
            409,
            f"The name {invocation.name!r} is in use by an unfinished mission. Stop that, or choose another name.",
        )
    routed = route(tx, viewer.bot.engine, invocation, context)
    refusals = [reply.text for reply in routed.replies if reply.refused]
    if unsaved and routed.mission is None:  # raised here, it takes the project back
        raise HTTPException(409, advice.plain("\n\n".join(refusals), viewer, None))
    if key and not refusals:
        tx.insert_new(
            requests, project_id=invocation.project.id, key=key, at=tx.now, mission_id=routed.mission
        )
    return routed.mission, refusals


def _text(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\0", "").lstrip("\ufeff").strip()


def _read(name: str, reader: Callable[[str], T], text: str) -> T:
    try:
        return reader(text.strip())
    except ValueError as error:
        raise HTTPException(422, f"{text[:100]!r} does not work as `{name}`: {error}.") from None


def _options(given: api.MissionOptions) -> Options:
    options: dict[str, Any] = {}
    for name, value in given:
        reader = OPTIONS[name.replace("_", "-")].read
        if reader is None:
            options[name] = value
        elif isinstance(value, list):
            options[name] = [_read(name, reader, each) for each in value]
        elif value is not None and str(value).strip():
            options[name] = _read(name, reader, str(value))
    return Options(**options)


def _candidates(request: api.StartMission) -> list[str]:
    agents = list(dict.fromkeys(_read("agents", values.lower_name, each) for each in request.agents))
    if request.kind != "race" and agents:
        raise HTTPException(422, "Only a race takes `agents`. For one agent, set the option `agent`.")
    if request.kind == "race" and not 2 <= len(agents) <= MAX_RACERS:
        raise HTTPException(422, f"A race needs 2 to {MAX_RACERS} different agents, such as claude,codex.")
    return agents
