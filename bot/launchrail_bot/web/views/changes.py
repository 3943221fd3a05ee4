"""A mission's change as a diff or a patch, and which commit of it a person has looked at."""

import asyncio
from collections.abc import Mapping

from fastapi import HTTPException

from launchrail_bot.forge import Source, contains
from launchrail_bot.missions.model import Mission
from launchrail_bot.store import last_viewed, missions, projects
from launchrail_bot.web import diffs
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views.merge_base import current_merge_base
from launchrail_bot.web.views.queries import readable_mission
from launchrail_protocol import api
from launchrail_protocol.results import Checkpoint


async def diff(viewer: Viewer, mission_id: int, since: str | None = None) -> api.DiffView:
    """The newest work, wherever it is kept. It counts as looked at from now on."""
    mission = await readable_mission(viewer, mission_id)
    checkpoint, commit = mission.pending.checkpoint, mission.newest_commit
    if commit is None:
        return api.DiffView(source="none")
    if checkpoint and checkpoint.kind == "bundle":
        kept = await _unpushed(viewer, mission, checkpoint)
        found = api.DiffView(source="bundle", commit=commit, patch=kept.decode(errors="backslashreplace"))
    else:
        source = viewer.bot.source(mission.project)
        base = await current_merge_base(source, mission, commit)
        whole = await source.diff(base, commit)
        found = api.DiffView(source="salvage" if checkpoint else "branch", commit=commit, patch=whole)
        # After a force-push the earlier commit is no part of this one, and all of it is new.
        if since and since != commit and await contains(source, commit, since):
            found = found.model_copy(
                update={"since": since, "patch": await _since(source, since, commit, base, whole)}
            )
        elif earlier := await _predecessors(viewer, mission):
            parts = await asyncio.gather(*(source.diff(head, commit) for head in earlier.values()))
            found = found.model_copy(update={"after": list(earlier), "patch": diffs.common_part(parts)})
    await viewer.bot.db.write(last_viewed.move, viewer.key, mission.id, commit)
    return found


async def _since(source: Source, since: str, commit: str, base: str, whole: str) -> str:
    """Where the base was merged in meanwhile, the files that only the base changed are left out."""
    news, old_base = await source.diff(since, commit), await source.merge_base(base, since)
    if old_base in (base, None):
        return news
    ours = {*diffs.sections(whole), *diffs.sections(await source.diff(base, since))}
    return "".join(text for path, text in diffs.sections(news).items() if path in ours)


async def _predecessors(viewer: Viewer, mission: Mission) -> dict[str, str]:
    """The results that a subtask started from, by name."""
    if mission.kind != "subtask" or mission.parent is None:
        return {}
    plan = await viewer.bot.db.read(missions.get, mission.parent)
    children = {child.name: child for child in plan.family.children}
    found, names = {}, [mission.name or ""]
    for name in names:  # one that changed nothing stands for those before it
        child = children[name]
        if child.id != mission.id and child.work.head:
            found[name] = child.work.head
        elif child.subtask:
            names += [each for each in child.subtask.after if each not in names]
    return found


async def patch(viewer: Viewer, mission_id: int, kept: str = "") -> bytes:
    """Every byte of it, against the base."""
    mission = await readable_mission(viewer, mission_id)
    checkpoint, source = mission.pending.checkpoint, viewer.bot.source(mission.project)
    if kept:
        checkpoint = next((each for each in mission.kept if each.commit.startswith(kept.lower())), None)
        if checkpoint is None:
            known = ", ".join(each.commit[:7] for each in mission.kept) or "nothing"
            raise HTTPException(404, f"Mission {mission_id} keeps no such commit. It keeps: {known}.")
    commit = checkpoint.commit if checkpoint else mission.work.head
    if commit is None:
        return b""
    if checkpoint and checkpoint.kind == "bundle":
        found = await _unpushed(viewer, mission, checkpoint)
    else:
        found = await source.patch(await current_merge_base(source, mission, commit), commit)
    if commit == mission.newest_commit:
        await viewer.bot.db.write(last_viewed.move, viewer.key, mission.id, commit)
    return found


async def _unpushed(viewer: Viewer, mission: Mission, checkpoint: Checkpoint) -> bytes:
    if not await viewer.can_write(mission.project):  # it was kept off the forge, perhaps for a secret
        raise HTTPException(
            403, "This work was not pushed, so reading it needs write access. Ask a maintainer."
        )
    name = checkpoint.location.removesuffix(".bundle") + ".patch"
    kept = await viewer.bot.db.read(projects.artifact, mission.project.id, name)
    if kept is None:
        raise HTTPException(404, "This work is too large to show. A retry goes on from its bundle.")
    return kept


async def note_offered(viewer: Viewer, commits: Mapping[int, str]) -> None:
    """A page offers to approve these. It will not offer a newer one before it has shown what is new."""
    known = await viewer.bot.db.read(last_viewed.of, viewer.key, list(commits))
    if first := {mission: commit for mission, commit in commits.items() if mission not in known}:
        await viewer.bot.db.write(last_viewed.begin, viewer.key, first)


async def looked_at_instead(viewer: Viewer, mission_id: int, since: str) -> str:
    """Someone else's link may start after the commit that this viewer knows, and would skip what lies between."""
    mission = await readable_mission(viewer, mission_id)
    viewed = (await viewer.bot.db.read(last_viewed.of, viewer.key, [mission_id])).get(mission_id)
    if viewed is None or viewed.commit in (since, mission.newest_commit):
        return since
    is_earlier = await contains(viewer.bot.source(mission.project), viewed.commit, since)
    return since if is_earlier else viewed.commit


async def looked_at_before(viewer: Viewer, mission_id: int) -> str | None:
    viewed = (await viewer.bot.db.read(last_viewed.of, viewer.key, [mission_id])).get(mission_id)
    return viewed.before if viewed else None
