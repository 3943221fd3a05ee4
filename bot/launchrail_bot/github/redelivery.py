"""GitHub never repeats a failed delivery by itself, so the bot asks."""

from launchrail_bot.github import models
from launchrail_bot.github.app import GitHubApp
from launchrail_bot.github.client import Params, many
from launchrail_bot.github.errors import Rejected
from launchrail_bot.github.pacing import Pacer
from launchrail_bot.github.session import MAX_PAGES, PAGE_SIZE, next_page

MAX_ATTEMPTS = 5  # one that keeps failing, such as an oversized one, is given up


class _Attempt(models.Model):
    id: int
    guid: str  # the same for every attempt at one delivery
    delivered_at: models.Time
    status_code: int = 0


async def _attempts(app: GitHubApp, since: float) -> list[_Attempt]:
    """Newest first."""
    found: list[_Attempt] = []
    url: str | None = "/app/hook/deliveries"
    params: Params | None = {"per_page": PAGE_SIZE}
    while url and len(found) < MAX_PAGES * PAGE_SIZE and not (found and found[-1].delivered_at < since):
        response = await app.credentials.as_app("GET", url, params=params)
        found += many(_Attempt, response)
        url, params = next_page(response), None
    return [attempt for attempt in found if attempt.delivered_at >= since]


async def latest_status(app: GitHubApp, since: float) -> int | None:
    """What the newest attempt was answered with; 0 for no answer, None where there was no attempt."""
    response = await app.credentials.as_app("GET", "/app/hook/deliveries", params={"per_page": 1})
    return next((each.status_code for each in many(_Attempt, response) if each.delivered_at >= since), None)


async def recover(app: GitHubApp, since: float) -> int:
    """Asks again, oldest first, for each delivery that never succeeded. Returns how many it asked for."""
    deliveries: dict[str, list[_Attempt]] = {}
    for attempt in reversed(await _attempts(app, int(since))):
        deliveries.setdefault(attempt.guid, []).append(attempt)
    pacer = Pacer(app.settings.write_interval)
    asked = 0
    for attempts in deliveries.values():
        if len(attempts) >= MAX_ATTEMPTS or any(200 <= attempt.status_code < 300 for attempt in attempts):
            continue
        try:
            async with pacer.write(creates=False):
                await app.credentials.as_app("POST", f"/app/hook/deliveries/{attempts[0].id}/attempts")
            asked += 1
        except Rejected as refusal:
            if refusal.status not in (400, 404, 422):  # older than GitHub keeps them
                raise
    return asked
