"""Puts the dashboard together."""

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse

from launchrail_bot.bot import Bot
from launchrail_bot.web import sign_in
from launchrail_bot.web.guards import Guards
from launchrail_bot.web.rendering import STATIC

# Named here because Windows reads its media types from the registry, where scripts are often text/plain.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def add_dashboard(app: FastAPI, bot: Bot) -> None:
    app.add_middleware(Guards, bot=bot)
    app.include_router(sign_in.router(bot))
    files = {file.name: file for file in STATIC.iterdir() if file.suffix in MEDIA_TYPES}

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str, v: str = "") -> Response:
        if name not in files:
            return Response(status_code=404)
        keep = {"Cache-Control": "max-age=31536000, immutable" if v else "no-cache"}
        return FileResponse(files[name], headers=keep, media_type=MEDIA_TYPES[files[name].suffix])
