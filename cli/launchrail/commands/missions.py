"""Starting missions and looking at them."""

import sys
from itertools import groupby
from typing import Annotated

import typer

from launchrail import display, progress, terminal
from launchrail.client import connect, project_reference
from launchrail.commands import arguments
from launchrail.commands.arguments import AsJson, Follow, MissionId
from launchrail.errors import Misuse
from launchrail_protocol import api
from launchrail_protocol.text import reveal

app = typer.Typer()

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@app.command()
def mission(
    project: arguments.ProjectName,
    text: arguments.Words,
    background: Annotated[bool, typer.Option("--background", "-b", help="Print its id and return.")] = False,
    agent: arguments.Agent = None,
    model: arguments.Model = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The agent's profile.")] = None,
    race: Annotated[str | None, typer.Option(metavar="A,B", help="Give the task to several agents.")] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Split it into subtasks that run in parallel.")
    ] = False,
    on: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A tag that the runner needs.")] = None,
    paths: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Files that it will change.")
    ] = None,
    priority: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="low, normal, high or urgent.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="BRANCH", help="Instead of the default branch.")] = None,
    timeout: arguments.Timeout = None,
    ignore_overlap: Annotated[
        bool, typer.Option("--ignore-overlap", help="Do not wait for missions on the same paths.")
    ] = False,
    verbose: arguments.Verbose = False,
) -> None:
    """Start a mission, and stream its progress."""
    if plan and race is not None:
        raise Misuse("A mission is a race or a plan, not both. Leave one of the two out.")
    options = api.MissionOptions(
        agent=agent,
        model=model,
        profile=profile,
        on=arguments.items_of(on),
        paths=paths or [],
        priority=priority,
        base=base,
        timeout=timeout,
        ignore_overlap=ignore_overlap,
    )
    request = api.StartMission(
        project=project_reference(project),
        text=arguments.text_of(text),
        kind="plan" if plan else "change" if race is None else "race",
        agents=arguments.items_of([race or ""]),
        options=options,
    )
    client = connect()
    started = client.start(request)
    if background:
        terminal.say(str(started.id))
    else:
        terminal.note(f"Started mission {started.id}: {started.url}")
        raise progress.to_the_end(client, started, output=verbose)


@app.command()
def status(
    mission: arguments.MaybeMissionId = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=200, help="How many to list.")] = 30,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Show it again at every change.")] = False,
    as_json: AsJson = False,
) -> None:
    """List missions, those that need a person first, or show one."""
    client, version = connect(), None
    among = project_reference(project) if project else None
    while True:
        shown: api.MissionPage | api.MissionDetail
        if mission is None:
            shown = client.missions(project=among, limit=limit, since=version, wait=api.MAX_WAIT_SECONDS)
        else:
            shown = client.mission(mission, since=version, wait=api.MAX_WAIT_SECONDS)
        if shown.version == version:
            continue
        version = shown.version
        if watch and not as_json:
            terminal.clear()
        if as_json:
            terminal.print_json(shown)
        elif isinstance(shown, api.MissionPage):
            display.missions(shown)
        else:
            display.mission(shown)
        if not watch:
            return
        if isinstance(shown, api.MissionDetail) and shown.settled:
            raise typer.Exit(progress.exit_code(shown))


@app.command()
def logs(mission: MissionId, follow: Follow = False) -> None:
    """Print a mission's output."""
    client = connect()
    if follow:
        progress.stream(client, client.mission(mission), output=True, updates=False)
        return
    page = client.log(mission, 0)
    size = page.size
    while page.text:
        terminal.write(page.text)
        if page.position >= size:
            return
        page = client.log(mission, page.position)


@app.command()
def diff(
    mission: MissionId,
    commit: Annotated[str | None, typer.Argument(help="Work that was kept aside, such as a stash.")] = None,
) -> None:
    """Print a mission's change as a patch, also where it was not pushed."""
    patch = connect().fetch("GET", f"/missions/{mission}/patch", kept=commit)
    if not patch:
        terminal.note(f"Mission {mission} has changed nothing so far.")
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)  # exact, for `git apply`
    else:
        lines = reveal(patch.decode(errors="replace").replace("\r\n", "\n")).removesuffix("\n").split("\n")
        for style, run in groupby(lines, lambda line: DIFF_STYLES.get(line[:1], "")):
            terminal.say("\n".join(run), style)
