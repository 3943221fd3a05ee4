"""Missions, projects and runners, laid out for a terminal."""

import shlex
import textwrap
import time

from launchrail.terminal import note, say, table
from launchrail_bot.markdown import abridged
from launchrail_protocol import api
from launchrail_protocol.results import Problem, StepReport
from launchrail_protocol.text import clean, one_line

STYLES = {"held": "yellow", "blocked": "yellow", "delivered": "green", "ended": "dim"}
CHECK_STYLES = {"success": "green", "neutral": "", "skipped": "", None: "dim"}
MAX_PROBLEMS = 20
MAX_OUTPUT = 2_500


def missions(page: api.MissionPage) -> None:
    for delay in page.delays:
        say(one_line(delay), "yellow")
    if not page.missions:
        note("No missions. `launchrail mission PROJECT TEXT` starts one.")
        return
    rows = [
        (
            str(each.id),
            each.project.name,
            (f"{each.headline}, but CI failed", "red")
            if each.failed_ci and each.state == "delivered"
            else (each.headline, STYLES.get(each.state, "")),
            _age(each.created_at),
            each.title,
        )
        for each in page.missions
    ]
    table(("ID", "PROJECT", "STATE", "AGE", "TITLE"), rows)
    if page.next:
        note("There are more. Narrow the list with --project, or raise --limit.")


def headline(mission: api.MissionSummary) -> None:
    say(
        f"Mission {mission.id}: {mission.headline}",
        f"bold {'red' if mission.failed_ci else STYLES.get(mission.state, '')}",
    )


def mission(shown: api.MissionDetail) -> None:
    headline(shown)
    say(f"{shown.project.name}: {one_line(shown.title)}")
    _quote(shown.hold.detail if shown.hold else shown.reply)
    if shown.hold and not shown.problems:
        _quote(abridged(shown.hold.output, MAX_OUTPUT))
    say()
    for line in facts(shown):
        say(line)
    for check in shown.evidence:
        say(f"{check.name}: {one_line(check.title)}", CHECK_STYLES.get(check.conclusion, "red"))
    for line in details(shown):
        say(f"  {line}")
    if shown.costs:
        say(f"Cost: {shown.cost}")
    if advice := next_steps(shown):
        say("\n" + "\n".join(advice))


def failed_step(step: StepReport) -> None:
    say(f"Failed: {one_line(step.command)}", "red")
    _quote(abridged(step.output, MAX_OUTPUT))
    say()


def facts(shown: api.MissionDetail) -> list[str]:
    """Where the work is, what was unusual in its runs, and what is being done to it."""
    lines = [f"Branch: {shown.branch} at {shown.head[:7]}"] if shown.head else []
    if shown.held_at:
        lines = [f"Kept out of CI at {shown.held_at}"]
    if shown.checkpoint and shown.checkpoint.kind == "bundle":
        lines.append(f"Not pushed: the bot keeps the work, and `launchrail diff {shown.id}` prints it.")
    elif shown.checkpoint:
        lines.append(f"Work so far: {shown.checkpoint.location}")
    if shown.why_this_agent:
        lines.append(shown.why_this_agent)
    if shown.failed_ci:
        lines.append(f"The repository's CI failed: {', '.join(shown.failed_ci)}")
    lines += [
        f"Deployment of {each.commit[:7]} to {each.environment}: {each.state}" for each in shown.deployments
    ]
    if shown.pull_url:
        lines.append(f"Pull request: {shown.pull_url}")
    lines += [f"Waits for mission {each}, which names the same paths." for each in shown.waits_for]
    return [one_line(line) for line in (*lines, *shown.notes, *activity(shown), *shown.delays)]


def activity(shown: api.MissionDetail) -> list[str]:
    return [*map(_job, shown.jobs), *map(_child, shown.children)]


def details(shown: api.MissionDetail) -> list[str]:
    """What failed, and what the reviewer still objects to."""
    lines = [_problem(each) for each in shown.problems[:MAX_PROBLEMS]]
    if shown.problems[MAX_PROBLEMS:]:
        lines.append(f"and {len(shown.problems) - MAX_PROBLEMS} more")
    findings = [each for each in shown.findings if each.open]
    lines += [
        f"{each.severity}: {_place(each.path, each.line)} {each.message}"
        + ("" if each.seen_in in ("", shown.head) else f" (found on {each.seen_in[:7]})")
        for each in findings
    ]
    return [one_line(line) for line in lines]


