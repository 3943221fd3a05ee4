"""A race as a table, and a plan as a graph."""

import re

from launchrail_bot.layout import bullets, code_list, paragraphs, table
from launchrail_bot.markdown import code, line
from launchrail_bot.missions import checks, rival_tests
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.model import Child, Mission
from launchrail_bot.missions.ranking import passed, ranked
from launchrail_bot.missions.runs import UNFINISHED, Outcome
from launchrail_bot.missions.states import ASKING, Reason, Stage
from launchrail_bot.wording import phrases
from launchrail_bot.wording.phrases import command
from launchrail_protocol.results import FailureKind

STYLES = {
    "done": "fill:#2da44e,color:#fff",
    "running": "fill:#0969da,color:#fff",
    "held": "fill:#bf8700,color:#fff",
}
SHOWN_INSTRUCTIONS = 20_000  # characters, shared among a plan's subtasks
NOTHING = "–"


def family(mission: Mission) -> str:
    if not mission.family.children:
        return ""
    picture = race_table(mission) if mission.kind == "race" else plan_graph(mission)
    return paragraphs(picture, bullets(_obstacles(mission)))


def child_state(child: Child) -> str:
    if not child.spawned:
        return "waiting"
    if hold := child.hold or child.gave_out:
        return f"{'held' if child.hold else 'stopped'}: {hold.reason.replace('_', ' ')}"
    if child.waiting:
        return "queued"
    if child.stage is not Stage.FINISHED:
        return str(child.stage)
    return "done" if child.work.head else "done, no change"


def standstill(mission: Mission) -> str | None:
    """The headline of a race or plan in which no agent is at work."""
    if mission.stage is not Stage.DELEGATING:
        return None
    busy = [each for each in mission.family.children if each.busy]
    if mission.jobs:
        return "running each candidate's tests on the others"
    if not busy:
        return "waiting for a subtask that is held or stopped"
    return "queued" if all(each.waiting for each in busy) else None


def _obstacles(mission: Mission) -> list[str]:
    """A child has no status comment, so its parent's says what it waits for."""
    if mission.winding_up or not mission.delegates:
        return []
    children = mission.family.children
    said = [f"{code(each.name)} is queued. {line(each.waiting, 400)}" for each in children if each.waiting]
    if mission.family.held_for(Reason.BUDGET):
        said.append(f"The shared budget is used up; {command(mission, 'approve')} extends it.")
    for child in mission.family.held_for(FailureKind.PROTECTED_PATH):
        approve = command(mission.model_copy(update={"id": child.id, "parent": mission.id}), "approve")
        said.append(f"{code(child.name)} touches a protected path; {approve} allows it.")
    return said + (_ways_on_for_race(mission) if mission.kind == "race" else _ways_on_for_plan(mission))


def _ways_on_for_race(race: Mission) -> list[str]:
    best = ranked(race)[0]
    if not passed(race, best):
        return []
    return [f"The race waits for the others. {command(race, 'pick', best.name)} ends it now."]


def _ways_on_for_plan(plan: Mission) -> list[str]:
    said = []
    if asking := plan.family.held_for(*ASKING):
        said.append(f"{command(plan, '', 'TEXT')} answers {_names(asking)}.")
    spoken_for = asking + plan.family.held_for(Reason.BUDGET)
    if stuck := [each for each in plan.family.children if each.stuck and each not in spoken_for]:
        said.append(f"{command(plan, 'retry')} takes up {_names(stuck)} again, and keeps what is done.")
    return said


def _names(children: list[Child]) -> str:
    return ", ".join(code(each.name) for each in children)


def race_table(race: Mission) -> str:
    names = [check.name for check in checks.CHECKS]
    header = (
        "Candidate",
        "State",
        *map(str.capitalize, names),
        "Rivals' tests",
        "Size",
        "Cost",
        "Change",
        "Mission",
    )
    rows = [_candidate(race, each) for each in ranked(race)]
    switch = f" {command(race, 'pick', 'NAME')} switches." if race.family.winner and not race.ended else ""
    lost = [
        f"{line(each.name)} fails {code_list(failed, 3)}."
        for each in race.family.children
        if (failed := rival_tests.score(race, each).failed)
    ]
    order = ", then ".join([*names, "rivals' tests", "size", "cost"])
    return paragraphs(table(header, rows), bullets(lost), f"Ranked by {order}.{switch}")


def _candidate(race: Mission, child: Child) -> list[str]:
    change, name = Change.of_candidate(race, child), line(child.name)
    score = rival_tests.score(race, child)
    tried = score.passed + len(score.failed)
    return [
        f"**{name}** (chosen)" if child.name == race.family.winner else name,
        child_state(child),
        *map(_brief, checks.verdicts(change)),
        f"passes {score.passed} of {tried}" if tried else NOTHING,
        f"+{change.summary.added_lines} −{change.summary.removed_lines}" if change.reports else NOTHING,
        phrases.money(child.spending.costs),
        _changes(race, child),
        str(child.id or NOTHING),
    ]


def _brief(verdict: Verdict) -> str:
    if verdict.outcome in UNFINISHED:
        return NOTHING if verdict.outcome is Outcome.ABSENT else verdict.outcome
    return verdict.check.explain(verdict).brief


def _changes(race: Mission, child: Child) -> str:
    places = [phrases.changes(race, child.branch, "diff", child.work.head)] if child.work.head else []
    if child.checkpoint and child.checkpoint.kind == "salvage":
        places.append(
            phrases.changes(race, child.checkpoint.location, "unfinished work", child.checkpoint.commit)
        )
    elif child.checkpoint:
        places.append(f"not pushed: `launchrail diff {child.id}`")
    return ", ".join(places) or NOTHING


def plan_graph(plan: Mission) -> str:
    nodes = {child.name: f"n{index}" for index, child in enumerate(plan.family.children)}
    rows = ["graph TD", *(f"  classDef {name} {style}" for name, style in STYLES.items())]
    for child in plan.family.children:
        subtask, node = child.subtask, nodes[child.name]
        assert subtask
        label = re.sub(r"[^\w .-]", " ", child.name)[:40]  # nothing in it can mean anything to Mermaid
        rows.append(f'  {node}["{label} ({child_state(child)})"]{_style(child)}')
        rows += [f"  {nodes[earlier]} --> {node}" for earlier in dict.fromkeys(subtask.after)]
    return paragraphs("\n".join(["```mermaid", *rows, "```"]), _subtasks(plan))


def _subtasks(plan: Mission) -> str:
    begun, rows = plan.family.begun, []
    for child in plan.family.children:
        subtask, result = child.subtask, child.work.head if child.stage is Stage.FINISHED else None
        assert subtask
        instruction = line(subtask.instruction, SHOWN_INSTRUCTIONS // len(plan.family.children))
        progress = [
            str(child.id or NOTHING),
            phrases.changes(plan, result, result[:7]) if result else NOTHING,
        ]
        rows.append([code(child.name), instruction, code_list(subtask.paths) or NOTHING])
        rows[-1] += progress if begun else []
    return table(["Subtask", "Instruction", "Paths", *(["Mission", "Result"] if begun else [])], rows)


def _style(child: Child) -> str:
    if child.stuck:
        return ":::held"
    if child.stage is Stage.FINISHED:
        return ":::done"
    return ":::running" if child.busy else ""
