"""Who is in a team. That takes the organisation permission Members, which an older App lacks."""

from urllib.parse import quote

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github import models
from launchrail_bot.github.errors import TokenRefused, ignoring, missing_permission
from launchrail_bot.github.session import Session


class _Membership(models.Model):
    state: str  # "pending" until an invitation is accepted


def _path(team: str) -> str:
    return "/orgs/" + team.replace("/", "/teams/")


async def check_readable(session: Session, team: str) -> None:
    """Raises ForgeRefused with the fix."""
    try:
        with ignoring(404):
            await session.send("GET", _path(team))
            return
    except TokenRefused:
        raise ForgeRefused(missing_permission("members: read", team.partition("/")[0])) from None
    raise ForgeRefused(
        f"GitHub shows the App no team {team}. Check its name under approvers, that it belongs to the "
        "repository's organisation, and that the App has the organisation permission members: read."
    )


async def has_member(session: Session, team: str, login: str) -> bool:
    """Members of its child teams count. Never cached: it decides who may approve."""
    session = session.to("teams")
    with ignoring(403, 404):
        path = f"{_path(team)}/memberships/{quote(login, safe='')}"
        return (await session.get(_Membership, path)).state == "active"
    await check_readable(session, team)  # a team that is out of sight is not one without this member
    return False
