"""Containment and agents, found exactly as a runner finds them."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from launchrail.doctor.report import Report
from launchrail_protocol.results import JobFailed
from launchrail_protocol.validation import InputError
from launchrail_runner.agents.agent import Agent
from launchrail_runner.agents.catalog import find_agents
from launchrail_runner.containment.base import Containment, ContainmentError, SandboxSpec
from launchrail_runner.containment.network.packages.tool_settings import read_tool_settings
from launchrail_runner.containment.select import select_containment
from launchrail_runner.folders import Folders
from launchrail_runner.messages import Machine
from launchrail_runner.settings import RunnerSettings

TRIAL_SECONDS = 60


async def check(report: Report, settings: RunnerSettings, home: Path, *, with_agents: bool) -> Machine | None:
    """A machine without agents, for trying a repository. None where no job could run."""
    report.section("Runner")
    if with_agents:
        await _check_agents(report, settings)
    if settings.signing:
        try:
            settings.signing.check_key()
        except InputError as error:
            report.fault(str(error))
    folders = Folders(home / "runner")
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        folders.root.mkdir(exist_ok=True, mode=0o700)
        containment = select_containment(settings.containment, home)
        await _try_containment(containment, folders.root)
    except ContainmentError as error:
        report.fault(str(error))
        return None
    except (OSError, JobFailed) as error:
        report.fault(f"No command can run in containment: {error}", "Check the runner.containment settings.")
        return None
    report.ok(f"Jobs are contained by {containment.report.mechanism}, and a command runs there.")
    for gap in containment.report.gaps:
        report.note(gap)
    await _check_job_object(report, home)
    _check_mirrors(report)
    return Machine(settings, folders, containment, {})


def _check_mirrors(report: Report) -> None:
    found = read_tool_settings()
    with_login = {each.host for each in found.mirrors if each.authorization}
    for host in sorted({each.host for each in found.mirrors}):
        login = ", and never see its login" if host in with_login else ""
        report.ok(f"Jobs can use the package mirror {host}{login}.")
    for tool in found.unreadable:
        report.fault(
            f"The settings of {tool} cannot be read, so jobs lack its mirror.", f"Run {tool} to see why."
        )


async def _check_agents(report: Report, settings: RunnerSettings) -> None:
    """One by one, so that a fault in one agent's settings does not hide the others."""
    each = [None] if settings.agents is None else [{name: one} for name, one in settings.agents.items()]
    agents: dict[str, Agent] = {}
    faults = report.faults
    for configured in each:
        try:
            agents |= find_agents(configured, dict(os.environ))
        except InputError as error:
            report.fault(str(error))
    diagnoses = await asyncio.gather(*(agent.diagnose() for agent in agents.values()))
    for name, found in zip(agents, diagnoses, strict=True):
        called = f"{name} {found.version}" if found.version else name
        if found.problem and settings.agents is None and not all(each.problem for each in diagnoses):
            report.note(f"{called}: {found.problem} {found.fix}")  # nobody asked for it, and another works
        elif found.problem:
            report.fault(f"{called}: {found.problem}", found.fix or "")
        else:
            report.ok(f"{called} uses {found.login or 'no login that Launchrail knows of'}.")
    if agents or report.faults > faults:
        return
    if settings.agents is None:
        report.fault(
            "No coding agent was found on PATH.",
            "Install Claude Code, Codex or Gemini CLI, or name another under runner.agents. "
            "In WSL, install it there: one that Windows has does not count.",
        )
    else:
        report.note("runner.agents is empty, so this runner only verifies.")


async def _try_containment(containment: Containment, root: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=root, ignore_cleanup_errors=True) as folder:
        spec = SandboxSpec(workdir=Path(folder) / "work", home=Path(folder) / "home")
        spec.workdir.mkdir()
        spec.home.mkdir()
        async with asyncio.timeout(TRIAL_SECONDS), containment.open(spec) as sandbox:
            process = await sandbox.start("git --version", merge_stderr=True)
            code = await process.wait()
        if code:
            raise OSError((await process.stdout.read()).decode(errors="replace").strip())


async def _check_job_object(report: Report, home: Path) -> None:
    if sys.platform == "win32":
        from launchrail_runner.containment import windows_check

        for finding in await windows_check.run(home):
            if finding.holds:
                report.ok(finding.claim)
            else:
                report.fault(
                    f"The {finding.name} trial failed. Not true here: {finding.claim}",
                    "Start the runner outside any other program's Job Object, on Windows 10, Server 2016 or newer.",
                )
