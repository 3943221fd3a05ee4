"""Starts the runs of automations. A time, a push or a failed check only has the project evaluated.

What that finds is believed, and a run starts in the transaction that marks its occasion as dealt with. So
replicas, restarts and repeated prompts start nothing twice.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch, read_config
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeError
from launchrail_bot.github.triggers import Triggers
from launchrail_bot.inputs import agent_yml
from launchrail_bot.intake import automation_runs as runs
from launchrail_bot.local.git import Git
from launchrail_bot.missions import cron
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.facts import Project
from launchrail_bot.store import automations as store
from launchrail_bot.store import cursors, projects, timestamps
from launchrail_bot.store.automations import Entry, State
from launchrail_bot.store.database import Transaction

log = structlog.get_logger()

TICK_SECONDS = 1
PROJECTS_AT_ONCE = 8
RETRY_SECONDS = 60
LATE_SECONDS = 600  # after which a scheduled run counts as missed
WATCH_SECONDS = 600  # between searches for failures, where nothing prompts one


async def keep_running(bot: Bot) -> None:
    while True:
        await asyncio.sleep(TICK_SECONDS)
        while due := await bot.db.read(store.due, PROJECTS_AT_ONCE):
            await asyncio.gather(*(evaluate(bot, project_id) for project_id in due))


async def ci_failed(bot: Bot, project: Project, commit: str) -> None:
    def prompt(tx: Transaction) -> None:
        projects.lock(tx, project.id)
        state = store.get(tx, project.id)
        state.heads |= {commit: True} if commit in state.heads else {}
        store.change(tx, project.id, document=state.model_dump_json(), look_at=tx.now)

    if any(each.automation.when for each in (await bot.db.read(store.get, project.id)).entries.values()):
        await bot.db.write(prompt)


async def evaluate(bot: Bot, project_id: int) -> None:
    claimed = await bot.db.write(_claim, project_id)
    if claimed is None:
        return
    project, claim = claimed
    heads: list[str] = []
    faults: list[str] = []
    state = State()
    with _noting(project, faults):
        state = await refresh(bot, project)
    for entry in state.entries.values():
        if state.runs_by_itself(entry, local=project.forge == "local"):
            with _noting(project, faults):
                if entry.automation.schedule:
                    await _keep_schedule(bot, project, entry, entry.automation.schedule)
                else:
                    heads += await _watch(bot, project, entry, state.heads)
    await bot.db.write(_finish, project, claim, heads, faults)


@contextmanager
def _noting(project: Project, faults: list[str]) -> Iterator[None]:
    """One automation's trouble must not keep the others from running."""
    try:
        yield
    except ForgeError as error:
        faults.append(str(error))
    except Exception:
        log.exception("evaluating automations failed", project=project.name)
        faults.append("Launchrail met an internal error. Its log has the details.")


def _claim(tx: Transaction, project_id: int) -> tuple[Project, float] | None:
    """The next one is put off, so that other replicas leave it, and so that it comes if this one fails."""
    project, due = projects.lock(tx, project_id), store.look_at(tx, project_id)
    if store.is_removed(tx, project_id):
        store.forget(tx, project_id)
    elif due is not None and due <= tx.now:
        store.change(tx, project_id, look_at=tx.now + RETRY_SECONDS)
        return project, tx.now + RETRY_SECONDS
    return None


def _finish(tx: Transaction, project: Project, claim: float, heads: list[str], faults: list[str]) -> None:
    projects.lock(tx, project.id)
    state, prompted = store.get(tx, project.id), store.look_at(tx, project.id) != claim
    if faults:
        if faults[0] != state.fault:
            log.warning("cannot look at automations; trying again", project=project.name, cause=faults[0])
        state.fault = faults[0]
    else:
        # A check that failed during this evaluation may have come too late for it.
        state.heads = {commit: prompted and state.heads.get(commit, True) for commit in heads}
    store.put(tx, project.id, state)
    if not (faults or prompted):
        times = [
            cron.next_after(schedule, each.since)
            if (schedule := each.automation.schedule)
            else tx.now + WATCH_SECONDS
            for each in state.entries.values()
            if state.runs_by_itself(each, local=project.forge == "local")
        ]
        store.change(tx, project.id, look_at=min(times, default=None))


