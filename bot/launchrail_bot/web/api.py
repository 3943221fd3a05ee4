"""`/api/v1`: the routes of the command line, the MCP server and anyone's own program."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.http import read_body
from launchrail_bot.store.signals import MISSIONS, mission_topic
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.refusals import note_refusal
from launchrail_bot.web.sessions import SignedIn, find_viewer
from launchrail_bot.web.views import (
    artifacts,
    automations,
    changes,
    commands,
    fleet,
    projects,
    queries,
    streams,
)
from launchrail_protocol import api
from launchrail_protocol.validation import InputError
from launchrail_protocol.wire import Commit

MAX_BODY_BYTES = 2**20
MAX_POSITION = 2**62
SIGN_IN = "Sign in first: send `Authorization: Bearer` with server.api_token from the bot's config.yml."
STREAM_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}

Wait = Annotated[float, Query(ge=0, le=api.MAX_WAIT_SECONDS, description="Seconds to wait for a change.")]
Since = Annotated[str | None, Query(description="The `version` that you have.")]
RequestKey = Annotated[
    str, Header(alias="Idempotency-Key", description="A request sent again with it is carried out once.")
]
Position = Annotated[
    int, Query(gt=-MAX_POSITION, lt=MAX_POSITION, description="In bytes. A negative one counts from the end.")
]


class Error(BaseModel):
    detail: str


class Route(APIRoute):
    """Takes a body of bounded size, and explains a bad request in one line."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            request._body = await read_body(request, MAX_BODY_BYTES)  # where Starlette keeps it once read
            try:
                response = await handle(request)
            except RequestValidationError as invalid:
                raise HTTPException(422, _explain(invalid.errors()[0])) from None
            except (HTTPException, InputError, ForgeRefused) as error:
                status = 403 if isinstance(error, ForgeRefused) else 422
                refusal = error if isinstance(error, HTTPException) else HTTPException(status, str(error))
                await note_refusal(request, refusal.status_code, refusal.detail)
                raise refusal from None
            response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
            return response

        return bounded


