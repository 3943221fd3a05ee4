"""An installation's repositories, asked for conditionally so that asking often costs no quota."""

from dataclasses import dataclass

import httpx

from launchrail_bot.github import models
from launchrail_bot.github.client import many
from launchrail_bot.github.session import PAGE_SIZE, Session, next_page
from launchrail_bot.notices import Repository


@dataclass(frozen=True)
class _Page:
    etag: str | None
    repos: list[models.Repo]
    following: str | None


class Listing:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pages: dict[str, _Page] = {}

    async def repositories(self) -> list[Repository]:
        """Those that are not archived."""
        pages: dict[str, _Page] = {}
        url: str | None = f"/installation/repositories?per_page={PAGE_SIZE}"
        while url and url not in pages:
            pages[url] = await self._page(url)
            url = pages[url].following
        self._pages = pages
        repos = (repo for page in pages.values() for repo in page.repos)
        return [repo.repository(self._session.grant.installation) for repo in repos if not repo.archived]

    async def _page(self, url: str) -> _Page:
        """Each page states the total, so a repository added at the end changes the first page too."""
        known = self._pages.get(url)
        headers = {"If-None-Match": known.etag} if known and known.etag else {}
        response = await self._session.send("GET", url, headers=headers)
        if known and response.status_code == httpx.codes.NOT_MODIFIED:
            return known
        repos = many(models.Repo, response, "repositories")
        return _Page(response.headers.get("etag"), repos, next_page(response))
