"""The one status comment of a mission."""

from collections.abc import Sequence

from launchrail_bot.layout import blocked_hosts, bullets, clock, code_list, paragraphs, table
from launchrail_bot.markdown import code, line
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import LiveJob, Mission
from launchrail_bot.missions.policy import checks_to_approve, merges_unasked
from launchrail_bot.missions.runs import RED
from launchrail_bot.missions.states import Stage
from launchrail_bot.wording import holds, phrases
from launchrail_bot.wording.check_runs import checks_on
from launchrail_bot.wording.line_status import describe_place, position
from launchrail_bot.wording.phrases import command
from launchrail_bot.wording.races_and_plans import family, standstill

STAGES = {
    Stage.STARTING: "starting",
    Stage.WAITING: "waiting for an earlier mission",
    Stage.PLANNING: "planning",
    Stage.DELEGATING: "agents are at work",
    Stage.CODING: "the agent is at work",
    Stage.VERIFYING: "verifying",
    Stage.REVIEWING: "in review",
    Stage.DELIVERING: "opening the draft",
    Stage.DELIVERED: "delivered",
    Stage.MERGING: "merging",
    Stage.STOPPING: "stop requested",
    Stage.MERGED: "merged",
    Stage.ANSWERED: "answered, with no change",
    Stage.FINISHED: "finished",
    Stage.STOPPED: "stopped",
    Stage.CLOSED: "closed",
}
SHOWN_MESSAGES = 5


def headline(mission: Mission) -> str:
    if mission.hold:
        return f"on hold: {holds.headline(mission.hold)}"
    if mission.stage is Stage.MERGING:
        return ": ".join(filter(None, [STAGES[mission.stage], position(mission)]))
    if mission.queued and mission.stage is not Stage.STOPPING:
        return "queued"
    if mission.stage is Stage.FINISHED and mission.checks.only:
        red = [each for each in checks.verdicts(Change.of(mission)) if each.outcome in RED]
        return ", ".join([STAGES[mission.stage], *(f"{each.check.name} {each.outcome}" for each in red)])
    return standstill(mission) or STAGES[mission.stage]


def title_line(mission: Mission, state: str) -> str:
    return f"**Mission {mission.id}: {state}**"


def status_comment(mission: Mission, delays: Sequence[str] = (), *, pinned: bool = False) -> str:
    """The `pinned` one stands beside a hold's own comment."""
    return paragraphs(
        title_line(mission, headline(mission)),
        holds.cause(mission, repeated=pinned) if mission.hold else _whereabouts(mission),
        bullets([*map(_job, mission.jobs), *_messages(mission), *_deployments(mission), *delays]),
        line(mission.why_this_agent, 600),
        family(mission),
        evidence_table(mission),
        *_warnings(mission),
        bullets(holds.ways_out(mission)) if mission.hold else next_step(mission),
        phrases.cost_details(mission.all_costs),
    )


def evidence_table(mission: Mission) -> str:
    head = mission.work.head or ""
    rows = [(code(check.name), check.title) for check in checks_on(mission)]
    return table((f"Check on {head[:7]}", "Result"), rows)


def _whereabouts(mission: Mission) -> str:
    if mission.blockers:
        return bullets(
            [f"Mission {each.mission} also names {code_list(each.paths)}." for each in mission.blockers]
        )
    places = []
    if mission.pull and mission.branch.own:
        places.append(f"Pull request: #{mission.pull.number}.")
    elif mission.branch_head and mission.branch.own:
        places.append(f"Branch: {phrases.changes(mission, mission.branch.name)}.")
    if mission.off_branch:
        places.append(phrases.in_quarantine(mission, mission.location))
    places += filter(None, [describe_place(mission)])
    if mission.stage is Stage.DELIVERED:
        places += _why_not_merged(mission)
    unfinished = mission.pending.checkpoint
    if unfinished and mission.ended and unfinished.location not in mission.branch.deleted:
        places.append(phrases.kept(mission, unfinished))
    return " ".join(places)


