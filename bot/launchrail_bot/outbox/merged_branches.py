"""After a merge, deletes the branches whose work is in the base. In any doubt a branch stays."""

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, contains
from launchrail_bot.github.forge import GitHubForge
from launchrail_bot.missions.events import BranchesDeleted
from launchrail_bot.missions.model import Mission
from launchrail_bot.store import missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions as table


async def delete_merged(bot: Bot, mission: Mission) -> BranchesDeleted:
    family, in_use = await bot.db.read(_family_and_branches_in_use, mission)
    return await delete_branches(bot.forge(mission.project), mission, family, in_use)


def _family_and_branches_in_use(tx: Transaction, mission: Mission) -> tuple[list[Mission], set[str]]:
    """A mission can build on a branch long before it has a pull request."""
    query = table.select().with_only_columns(table.c.branch, table.c.base_branch)
    in_use = {name for row in tx.execute(query.where(missions.live_in(mission.project.id))) for name in row}
    children = [missions.get(tx, child.id) for child in mission.family.children if child.id]
    return [mission, *children], in_use


async def delete_branches(
    forge: GitHubForge, mission: Mission, family: list[Mission], in_use: set[str]
) -> BranchesDeleted:
    """Safe to repeat: a branch that is gone counts as deleted."""
    assert mission.pull
    # A squash leaves none of the branch's commits in the base, so all is compared with the head that was merged.
    pull = await forge.pull(mission.pull.number)
    base, arrival = await forge.branch(pull.base_branch), pull.merge_commit
    arrived = base and arrival and await contains(forge, base.commit, arrival)
    gone: list[str] = []
    kept: dict[str, str] = {}
    for name, commit in _pushed_by(family).items():
        try:
            found = await forge.branch(name)
            if found is None:
                gone.append(name)
            elif not arrived:
                kept[name] = f"the merge is no longer on {pull.base_branch}"
            elif found.commit != commit:
                kept[name] = "it has moved"
            elif not await forge.branches.adds_nothing(commit, to=pull.head):
                kept[name] = "it holds work that was not merged"
            elif name in in_use or await forge.branches.in_open_pull(name):
                kept[name] = "another mission or an open pull request uses it"
            else:
                await forge.branches.delete(name, at=commit)
                gone.append(name)
        except ForgeRefused as refusal:
            kept[name] = str(refusal)
    return BranchesDeleted(gone, kept)


def _pushed_by(family: list[Mission]) -> dict[str, str]:
    """Each branch that these missions made, with the commit at which they left it."""
    found: dict[str, str] = {}
    for each in family:
        if each.ended and each.branch.own and each.branch_head:
            found[each.branch.name] = each.branch_head
        salvage = [kept for kept in each.kept if each.ended and kept.kind == "salvage" and not kept.exposed]
        found |= {kept.location: kept.commit for kept in salvage}
    return found
