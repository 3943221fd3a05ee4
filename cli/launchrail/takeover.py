"""`launchrail take`: a paused mission's branch and, on its runner's machine, the agent's session."""

import asyncio
import os
import shlex
import signal
import sys
from pathlib import Path

import typer

from launchrail import display, terminal
from launchrail.client import Client
from launchrail.errors import Failure
from launchrail_protocol import api
from launchrail_protocol.config_file import load_settings
from launchrail_protocol.home import launchrail_home
from launchrail_protocol.results import JobFailed
from launchrail_runner import enrolment
from launchrail_runner.folders import Folders

NO_SANDBOX = "It runs outside the sandbox, on files that the agent wrote."


def hand_over(client: Client, mission: api.MissionDetail, session: bool | None) -> None:
    display.headline(mission)
    if mission.head is None:
        terminal.say("It has no branch yet, because nothing was changed.")
    else:
        branch = shlex.quote(mission.branch)  # a pull request's author chose it
        source = f"{mission.held_at}:{branch}" if mission.held_at else branch
        fetch = "" if mission.project.path else f"`git fetch origin {source}`, then "
        terminal.say(
            f"Its branch is yours. In {mission.project.path or 'your clone'}: {fetch}`git switch {branch}`"
        )
        share = "switch to another branch" if mission.project.path else "push"
        if mission.held_at:
            terminal.say("Read it first: an outsider's text steered it, and your push lets CI run it.")
        terminal.say(f"To hand it back: commit, {share}, and run `launchrail retry {mission.id}`.")
    folder = _folder_here(client, mission) if mission.session else None
    if folder is None:
        if session:
            why = (
                "is on another machine. Run this on its runner"
                if mission.session
                else "does not exist. Use the branch"
            )
            raise Failure(f"The agent's session {why}.")
        return
    if session is None and sys.stdin.isatty() and sys.stdout.isatty():
        session = typer.confirm(f"Open the agent's session? {NO_SANDBOX}", default=True)
    if not session:
        terminal.say(f"`launchrail take {mission.id} --session` opens the agent's session. {NO_SANDBOX}")
        return
    _resume(mission, folder)
    terminal.say(
        f"`launchrail follow-up {mission.id} TEXT` hands it back, with what you changed in the session."
    )


def _folder_here(client: Client, mission: api.MissionDetail) -> Path | None:
    folders = Folders(launchrail_home() / "runner")
    member, folder = enrolment.load(folders), folders.mission(mission.id)
    if member is None or (client.remote and member.url.rstrip("/") != client.url):
        return None
    return folder.resolve() if member.runner == mission.runner and (folder / "work").is_dir() else None


def _resume(mission: api.MissionDetail, folder: Path) -> None:
    from launchrail_runner.agents.catalog import find_agents
    from launchrail_runner.settings import RunnerConfig

    agents = find_agents(load_settings(RunnerConfig, launchrail_home()).runner.agents, os.environ)
    agent = agents.get(mission.agent or "")
    earlier = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the agent
    try:
        opened = agent and asyncio.run(
            agent.open_session(mission.session or "", folder / "home", folder / "work")
        )
    except JobFailed as error:
        raise Failure(error.failure.message) from None
    finally:
        signal.signal(signal.SIGINT, earlier)
    if not opened:
        raise Failure(f"The agent {mission.agent} has no session that can be opened here. Use the branch.")
