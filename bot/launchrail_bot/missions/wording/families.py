"""A race as a table, and a plan as a graph."""

import re

from launchrail_bot.missions.dossier import Dossier, Outcome, Proof
from launchrail_bot.missions.markdown import code, line
from launchrail_bot.missions.model import Child, Mission, Reason, Stage
from launchrail_bot.missions.ranking import RULE, passed, ranked
from launchrail_bot.missions.wording import phrases
from launchrail_bot.missions.wording.phrases import command, paragraphs
from launchrail_protocol.results import FailureKind

STYLES = {
    "done": "fill:#2da44e,color:#fff",
    "running": "fill:#0969da,color:#fff",
    "held": "fill:#bf8700,color:#fff",
}
SHOWN_INSTRUCTIONS = 20_000  # characters, shared among a plan's subtasks
NOTHING = "–"


def family(mission: Mission) -> str:
    if not mission.children:
        return ""
    picture = race_table(mission) if mission.kind == "race" else plan_graph(mission)
    return paragraphs(picture, phrases.bullets(_obstacles(mission)))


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
    busy = [each for each in mission.children if each.busy]
    if not busy:
        return "waiting for a subtask that is held or stopped"
    return "queued" if all(each.waiting for each in busy) else None


def _obstacles(mission: Mission) -> list[str]:
    """A child has no status comment, so its parent's says what it waits for."""
    if mission.ended or mission.stage is Stage.STOPPING or not mission.delegates:
        return []
    children = mission.children
    said = [f"{code(each.name)} is queued. {line(each.waiting, 400)}" for each in children if each.waiting]
    if _held_for(mission, Reason.BUDGET):
        said.append(f"The shared budget is used up; {command(mission, 'approve')} extends it.")
    for child in _held_for(mission, FailureKind.PROTECTED_PATH):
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
    if asking := _held_for(plan, Reason.QUESTION, Reason.NEED_HELP):
        said.append(f"{command(plan, '', 'TEXT')} answers {_names(asking)}.")
    spoken_for = asking + _held_for(plan, Reason.BUDGET)
    if stuck := [each for each in plan.children if each.stuck and each not in spoken_for]:
        said.append(f"{command(plan, 'retry')} takes up {_names(stuck)} again, and keeps what is done.")
    return said


def _held_for(mission: Mission, *reasons: Reason | FailureKind) -> list[Child]:
    return [each for each in mission.children if each.hold and each.hold.reason in reasons]


def _names(children: list[Child]) -> str:
    return ", ".join(code(each.name) for each in children)


def race_table(race: Mission) -> str:
    header = ("Candidate", "State", "Verify", "Proof", "Findings", "Size", "Cost", "Change", "Mission")
    rows = [_candidate(race, each) for each in ranked(race)]
    switch = f" {command(race, 'pick', 'NAME')} switches." if race.winner and not race.ended else ""
    return paragraphs(phrases.table(header, rows), f"Ranked by {RULE}.{switch}")


def _candidate(race: Mission, child: Child) -> list[str]:
    dossier, name = Dossier.of(race, child), line(child.name)
    severities = [each.severity for each in child.work.findings if each.open]
    findings = f"{severities.count('blocking')} blocking, {severities.count('advisory')} advisory"
    caveat = ", alters its tests" if dossier.change.concerns else ""
    return [
        f"**{name}** (chosen)" if child.name == race.winner else name,
        child_state(child),
        NOTHING if dossier.verify is Outcome.ABSENT else f"{dossier.verify}{caveat}",
        NOTHING if dossier.proof is Proof.PENDING else dossier.proof,
        findings if dossier.review in (Outcome.PASSED, Outcome.FAILED) else NOTHING,
        f"+{dossier.change.added_lines} −{dossier.change.removed_lines}" if dossier.reports else NOTHING,
        phrases.money(child.costs),
        _changes(race, child),
        str(child.id or NOTHING),
    ]


def _changes(race: Mission, child: Child) -> str:
    places = [phrases.changes(race, child.branch, "diff")] if child.work.head else []
    if child.checkpoint and child.checkpoint.kind == "salvage":
        places.append(phrases.changes(race, child.checkpoint.location, "unfinished work"))
    elif child.checkpoint:
        places.append(f"not pushed: `launchrail diff {child.id}`")
    return ", ".join(places) or NOTHING


def plan_graph(plan: Mission) -> str:
    nodes = {child.name: f"n{index}" for index, child in enumerate(plan.children)}
    rows = ["graph TD", *(f"  classDef {name} {style}" for name, style in STYLES.items())]
    for child in plan.children:
        subtask, node = child.subtask, nodes[child.name]
        assert subtask
        label = re.sub(r"[^\w .-]", " ", child.name)[:40]  # nothing in it can mean anything to Mermaid
        rows.append(f'  {node}["{label} ({child_state(child)})"]{_style(child)}')
        rows += [f"  {nodes[earlier]} --> {node}" for earlier in dict.fromkeys(subtask.after)]
    return paragraphs("\n".join(["```mermaid", *rows, "```"]), _subtasks(plan))


def _subtasks(plan: Mission) -> str:
    begun = any(child.spawned for child in plan.children)
    rows = []
    for child in plan.children:
        subtask, result = child.subtask, child.work.head if child.stage is Stage.FINISHED else None
        assert subtask
        instruction = line(subtask.instruction, SHOWN_INSTRUCTIONS // len(plan.children))
        progress = [
            str(child.id or NOTHING),
            phrases.changes(plan, result, result[:7]) if result else NOTHING,
        ]
        rows.append([code(child.name), instruction, phrases.some_paths(subtask.paths) or NOTHING])
        rows[-1] += progress if begun else []
    return phrases.table(["Subtask", "Instruction", "Paths", *(["Mission", "Result"] if begun else [])], rows)


def _style(child: Child) -> str:
    if child.stuck:
        return ":::held"
    if child.stage is Stage.FINISHED:
        return ":::done"
    return ":::running" if child.busy else ""
