"""An objective becomes a graph of subtasks, which run in parallel and are merged into one change."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from launchrail_bot.missions import prompts
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.model import Child, LiveJob
from launchrail_bot.missions.stages import budget, children, jobs
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.jobs import PlanJob
from launchrail_protocol.results import Failure, FailureKind, JobResult, PlanReport, Subtask

MAX_SUBTASKS = 20


def advance(decision: Decision) -> None:
    mission = decision.mission
    if mission.jobs:
        return
    if not mission.family.children or (mission.open_notes and not mission.family.begun):
        _start_planner(decision)
    elif (
        mission.family.begun
        or mission.config.policy.plan == "auto"
        or mission.approval("plan", mission.plan_id)
    ):
        _run_subtasks(decision)
    else:
        decision.hold(Reason.APPROVE_PLAN)


def _start_planner(decision: Decision) -> None:
    mission = decision.mission
    if not budget.allows_turn(decision):
        return
    job = PlanJob(
        **jobs.common(decision),
        weight="light",
        agent=jobs.author_choice(mission),
        brief=jobs.full_brief(mission),
    )
    jobs.launch(decision, job).notes = [note.number for note in mission.open_notes]
    decision.go_to(Stage.PLANNING)
    mission.lapse("plan")


def finished(decision: Decision, job: LiveJob, result: JobResult) -> None:
    mission, report = decision.mission, result.report
    if job.stopping:
        return
    if result.failure or not isinstance(report, PlanReport):
        failure = result.failure or Failure(kind=FailureKind.CRASH, message="The runner sent no plan.")
        if failure.kind is not FailureKind.RUNNER_LOST:
            jobs.hold_for(decision, failure, "plan")
        else:
            decision.spend_round("planning again after the runner was lost")
        return
    jobs.settle_notes(mission, job)
    if result.agent:
        # Were each runner to use its own first agent, none might be left to review the whole.
        jobs.keep_agent(mission, result.agent.name)
    decision.note_reply(report.model_dump_json(exclude={"kind"}))
    flaw = flaw_in(report.subtasks)
    if flaw is None:
        mission.family.revisions += bool(mission.family.children)
        mission.family.children = [Child(name=subtask.id, subtask=subtask) for subtask in report.subtasks]
        decision.record(f"Planned {len(report.subtasks)} subtasks")
        return
    decision.tell_agent(prompts.plan_is_invalid(flaw))
    if mission.rounds.total:
        decision.hold(FailureKind.BAD_REPLY, flaw, step="plan")
    else:
        decision.spend_round("correcting the plan")


def flaw_in(subtasks: list[Subtask]) -> str | None:
    if not 1 <= len(subtasks) <= MAX_SUBTASKS:
        return f"A plan needs 1 to {MAX_SUBTASKS} subtasks, and this one has {len(subtasks)}."
    counts = Counter(subtask.id for subtask in subtasks)
    for subtask in subtasks:
        unknown = [name for name in subtask.after if name not in counts]
        if not subtask.id.strip() or not subtask.instruction.strip():
            return "Every subtask needs an id and an instruction."
        if counts[subtask.id] > 1:
            return f"The id {subtask.id!r} is used twice."
        if unknown:
            return f"The subtask {subtask.id!r} comes after {unknown[0]!r}, which is not in the plan."
    try:
        TopologicalSorter({subtask.id: subtask.after for subtask in subtasks}).prepare()
    except CycleError as cycle:
        return "The subtasks wait for each other in a cycle: " + " → ".join(cycle.args[1]) + "."
    return None


def _run_subtasks(decision: Decision) -> None:
    mission = decision.mission
    decision.go_to(Stage.DELEGATING)
    done = {child.name: child for child in mission.family.children if child.stage is Stage.FINISHED}
    for child in mission.family.children:
        subtask = child.subtask
        if subtask and not child.spawned and all(name in done for name in subtask.after):
            earlier = [done[name] for name in subtask.after]
            request = prompts.subtask_request(mission, subtask, earlier)
            options = mission.options.model_copy(update={"paths": subtask.paths})
            children.spawn(
                decision, child, "subtask", request, options, _heads(mission.family.children, subtask.after)
            )
    if len(done) == len(mission.family.children):
        _assemble(decision)


def _assemble(decision: Decision) -> None:
    mission, work = decision.mission, decision.mission.work
    mission.pending.to_merge = _heads(
        mission.family.children, [child.name for child in mission.family.children]
    )
    mission.family.assembled = True
    work.summary = prompts.plan_summary(mission)
    for child in mission.family.children:
        work.authors += [author for author in child.work.authors if author not in work.authors]
        work.uncontained |= child.work.uncontained


def _heads(subtasks: list[Child], names: list[str]) -> list[str]:
    """The fewest commits that hold the work of these subtasks, so that no conflict is resolved twice.

    A commit id is the checksum of a result: exactly these are merged, wherever the branches went.
    """
    after = {child.name: child.subtask.after for child in subtasks if child.subtask}
    before: dict[str, set[str]] = {}
    for name in TopologicalSorter(after).static_order():
        before[name] = set(after[name]).union(*(before[each] for each in after[name]))
    wanted = set(names).union(*(before[name] for name in names))
    heads = {child.name: child.work.head for child in subtasks if child.name in wanted and child.work.head}
    contained = {earlier for name in heads for earlier in before[name]}
    return list(dict.fromkeys(head for name, head in heads.items() if name not in contained))
