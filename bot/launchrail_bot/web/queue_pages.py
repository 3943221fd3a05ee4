"""The first page, and its forms: starting a mission, and merging several."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response

from launchrail_bot.bot import Bot
from launchrail_bot.layout import counted
from launchrail_bot.web.api import RequestKey
from launchrail_bot.web.page_routes import done, filled, page_router
from launchrail_bot.web.rendering import render
from launchrail_bot.web.sessions import SignedIn, read_form
from launchrail_bot.web.views import board, commands, projects
from launchrail_bot.web.views.queries import Listing
from launchrail_protocol import api

Text = Annotated[str, Query(max_length=api.MAX_PATH)]


def router(bot: Bot) -> APIRouter:
    routes = page_router(bot)

    @routes.get("/")
    async def missions(
        request: Request,
        viewer: SignedIn,
        project: Text = "",
        group: api.Group | Literal[""] = "",
        search: Text = "",
        after: Text = "",
    ) -> Response:
        filters = filled({"project": project, "group": group, "search": search}, "project", "group", "search")
        found = await board.load(viewer, Listing(project, group or None, search, after=after))
        return render(
            request,
            "queue/page.html",
            board=found,
            projects=await projects.list_projects(viewer),
            filters=filters,
            first_page=after and f"/?{urlencode(filters)}",
            next_page=found.next and f"/?{urlencode({**filters, 'after': found.next})}",
        )

    @routes.post("/missions")
    async def start(request: Request, viewer: SignedIn, key: RequestKey = "") -> Response:
        started = await commands.start(viewer, _start_from(await read_form(request)), key)
        return done(request, f"/missions/{started.id}")

    @routes.post("/merges")
    async def merge(request: Request, viewer: SignedIn, key: RequestKey = "") -> Response:
        """Each field is a mission's number with the offer that was shown. One that is refused stops no other."""
        form = await read_form(request)
        chosen = {int(name): offer for name, offer in form.items() if name.isdecimal() and len(name) < 19}
        if not 0 < len(chosen) <= board.PAGE_SIZE:
            raise HTTPException(422, f"Select from 1 to {board.PAGE_SIZE} drafts to merge.")
        refusals = []
        for number, offer in chosen.items():
            try:
                await commands.command(viewer, number, api.CommandMission(action="merge", offer=offer), key)
            except HTTPException as refusal:
                refusals.append(f"Mission {number} was left out. {refusal.detail}")
        joined = f"{counted(len(chosen) - len(refusals), 'draft')} joined the merge train."
        if refusals:
            raise HTTPException(409, "\n".join([joined, *refusals]))
        return done(request, "/", joined)

    return routes


def _start_from(form: dict[str, str]) -> api.StartMission:
    """One field names the agent, or those of a race."""
    racing = form.get("kind") == "race"
    options = filled(form, "model", "profile", "base", "timeout", *([] if racing else ["agent"]))
    return api.StartMission.model_validate(
        {
            **filled(form, "kind"),
            "project": form.get("project", ""),
            "text": form.get("text", ""),
            "agents": _words(form.get("agent", "")) if racing else [],
            "options": {**options, "on": _words(form.get("on", ""))},
        }
    )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
