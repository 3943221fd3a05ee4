"""Commands to a mission that exists. The bot decides whether each fits."""

from typing import Annotated, Any

import typer

from launchrail import display, progress, terminal
from launchrail.client import Client, connect
from launchrail.commands import arguments
from launchrail.commands.arguments import Follow, MissionId
from launchrail.errors import Exit, Failure, Misuse
from launchrail_protocol import api
from launchrail_protocol.text import one_line

app = typer.Typer()

STOP_SECONDS = 60
Seen = Annotated[
    str | None,
    typer.Option(
        "--commit",
        metavar="ID",
        help="The commit you looked at. Refused if there is a newer. With it, nothing is asked.",
    ),
]
IgnoreCi = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Go ahead although this CI check fails or still runs."),
]


def _offer(
    client: Client, mission: int, action: str, seen: str | None = None, argument: str | None = None
) -> dict[str, str | None]:
    """Says what the action will do, asks a person who is there, and returns the fields that hold the bot to it."""
    now = client.mission(mission)
    fitting = [each for each in now.offers if each.action == action]
    if argument:
        fitting = [each for each in fitting if (each.argument or argument).casefold() == argument.casefold()]
    offer = next(iter(fitting), None)
    if offer is None:
        return {"offer": "none", "argument": argument}  # the bot says why it does not fit
    if offer.mission != mission:
        look = f"`launchrail diff {offer.mission}`, then `launchrail approve {offer.mission}`"
        raise Failure(f"It is mission {offer.mission} that waits for approval. Run {look}.")
    _check_seen(now, offer, seen)
    for subtask in display.activity(now) if _awaits_plan(now) else []:
        terminal.note(one_line(subtask))
    environment = f" Environment: {argument}." if argument and offer.argument is None else ""
    terminal.note(one_line(f"Mission {mission}: {offer.consequence}{environment}"))
    if action == "deploy" and not (argument or offer.argument):
        raise Misuse(f"Name the environment, as in `launchrail deploy {mission} staging`.")
    if seen is None and terminal.declines():
        raise Failure("Nothing was done.")
    return {"offer": offer.id, "argument": argument or offer.argument}


def _awaits_plan(now: api.MissionDetail) -> bool:
    return now.hold is not None and now.hold.reason == "approve_plan"


def _check_seen(now: api.MissionDetail, offer: api.OfferView, seen: str | None) -> None:
    """Without `--commit`, the one that they looked at is the one that `diff` or the dashboard last showed."""
    newest = now.newest or now.base
    look = f"Look at `launchrail {'status' if _awaits_plan(now) else 'diff'} {now.id}`."
    if seen is None:
        if now.last_read and offer.approves_code:
            moved = f"from {now.last_read[:7]} to {newest[:7]}"
            raise Failure(f"Mission {now.id} has moved {moved} since you looked. {look}")
        return
    typed, commit = seen.strip().lower(), offer.commit or newest
    same = [commit, newest] if offer.action == "deploy" else [commit]  # a merge commit holds the head
    if len(typed) < 4 or not any(each.startswith(typed) for each in same):
        raise Failure(f"Mission {now.id} is at {commit[:7]}, not {seen}. {look}")


def _give(mission: int, action: str, follow: bool, seen: str | None = None, **fields: Any) -> None:
    api.CommandMission(action=action, **fields)  # a mistake in typing is told before the bot is asked
    client = connect()
    if action in ("approve", "merge", "deploy", "pick"):
        fields |= _offer(client, mission, action, seen, fields.get("argument"))
    after = client.command(mission, api.CommandMission(action=action, **fields))
    on_its_way_to_github = action == "approve" and after.stage == "delivered" and not after.settled
    if follow or on_its_way_to_github:
        raise progress.to_the_end(client, after, after.log_size, to_merge=action == "merge")
    display.headline(after)


@app.command()
def follow_up(
    mission: MissionId,
    text: arguments.Words,
    follow: Follow = False,
    agent: arguments.Agent = None,
    model: arguments.Model = None,
    timeout: arguments.Timeout = None,
) -> None:
    """Steer a running mission, answer a held one, or ask a delivered one for changes."""
    options = {"agent": agent, "model": model, "timeout": timeout}
    _give(mission, "follow-up", follow, text=arguments.text_of(text), options=options)