def _why_not_merged(mission: Mission) -> list[str]:
    found = gate(mission)
    failed_ci = [f"The repository's CI failed: {code_list(found.failed_ci)}."] if found.failed_ci else []
    causes = [*(f"{code(each.name)} is not green" for each in found.unmet), *found.doubts]
    if causes and merges_unasked(mission) and mission.pull:
        return [f"It is not merged automatically, because {' and '.join(causes)}.", *failed_ci]
    return failed_ci


def _job(job: LiveJob) -> str:
    what = f"{job.step} by {line(job.agent)}" if job.agent else job.step
    if job.runner is None:
        return f"Queued: {what}. {line(job.waiting or '', 400)}".strip()
    if job.stopping or job.interrupt is not None:
        return f"{'Stop' if job.stopping else 'Interrupt'} requested: {what}, on {line(job.runner)}."
    return f"Running: {what}, on {line(job.runner)}."


def _messages(mission: Mission) -> list[str]:
    if mission.delegates:
        return []
    return [
        f"“{line(note.gist or note.text, 100 if note.gist else 60)}” from {code(note.author)}: "
        + (f"taken in at {clock(note.taken_at)}." if note.taken_at else "not taken in yet.")
        for note in mission.peoples_notes[-SHOWN_MESSAGES:]
    ]


def _deployments(mission: Mission) -> list[str]:
    return [
        f"Deployment of {each.commit[:7]} to {code(each.environment)}: {'waiting for CI' if each.retry_at else each.state}."
        for each in mission.deployments
    ]


def _warnings(mission: Mission) -> list[str]:
    withheld = ", ".join(code(login) for login in mission.request.withheld[:10])
    spare = [each for each in mission.kept if each != mission.pending.checkpoint and each.kind == "salvage"]
    links = [
        phrases.changes(mission, each.location, commit=each.commit)
        for each in spare
        if each.location not in mission.branch.deleted
    ]
    return [
        f"Withheld from the agent: comments by {withheld}." if withheld else "",
        blocked_hosts(mission.work.blocked_hosts),
        phrases.left_out(mission),
        f"Earlier salvage: {', '.join(links[-5:])}." if links else "",
        *(
            f"Mission {each.mission} also works on {code_list(each.paths)}; the two may conflict."
            for each in mission.branch.overlaps[:5]
            if not mission.ended
        ),
    ]


def next_step(mission: Mission) -> str:
    say, stop = command(mission, "", "TEXT"), command(mission, "stop")
    green, policy = not gate(mission).unmet, mission.config.policy
    match mission.stage:
        case Stage.WAITING:
            return f"It starts from the new base once that has ended. {command(mission, 'approve')} starts it anyway."
        case Stage.DELEGATING if not any(each.busy or each.hold for each in mission.family.children):
            return f"{command(mission, 'retry')} goes on with it; {stop} stops it."
        case Stage.DELIVERED | Stage.FINISHED if awaiting := checks_to_approve(mission):
            return f"{code_list(awaiting)} must succeed here. {command(mission, 'approve')} accepts the commit as it is."
        case Stage.DELIVERED if mission.pull and green and policy.merge != "never":
            return f"{say} asks for changes; {command(mission, 'merge')} merges it."
        case Stage.DELIVERED if mission.upstream and mission.published_as:
            return f"It goes on in {mission.upstream.name}, as mission {mission.published_as}."
        case Stage.DELIVERED if mission.upstream:
            return f"{say} asks for changes; {command(mission, 'approve')} opens a draft pull request."
        case Stage.DELIVERED:
            return f"{say} asks for changes."
        case Stage.MERGING:
            return f"{say} asks for changes instead; {stop} calls it off."
        case Stage.STOPPED | Stage.CLOSED:
            return f"{command(mission, 'retry')} picks it up again."
        case Stage.MERGED if green and not mission.local and policy.deploy != "never":
            return f"{command(mission, 'deploy', 'ENV')} deploys it."
        case Stage.FINISHED if mission.pull and not mission.from_fork:
            merge = f"; {command(mission, 'merge')} merges it" if green and policy.merge != "never" else ""
            return f"{say} has an agent work on this pull request{merge}."
        case Stage.STOPPING:
            return "Waiting for the runner to save the work and confirm."
    if mission.ended:
        return ""
    if mission.checks.only or mission.question:
        return f"{stop} stops it."
    return f"{say} steers it; {stop} stops it."
