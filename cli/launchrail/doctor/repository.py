"""Runs a repository's set-up and verify on its default branch, in a real worker and with no agent."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import typer
from sqlalchemy.exc import DBAPIError

from launchrail.doctor.bot_checks import database_exists
from launchrail.doctor.report import INDENT, Report, plain
from launchrail.local_job import for_this_machine, run_job
from launchrail_bot.bot import NO_APP, load_app
from launchrail_bot.forge import ForgeError, ForgeRefused, Source
from launchrail_bot.github import teams
from launchrail_bot.github.app import FULL_NAME
from launchrail_bot.github.git_remote import GitRemote
from launchrail_bot.github.session import Session
from launchrail_bot.inputs import agent_yml
from launchrail_bot.layout import blocked_hosts
from launchrail_bot.local.paths import find_repository
from launchrail_bot.local.source import LocalSource
from launchrail_bot.missions.facts import Project
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import projects
from launchrail_bot.store.database import Database
from launchrail_protocol.fleet import Lease
from launchrail_protocol.jobs import ProjectRef, RunJob, RunSpec
from launchrail_protocol.results import JobResult, RunReport
from launchrail_protocol.validation import InputError
from launchrail_runner.channel import ChannelClosed
from launchrail_runner.folders import PLATFORM, Folders
from launchrail_runner.messages import Assignment, Machine
from launchrail_runner.outbound import authorities, proxy_for
from launchrail_runner.pool import WorkerStartError
from launchrail_runner.workspace.files import remove_tree
from launchrail_runner.workspace.remote import Remote


@dataclass(frozen=True)
class _Target:
    project: ProjectRef
    source: Source
    remote: Remote
    overrides: dict[str, object]
    github: Session | None = None


async def check(report: Report, typed: str, machine: Machine, settings: BotSettings, home: Path) -> None:
    report.section(f"Repository {typed}")
    # Folders of its own keep the trial apart from a running service's mirrors and caches.
    root = Path(tempfile.mkdtemp(prefix="doctor-", dir=machine.folders.root))
    try:
        async with _open(
            typed, settings, home, authorities(machine.settings.containment.ca_file, root)
        ) as target:
            await _try(report, target, replace(machine, folders=Folders(root)))
    except (InputError, ForgeError) as error:
        report.fault(str(error))
    except (ChannelClosed, WorkerStartError) as error:
        report.fault(f"The worker process failed: {error}", "Check this machine's memory, then try again.")
    finally:
        remove_tree(root)


@asynccontextmanager
async def _open(
    typed: str, settings: BotSettings, home: Path, ca_file: Path | None
) -> AsyncIterator[_Target]:
    name = typed.strip().removeprefix(f"{settings.github.web_url}/").removesuffix("/").removesuffix(".git")
    if os.path.exists(typed) or not FULL_NAME.fullmatch(name):
        path = await find_repository(typed)
        project_name, overrides = await _as_added(path, settings, home)
        yield _Target(
            ProjectRef(id=0, name=project_name), LocalSource(path), Remote(path.as_uri()), overrides
        )
        return
    app = load_app(settings, home)
    if app is None:
        raise ForgeRefused(f"There is no folder {typed}. Name a clone, or set up GitHub. {NO_APP}")
    async with aclosing(app):
        found = await app.repository(name)
        if found is None:
            raise ForgeRefused(
                f"The App is not installed on {name}, or github.allowed_accounts does not allow its owner. "
                f"Install it at {await app.install_url()}"
            )
        session = app.session(found.installation, int(found.key), found.name, "fetch")
        authorization = await GitRemote(session).authorization_to_fetch()
        project = Project(id=0, forge="github", **found.model_dump())
        url = f"{settings.github.web_url}/{found.name}.git"
        yield _Target(
            ProjectRef(id=0, name=found.name, public=found.public, url=found.url),
            app.forge(project),
            Remote(url, authorization, ca_file, proxy_for(url)),
            {},
            session,
        )


async def _as_added(path: Path, settings: BotSettings, home: Path) -> tuple[str, dict[str, object]]:
    """The name and the commands that `launchrail project add` gave it, if any."""
    if not database_exists(settings, home):
        return path.name, {}
    db = Database(settings.database(home))
    try:
        project = await db.read(projects.find, "local", str(path))
        return (project.name, await db.read(projects.overrides, project.id)) if project else (path.name, {})
    except DBAPIError:
        return path.name, {}  # the bot's own check reports this
    finally:
        db.close()


async def _try(report: Report, target: _Target, machine: Machine) -> None:
    branch = await target.source.default_branch()
    files = await target.source.files(branch.commit)
    path = agent_yml.path_among(files)
    config = agent_yml.read_config(await target.source.read_file(branch.commit, path), path)
    here, elsewhere = for_this_machine(config.model_validate(config.model_dump() | target.overrides))
    report.ok(f"{path} is valid on {branch.name}." if path in files else f"{branch.name} has no {path}.")
    if target.github:
        await _check_teams(report, target.github.to("teams"), config.approver_teams)
    for step in elsewhere:
        if PLATFORM not in step.runs_on:
            report.note(f"`{step.name}` runs on {', '.join(step.runs_on)}, so it was not tried here.")
    if elsewhere and not here.verify:
        return
    job = RunJob(
        id="doctor",
        mission=0,
        project=target.project,
        base_branch=branch.name,
        base=branch.commit,
        config_commit=branch.commit,
        spec=RunSpec(step="verify", commit=branch.commit, base=branch.commit, config_commit=branch.commit),
        recipe=here.recipe,
        timeout=config.timeout,
        weight="verify",
    )
    lease = Lease(job=job, attempt=1, seconds=config.timeout, committer=await target.source.committer())
    _judge(
        report,
        await run_job(Assignment(lease, machine, target.remote, machine.folders.jobs), _show),
        branch.name,
    )


async def _check_teams(report: Report, session: Session, names: list[str]) -> None:
    for team in names:
        try:
            await teams.check_readable(session, team)
        except ForgeRefused as refusal:
            report.fault(str(refusal))
        else:
            report.ok(f"Members of {team} can approve.")


def _show(line: str) -> None:
    typer.secho(f"{INDENT}{plain(line)}", dim=True)


def _judge(report: Report, result: JobResult, branch: str) -> None:
    if result.blocked_hosts:
        report.note(blocked_hosts(result.blocked_hosts))
    if result.failure:
        report.fault(f"{result.failure.message}\n{result.failure.output}".strip())
    if not isinstance(verified := result.report, RunReport):
        return
    for note in verified.notes:
        report.note(note)
    ran = [("setup", verified.setup)] if verified.setup else []
    for key, step in [*ran, *(("verify", step) for step in verified.steps)]:
        what = f"{'Set-up' if key == 'setup' else 'Verify'} `{step.command}`"
        if step.outcome == "passed":
            report.ok(f"{what} passed in {step.seconds:.0f} s.")
        else:
            report.fault(
                f"{what} failed with exit code {step.exit_code}. Its output is above.",
                f"Make it pass on {branch}, or correct `{key}` in {agent_yml.PATH}.",
            )
    if not (verified.setup or verified.steps):
        report.fault(
            "No verify command is configured or detected, so agent/verify would be skipped.",
            f"Add `verify: COMMAND` to {agent_yml.PATH}.",
        )