async def refresh(bot: Bot, project: Project) -> State:
    """Takes in what agent.yml says now. While that is broken the known ones stay, and their runs hold."""
    try:
        config, fault = await _configured(bot, project), ""
    except Declined as declined:
        config, fault = None, str(declined)
    clone = project.forge == "local" and bool(config and config.automations) and await _has_remote(project)
    return await bot.db.write(_take_in, project.id, config, fault, clone)


async def _has_remote(project: Project) -> bool:
    return bool((await Git(Path(project.key)).run("remote")).text)


async def _configured(bot: Bot, project: Project) -> RepoConfig:
    if project.forge == "local":
        return (await DefaultBranch.read(bot, project)).config
    for path in agent_yml.PATHS:  # not by way of the tree: most repositories have none, and all are asked
        if (data := await Triggers(bot.github, project).default_file(path)) is not None:
            return await read_config(data, path)
    return RepoConfig()


def _take_in(tx: Transaction, project_id: int, config: RepoConfig | None, fault: str, clone: bool) -> State:
    projects.lock(tx, project_id)
    state = store.get(tx, project_id)
    state.fault, known = fault, state.entries
    if config is not None:
        state.entries, state.clone = {}, clone
        since = state.checks_pulls_since or tx.now - LATE_SECONDS  # this comes some time after the push
        state.checks_pulls_since = since if config.check_pull_requests.checks else None
        for automation in config.automations:
            entry = known.get(automation.name)
            if entry is None or entry.automation.schedule != automation.schedule:
                entry = Entry(automation=automation, since=tx.now)
            state.entries[automation.name] = entry.model_copy(update={"automation": automation})
    if state.entries != known:
        store.change(tx, project_id, look_at=tx.now)
    store.put(tx, project_id, state)
    return state


async def _keep_schedule(bot: Bot, project: Project, entry: Entry, schedule: str) -> None:
    # A backup cannot say what ran after it was made.
    now, restored = await bot.db.read(lambda tx: (tx.now, timestamps.get(tx, cursors.RESTORED) or 0))
    if cron.next_after(schedule, entry.since) > now:
        return
    in_time = cron.next_after(schedule, max(entry.since, restored, now - LATE_SECONDS)) <= now
    name = entry.automation.name
    busy = await bot.db.read(store.live_mission, project.id, name)
    run = await runs.prepare(bot, project, entry.automation) if in_time and not busy else None

    def fire(tx: Transaction) -> None:
        projects.lock(tx, project.id)
        state = store.get(tx, project.id)
        if state.entries.get(name) != entry:
            return  # another replica was first, or the file has changed
        skipped = ""
        if live := busy or store.live_mission(tx, project.id, name):
            skipped = f"mission {live} was still live"
        elif run:
            runs.start(tx, bot, run)
        else:
            skipped = "the bot was not running, or could not read the repository"
        state.entries[name] = entry.model_copy(update={"since": now, "skipped": skipped})
        store.put(tx, project.id, state)

    await bot.db.write(fire)


async def _watch(bot: Bot, project: Project, entry: Entry, known: dict[str, bool]) -> list[str]:
    """Starts a run for the first failure that has had none. Returns the commits that do not fail so far."""
    name, passing = entry.automation.name, list[str]()
    if await bot.db.read(store.live_mission, project.id, name):
        return []
    for subject in await runs.subjects(bot, project, entry.automation):
        if subject.key in entry.handled:
            continue
        commit = subject.branch.commit
        if known.get(commit, True) and (logs := await Triggers(bot.github, project).failures(commit)):
            run = await runs.prepare(bot, project, entry.automation, (subject, logs))
            await bot.db.write(_start_once, bot, run, name)
            return []
        passing.append(commit)
    return passing


def _start_once(tx: Transaction, bot: Bot, run: runs.Run, name: str) -> None:
    project = projects.lock(tx, run.mission.project.id)
    entry = store.get(tx, project.id).entries.get(name)
    if entry and run.key not in entry.handled and not store.live_mission(tx, project.id, name):
        runs.start(tx, bot, run)