def next_steps(shown: api.MissionDetail) -> list[str]:
    stuck = [each.mission.hold for each in shown.children if each.mission and each.mission.hold]
    holds = [shown.hold] if shown.hold else stuck if shown.state == "blocked" else []
    return [way for hold in holds for way in hold.ways_out] or ([shown.next_step] if shown.next_step else [])


def decisions(shown: api.MissionDetail) -> list[str]:
    """What only a person may allow: each as the command that is bound to its commit, and its consequence."""
    lines = []
    for offer in shown.offers:
        if offer.action in ("approve", "merge", "pick") and (shown.settled or offer.mission != shown.id):
            words = ["launchrail", offer.action, str(offer.mission), *filter(None, [offer.argument])]
            words += ["--commit", offer.commit[:7]] if offer.commit else []
            words += [word for name in offer.ignore_ci for word in ("--ignore-ci", name)]
            line = f"`{shlex.join(words)}`: {offer.consequence}"
            if shown.last_read and offer.approves_code and offer.mission == shown.id:
                line += f" The user last saw {shown.last_read[:7]}, so they need `launchrail diff {shown.id}` first."
            lines.append(one_line(line))
    return lines


def projects(found: list[api.ProjectView]) -> None:
    if not found:
        note("No projects. `launchrail project add PATH` adds one.")
        return
    rows = [(each.name, each.path or each.url, each.commands.get("verify", "")) for each in found]
    table(("NAME", "PLACE", "VERIFY"), rows)


def runners(found: list[api.RunnerView], queue: list[api.QueuedJobView]) -> None:
    if found:
        table(("ID", "NAME", "STATE", "CONTAINMENT", "LOAD", "TAGS"), map(_runner, found))
    else:
        note("No runners. `launchrail runners add` prints the command that enrols one.")
    if queue:
        say()
        table(
            ("MISSION", "PROJECT", "WAITS BECAUSE"),
            [(str(job.mission), job.project, job.why) for job in queue],
        )


def _runner(runner: api.RunnerView) -> list[str]:
    busy = "draining" if runner.draining else f"paused: {runner.paused}" if runner.paused else "online"
    return [
        str(runner.id),
        runner.name,
        busy if runner.online else "offline",
        runner.containment.level if runner.containment else "",
        ", ".join(f"{weight} {runner.load[weight]}/{most}" for weight, most in runner.budget.items()),
        " ".join(dict.fromkeys([*runner.tags, *(agent.name for agent in runner.agents)])),
    ]


def _job(job: api.JobView) -> str:
    what = f"{job.step} by {job.agent}" if job.agent else job.step
    if job.runner is None:
        return f"Queued: {what}. {job.waiting or ''}".strip()
    doing = "Interrupt requested" if job.interrupt_requested else "Running"
    return f"{'Stop requested' if job.stop_requested else doing}: {what}, on {job.runner}."


def _child(child: api.ChildView) -> str:
    if child.mission is None:
        after = f", after {' and '.join(child.after)}" if child.after else ""
        return f"{child.name}{after}: {child.instruction[:200] or 'not started'}"
    return f"{child.name} (mission {child.mission.id}): {'the winner' if child.winner else child.mission.headline}"


def _problem(problem: Problem) -> str:
    place = f" ({_place(problem.path, problem.line)})" if problem.path else ""
    return f"{problem.name}{place}" + (f": {problem.message[:300]}" if problem.message else "")


def _place(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path


def _quote(text: str) -> None:
    """Marked, so that an agent's words cannot pass for a check's."""
    if text.strip():
        say("\n" + textwrap.indent(clean(text).strip(), "  | ", lambda _line: True))


def _age(since: float) -> str:
    seconds = max(time.time() - since, 0)
    unit, size = next(
        (each for each in (("d", 86_400), ("h", 3_600), ("m", 60)) if seconds >= each[1]), ("s", 1)
    )
    return f"{int(seconds // size)}{unit}"
