import pytest

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github.teams import has_member


async def test_only_an_active_member_is_in_a_team(github, forge):
    github.teams["acme/release"] = {"ann": "active", "bob": "pending"}
    found = [await has_member(forge.session, "acme/release", login) for login in ("Ann", "bob", "eve")]
    assert found == [True, False, False]


@pytest.mark.parametrize("team", ["acme/relaese", "beta/release"])
async def test_a_team_out_of_sight_is_named(github, forge, team):
    github.teams = {"acme/release": {"ann": "active"}, "beta/release": {"ann": "active"}}
    with pytest.raises(ForgeRefused, match=f"no team {team}"):
        await has_member(forge.session, team, "ann")


async def test_an_older_app_is_told_the_permission_and_works_once_it_is_granted(github, forge, repo):
    github.teams["acme/release"] = {"ann": "active"}
    del repo.installation.permissions["members"]
    with pytest.raises(ForgeRefused, match="on acme: members: read"):
        await has_member(forge.session, "acme/release", "ann")
    repo.installation.permissions["members"] = "read"
    assert await has_member(forge.session, "acme/release", "ann")
