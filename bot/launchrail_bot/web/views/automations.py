"""Listing automations, and starting one by hand."""

from fastapi import HTTPException

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github.triggers import Triggers
from launchrail_bot.intake import automation_runs as runs
from launchrail_bot.intake.automations import refresh
from launchrail_bot.missions import cron
from launchrail_bot.missions.facts import Project
from launchrail_bot.store import automations as store
from launchrail_bot.store import projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import advice, queries, serializers
from launchrail_bot.web.views.projects import PATH, UNSAVED, keep, known_project, project_to_work_in
from launchrail_bot.wording import replies
from launchrail_bot.wording.automations import still_live
from launchrail_protocol import api


async def _project(viewer: Viewer, text: str) -> Project:
    """A folder must have been added first, since that is what starts its schedules."""
    project = await (known_project if PATH.match(text.strip()) else project_to_work_in)(viewer, text)
    return await viewer.bot.db.write(keep, viewer, project) if project.id == UNSAVED else project


async def list_automations(viewer: Viewer, project: str | None) -> api.AutomationList:
    """Only a project that is named is read from GitHub, as asking every repository would use up the quota."""
    shown = [await _project(viewer, project)] if project else await viewer.readable_projects()
    refusals = {}
    for each in shown:
        try:
            if project or each.forge == "local":
                await refresh(viewer.bot, each)
        except ForgeRefused as refusal:
            refusals[each.name] = str(refusal)
    return await viewer.bot.db.read(_listed, viewer, shown, refusals)


def _listed(
    tx: Transaction, viewer: Viewer, shown: list[Project], refusals: dict[str, str]
) -> api.AutomationList:
    found, faults = [], {}
    for project in shown:
        state = store.get(tx, project.id)
        if state.fault:
            faults[project.name] = advice.plain(state.fault, viewer, None)
        for name, entry in state.entries.items():
            automation, last = entry.automation, store.last_mission(tx, project.id, name)
            by_itself = state.runs_by_itself(entry, local=project.forge == "local")
            schedule = automation.schedule if by_itself else None
            view = api.AutomationView(
                **automation.model_dump(include={"name", "task", "schedule", "when"}),
                project=serializers.project_view(project),
                by_hand_only=not by_itself,
                next_run=cron.next_after(schedule, tx.now) if schedule else None,
                last_run=serializers.summary(viewer, last) if last else None,
                skipped=entry.skipped,
            )
            found.append(view)
    return api.AutomationList(automations=found, faults=faults | refusals)


async def run(viewer: Viewer, request: api.RunAutomation) -> api.MissionDetail:
    bot, project = viewer.bot, await _project(viewer, request.project)
    await viewer.must_have_write_access(project)
    state, name = await refresh(bot, project), request.name.strip().lower()
    if state.fault:
        raise HTTPException(422, advice.plain(state.fault, viewer, None))
    if name not in state.entries:
        unknown = replies.unknown_name("automation", name, list(state.entries))
        raise HTTPException(
            404, advice.plain(f"{unknown} They are set in `.github/agent.yml`.", viewer, None)
        )
    entry = state.entries[name]
    follows_ci = entry.automation.when and project.forge == "github"
    failure = await _failure(viewer, project, entry) if follows_ci else None
    prepared = await runs.prepare(bot, project, entry.automation, failure, by=viewer.person)
    if prepared.obstacle:
        raise HTTPException(422, advice.plain(prepared.obstacle, viewer, None))

    def start(tx: Transaction) -> int:
        projects.lock(tx, project.id)
        if live := store.live_mission(tx, project.id, name):
            raise HTTPException(409, still_live(live, name))
        return runs.start(tx, bot, prepared)

    return await queries.detail(viewer, await bot.db.write(start))


async def _failure(
    viewer: Viewer, project: Project, entry: store.Entry
) -> tuple[runs.Subject, list[str]] | None:
    """One that has had no run comes first. A person may also ask again for one that has."""
    subjects = await runs.subjects(viewer.bot, project, entry.automation)
    for subject in sorted(subjects, key=lambda each: each.key in entry.handled):
        if logs := await Triggers(viewer.bot.github, project).failures(subject.branch.commit):
            return subject, logs
    return None