def _explain(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid" or len(error["loc"]) < 2:
        return "The body is not a JSON object. Send one, with `Content-Type: application/json`."
    field = ascii(".".join(map(str, error["loc"][1:]))[:100])[1:-1]
    return f"`{field}` is not valid: {error['msg']}. {api.PREFIX}/openapi.json describes every field."


def new_router(bot: Bot) -> APIRouter:
    """For any group of routes under `/api/v1`. None of them answers without sign-in."""
    bearer = HTTPBearer(auto_error=False, description="server.api_token from the bot's config.yml")

    async def signed_in(request: Request) -> None:
        request.state.viewer = await find_viewer(bot, request)
        if request.state.viewer is None:
            raise HTTPException(401, SIGN_IN, {"WWW-Authenticate": "Bearer"})

    return APIRouter(
        prefix=api.PREFIX,
        route_class=Route,
        dependencies=[Depends(bearer), Depends(signed_in)],
        responses={"4XX": {"model": Error, "description": "The cause and the fix, in one line."}},
    )


def router(bot: Bot) -> APIRouter:
    routes = new_router(bot)

    @routes.get("/missions")
    async def list_missions(
        viewer: SignedIn,
        asked: Annotated[queries.Listing, Depends()],
        limit: Annotated[int, Query(ge=1, le=api.MAX_PAGE)] = 50,
        since: Since = None,
        wait: Wait = 0,
    ) -> api.MissionPage:
        """Held missions, then other live ones, then ended ones; the newest first in each group."""
        read = partial(queries.list_missions, viewer, asked, limit)
        return await streams.changed(viewer, MISSIONS, read, since, wait)

    @routes.post("/missions", status_code=201)
    async def start_mission(
        viewer: SignedIn, request: api.StartMission, key: RequestKey = ""
    ) -> api.MissionDetail:
        return await commands.start(viewer, request, key)

    @routes.get("/missions/named")
    async def find_mission(
        viewer: SignedIn, name: Annotated[str, Query(max_length=api.MAX_NAME)]
    ) -> api.MissionDetail:
        """The newest mission of that name."""
        return await queries.named(viewer, name)

    @routes.get("/missions/{mission}")
    async def get_mission(
        viewer: SignedIn, mission: int, since: Since = None, wait: Wait = 0
    ) -> api.MissionDetail:
        read = partial(queries.detail, viewer, mission)
        return await streams.changed(viewer, mission_topic(mission), read, since, wait)

    @routes.post("/missions/{mission}/commands")
    async def command_mission(
        viewer: SignedIn, mission: int, request: api.CommandMission, key: RequestKey = ""
    ) -> api.MissionDetail:
        """409 where the action does not fit the mission's state."""
        return await commands.command(viewer, mission, request, key)

    @routes.get("/missions/{mission}/diff")
    async def get_diff(viewer: SignedIn, mission: int, since: Commit | None = None) -> api.DiffView:
        """With `since`, only what is new after that commit."""
        return await changes.diff(viewer, mission, since)

    @routes.get("/missions/{mission}/patch", response_class=PlainTextResponse)
    async def get_patch(viewer: SignedIn, mission: int, kept: str = "") -> Response:
        """The diff alone, for `git apply`. `kept` picks the commit of a salvage branch or bundle instead."""
        return PlainTextResponse(await changes.patch(viewer, mission, kept))

    @routes.get("/missions/{mission}/artifacts/{checksum}", response_class=Response)
    async def get_artifact(viewer: SignedIn, mission: int, checksum: str) -> Response:
        return await artifacts.download(viewer, await queries.readable_mission(viewer, mission), checksum)

    @routes.get("/missions/{mission}/log")
    async def get_log(
        viewer: SignedIn, mission: int, position: Position = 0, part: api.LogPart | None = None
    ) -> api.LogPage:
        """`part` leaves out the output of other jobs. `work` is that of the author and of verify."""
        return await queries.log(viewer, mission, position, part)

    @routes.get(
        "/missions/{mission}/events",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}},
    )
    async def follow_mission(
        request: Request,
        viewer: SignedIn,
        mission: int,
        position: Position = 0,
        last_event_id: Annotated[int | None, Header(ge=0, lt=MAX_POSITION)] = None,
    ) -> Response:
        """Server-sent events: `log` with a LogPage, and `mission` with a MissionDetail."""
        await queries.readable_mission(viewer, mission)
        events = _events(request, viewer, mission, position if last_event_id is None else last_event_id)
        return StreamingResponse(events, media_type="text/event-stream", headers=STREAM_HEADERS)

    @routes.get("/projects")
    async def list_projects(viewer: SignedIn) -> list[api.ProjectView]:
        return await projects.list_projects(viewer)

    @routes.post("/projects")
    async def add_project(viewer: SignedIn, request: api.AddProject) -> api.ProjectView:
        """Adds a local repository, or changes its name and commands. For the operator only."""
        return await projects.add_project(viewer, request)

    @routes.delete("/projects")
    async def remove_project(
        viewer: SignedIn, project: Annotated[str, Query(max_length=api.MAX_PATH)]
    ) -> api.ProjectView:
        return await projects.remove_project(viewer, project)

    @routes.get("/automations")
    async def list_automations(
        viewer: SignedIn, project: Annotated[str | None, Query(max_length=api.MAX_PATH)] = None
    ) -> api.AutomationList:
        """As they were up to a minute ago. With `project`, its agent.yml is read now."""
        return await automations.list_automations(viewer, project)

    @routes.post("/automations/runs", status_code=201)
    async def run_automation(viewer: SignedIn, request: api.RunAutomation) -> api.MissionDetail:
        """Starts one now. 409 while it has a live mission."""
        return await automations.run(viewer, request)

    @routes.get("/runners")
    async def list_runners(viewer: SignedIn) -> list[api.RunnerView]:
        return await fleet.list_runners(viewer)

    @routes.get("/queue")
    async def list_queue(viewer: SignedIn) -> list[api.QueuedJobView]:
        """Queued jobs, and why each waits."""
        return await fleet.list_queue(viewer)

    @routes.get("/openapi.json", include_in_schema=False)
    async def describe(request: Request) -> dict[str, Any]:
        schema = get_openapi(title="Launchrail", version=version("launchrail"), routes=request.app.routes)
        paths = {path: item for path, item in schema["paths"].items() if path.startswith(api.PREFIX)}
        return {**schema, "paths": paths}

    return routes


async def _events(request: Request, viewer: Viewer, mission: int, position: int) -> AsyncIterator[str]:
    with suppress(HTTPException):  # access was withdrawn; reconnecting says so
        async for item in streams.follow(viewer, mission, position):
            if await find_viewer(viewer.bot, request) is None:  # signed out meanwhile
                return
            if isinstance(item, api.LogPage):
                yield f"event: log\nid: {item.position}\ndata: {item.model_dump_json()}\n\n"
            elif item:
                yield f"event: mission\ndata: {item.model_dump_json()}\n\n"
            else:
                yield ": still here\n\n"