@app.command()
def retry(
    mission: MissionId,
    follow: Follow = False,
    agent: arguments.Agent = None,
    model: arguments.Model = None,
    timeout: arguments.Timeout = None,
    base: Annotated[str | None, typer.Option(metavar="BRANCH", help="Move the work to this base.")] = None,
    ignore_overlap: Annotated[
        bool, typer.Option("--ignore-overlap", help="Stop waiting for others.")
    ] = False,
) -> None:
    """Let a held or stopped mission go on."""
    options = {"agent": agent, "model": model, "timeout": timeout, "base": base}
    _give(mission, "retry", follow, options={**options, "ignore_overlap": ignore_overlap})


@app.command()
def approve(mission: MissionId, seen: Seen = None, follow: Follow = False) -> None:
    """Approve what a mission waits for, or open a local one's draft pull request."""
    _give(mission, "approve", follow, seen)


@app.command()
def pick(mission: MissionId, name: str, seen: Seen = None, follow: Follow = False) -> None:
    """Choose a race's candidate."""
    _give(mission, "pick", follow, seen, argument=name)


@app.command()
def verify(mission: MissionId, follow: Follow = False) -> None:
    """Verify a mission's commit again."""
    _give(mission, "verify", follow)


@app.command()
def review(mission: MissionId, follow: Follow = False) -> None:
    """Have a mission's commit reviewed again."""
    _give(mission, "review", follow)


@app.command()
def merge(
    missions: arguments.MissionIds, seen: Seen = None, ignore_ci: IgnoreCi = None, follow: Follow = False
) -> None:
    """Approve merging these missions' pull requests, in this order."""
    missions, options = list(dict.fromkeys(missions)), api.MissionOptions(ignore_ci=ignore_ci or [])
    if len(missions) == 1:
        _give(missions[0], "merge", follow, seen, options=options)
    elif seen is not None:
        raise Misuse("`--commit` names one mission's commit. Give one id with it, or leave it out.")
    else:
        _give_to_each(missions, options, follow)


def _give_to_each(missions: list[int], options: api.MissionOptions, follow: bool) -> None:
    """All are asked before any is followed, so that none waits for this terminal."""
    client, accepted, code = connect(), [], int(Exit.OK)
    for mission in missions:
        try:
            order = {"action": "merge", "options": options, **_offer(client, mission, "merge")}
            accepted.append(client.command(mission, api.CommandMission.model_validate(order)))
        except Failure as refusal:
            if refusal.code is not Exit.REFUSED:
                raise  # without the bot's answer, the rest could get ahead of this one
            terminal.note(f"launchrail: mission {mission}: {one_line(str(refusal))}")
            code = refusal.code
        else:
            display.headline(accepted[-1])
    for each in accepted if follow else []:
        ended = progress.to_the_end(client, each, each.log_size, to_merge=True)
        if ended.exit_code == Exit.INTERRUPTED:
            raise ended
        code = code or ended.exit_code
    raise typer.Exit(code)


@app.command()
def deploy(
    mission: MissionId,
    environment: Annotated[str | None, typer.Argument()] = None,
    seen: Seen = None,
    ignore_ci: IgnoreCi = None,
) -> None:
    """Approve deploying a mission's commit."""
    _give(mission, "deploy", False, seen, argument=environment, options={"ignore_ci": ignore_ci or []})


@app.command()
def stop(mission: MissionId) -> None:
    """Stop a mission. Its work so far is kept."""
    client = connect()
    stopping = client.command(mission, api.CommandMission(action="stop"))
    display.mission(progress.until_settled(client, stopping, STOP_SECONDS))


@app.command()
def take(
    mission: MissionId,
    session: Annotated[
        bool | None,
        typer.Option("--session/--no-session", help="Open the agent's session.", show_default=False),
    ] = None,
) -> None:
    """Pause a mission and take over its branch and, on its runner's machine, its agent's session."""
    from launchrail import takeover

    client = connect()
    taken = client.command(mission, api.CommandMission(action="take"))
    if not taken.settled:
        terminal.note("Waiting for the runner to save the work.")
        taken = progress.until_settled(client, taken)
    if taken.hold is None or taken.hold.reason != "taken":
        display.mission(taken)
        raise typer.Exit(Exit.NEEDS_PERSON)
    takeover.hand_over(client, taken, session)
