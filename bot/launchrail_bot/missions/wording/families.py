"""A race as a table, and a plan as a graph."""

import re

from launchrail_bot.missions.dossier import Dossier, Outcome, Proof
from launchrail_bot.missions.markdown import code, line
from launchrail_bot.missions.model import Child, Mission, Reason, Stage
from launchrail_bot.missions.ranking import RULE, ranked
from launchrail_bot.missions.wording import phrases
from launchrail_bot.missions.wording.phrases import command, paragraphs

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
    return "done" if child.stage is Stage.FINISHED else str(child.stage)


def _obstacles(mission: Mission) -> list[str]:
    """A child has no status comment, so its parent's says what it waits for."""
    if mission.ended or not mission.delegates:
        return []
    children = mission.children
    said = [f"{code(each.name)} is queued. {line(each.waiting, 400)}" for each in children if each.waiting]
    if any(each.hold and each.hold.reason is Reason.BUDGET for each in children):
        said.append(f"The shared budget is used up; {command(mission, 'approve')} extends it.")
    stuck = [code(each.name) for each in children if _is_stuck(each)]
    if stuck and mission.kind == "plan" and mission.stage is not Stage.STOPPING:
        said.append(f"{command(mission, 'retry')} takes up {', '.join(stuck)} again, and keeps what is done.")
    return said


def _is_stuck(child: Child) -> bool:
    return child.hold is not None or child.stage is Stage.STOPPED


def race_table(race: Mission) -> str:
    header = ("Candidate", "State", "Verify", "Proof", "Findings", "Size", "Cost", "Change")
    rows = [_candidate(race, each) for each in ranked(race)]
    switch = f" {command(race, 'pick', 'NAME')} switches." if race.winner and not race.ended else ""
    return paragraphs(phrases.table(header, rows), f"Ranked by {RULE}.{switch}")


def _candidate(race: Mission, child: Child) -> list[str]:
    dossier, name = Dossier.of(race, child.work), line(child.name)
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
        phrases.changes(race, child.branch, "diff") if child.work.head else NOTHING,
    ]


def plan_graph(plan: Mission) -> str:
    nodes = {child.name: f"n{index}" for index, child in enumerate(plan.children)}
    rows = ["graph TD", *(f"  classDef {name} {style}" for name, style in STYLES.items())]
    listing = []
    for child in plan.children:
        subtask, node = child.subtask, nodes[child.name]
        assert subtask
        label = re.sub(r"[^\w .-]", " ", child.name)[:40]  # nothing in it can mean anything to Mermaid
        rows.append(f'  {node}["{label} ({child_state(child)})"]{_style(child)}')
        rows += [f"  {nodes[earlier]} --> {node}" for earlier in dict.fromkeys(subtask.after)]
        listing.append(
            [
                code(child.name),
                str(child.id or NOTHING),
                line(subtask.instruction, SHOWN_INSTRUCTIONS // len(plan.children)),
                phrases.some_paths(subtask.paths) or NOTHING,
                code(child.work.head[:7]) if child.work.head else NOTHING,
            ]
        )
    header = ("Subtask", "Mission", "Instruction", "Paths", "Result")
    return paragraphs("\n".join(["```mermaid", *rows, "```"]), phrases.table(header, listing))


def _style(child: Child) -> str:
    if _is_stuck(child):
        return ":::held"
    if child.stage is Stage.FINISHED:
        return ":::done"
    return ":::running" if child.busy else ""
