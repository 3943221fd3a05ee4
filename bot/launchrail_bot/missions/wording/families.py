"""A race as a table, and a plan as a graph."""

import re

from launchrail_bot.missions.dossier import Dossier, Outcome, Proof
from launchrail_bot.missions.markdown import code, line
from launchrail_bot.missions.model import Child, Mission, Stage
from launchrail_bot.missions.ranking import RULE, ranked
from launchrail_bot.missions.wording import phrases

STYLES = {
    "done": "fill:#2da44e,color:#fff",
    "running": "fill:#0969da,color:#fff",
    "held": "fill:#bf8700,color:#fff",
}


def family(mission: Mission) -> str:
    if not mission.children:
        return ""
    return race_table(mission) if mission.kind == "race" else plan_graph(mission)


def child_state(child: Child) -> str:
    if not child.spawned:
        return "waiting"
    if child.hold:
        return f"held: {child.hold.reason.replace('_', ' ')}"
    return "done" if child.stage is Stage.FINISHED else str(child.stage)


def race_table(race: Mission) -> str:
    def row(child: Child) -> list[str]:
        dossier = Dossier.of(race, child.work)
        severities = [each.severity for each in child.work.findings if each.open]
        reviewed = dossier.review in (Outcome.PASSED, Outcome.FAILED)
        name = line(child.name)
        return [
            f"**{name}** (chosen)" if child.name == race.winner else name,
            child_state(child),
            "–" if dossier.verify is Outcome.ABSENT else dossier.verify,
            "–" if dossier.proof is Proof.PENDING else dossier.proof,
            f"{severities.count('blocking')} blocking, {severities.count('advisory')} advisory"
            if reviewed
            else "–",
            f"+{dossier.change.added_lines} −{dossier.change.removed_lines}" if dossier.reports else "–",
            phrases.money(child.costs),
            phrases.changes(race, child.branch, "diff") if child.work.head else "–",
        ]

    header = ("Candidate", "State", "Verify", "Proof", "Findings", "Size", "Cost", "Change")
    switch = f" {phrases.command(race, 'pick', 'NAME')} switches." if race.winner and not race.ended else ""
    return phrases.paragraphs(phrases.table(header, map(row, ranked(race))), f"Ranked by {RULE}.{switch}")


def plan_graph(plan: Mission) -> str:
    nodes = {child.name: f"n{index}" for index, child in enumerate(plan.children)}
    rows = ["graph TD", *(f"  classDef {name} {style}" for name, style in STYLES.items())]
    listing = []
    for child in plan.children:
        assert child.subtask
        style = (
            "held"
            if child.hold
            else "running"
            if child.busy
            else "done"
            if child.stage is Stage.FINISHED
            else ""
        )
        label = re.sub(r"[^\w .-]", " ", child.name)[:40]  # nothing in it can mean anything to Mermaid
        rows.append(
            f'  {nodes[child.name]}["{label} ({child_state(child)})"]' + (f":::{style}" if style else "")
        )
        rows += [f"  {nodes[earlier]} --> {nodes[child.name]}" for earlier in child.subtask.after]
        paths = phrases.some_paths(child.subtask.paths)
        listing.append([code(child.name), str(child.id or "–"), line(child.subtask.instruction, 600), paths])
    graph = "\n".join(["```mermaid", *rows, "```"])
    return phrases.paragraphs(graph, phrases.table(("Subtask", "Mission", "Instruction", "Paths"), listing))
