"""A mission as clients see it."""

import hashlib
from contextlib import suppress

from pydantic import ValidationError

from launchrail_bot.intake.automation_runs import MAY_DO_NOTHING
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks import reproduction
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.model import Child, Mission
from launchrail_bot.missions.runs import UNFINISHED, Outcome
from launchrail_bot.missions.states import ASKING, Reason, Stage
from launchrail_bot.store import history, last_viewed, logs, missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import advice, artifacts, delays, needs, offers, race
from launchrail_bot.wording import holds, line_status, phrases, status
from launchrail_bot.wording.check_runs import checks_on
from launchrail_protocol import api
from launchrail_protocol.agents import Signal
from launchrail_protocol.results import QUARANTINE, FailureKind, PlanReport, Problem

MAX_MESSAGES = 100


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def project_view(project: Project) -> api.ProjectView:
    path = project.key if project.forge == "local" else None
    return api.ProjectView(id=project.id, name=project.name, forge=project.forge, url=project.url, path=path)


def summary(viewer: Viewer, mission: Mission) -> api.MissionSummary:
    state, known = _state(mission), [cost.usd for cost in mission.all_costs if cost.usd is not None]
    need, reason = needs.of(mission)
    waking = state == "running" and mission.stage is Stage.DELIVERED
    return api.MissionSummary(
        id=mission.id,
        name=mission.name,
        kind=mission.kind,
        origin=mission.origin,
        purpose="question" if mission.question else "checks" if mission.checks.only else "change",
        automation=mission.trigger.automation if mission.trigger else None,
        parent=mission.parent,
        project=project_view(mission.project),
        title=mission.title,
        requester=mission.requester.login,
        state=state,
        group=_group(mission),
        stage=mission.stage,
        headline=status.STAGES[Stage.STARTING] if waking else status.headline(mission),
        need=need,
        reason=advice.plain(reason, viewer, mission.id) if need == "merging" else reason,
        failed_ci=mission.ci.failed,
        failed_checks=needs.failed_checks(mission),
        size=_size(mission),
        outcome=_outcome(mission, state),
        signal=mission.work.signal,
        hold=_hold(viewer, mission),
        agent=mission.options.agent,
        branch=mission.branch.name,
        head=mission.work.head,
        held_at=QUARANTINE + mission.location if mission.off_branch else None,
        pull_url=mission.pull.url if mission.pull else None,
        thread_url=f"{mission.project.url}/issues/{mission.thread}" if mission.thread else None,
        usd=sum(known) if known else None,
        cost=phrases.money(mission.all_costs),
        created_at=mission.created_at,
        url=viewer.bot.mission_url(mission.id),
    )


def detail(tx: Transaction, viewer: Viewer, mission: Mission, may_act: bool) -> api.MissionDetail:
    work, delayed = mission.work, delays.of_mission(tx, mission.id)
    ahead = f"{line_status.describe_place(mission)} {status.next_step(mission)}"
    actions, offered = offers.open_to(tx, mission, viewer.person) if may_act else ([], [])
    viewed = last_viewed.of(tx, viewer.key, [mission.id]).get(mission.id)
    return api.MissionDetail(
        **dict(summary(viewer, mission)),
        version=digest("".join([mission.model_dump_json(), *delayed])),
        delays=delayed,
        request=mission.request.text.removesuffix(f"\n\n{MAY_DO_NOTHING}"),
        summary=work.summary,
        reply=_readable(mission, mission.last_reply),
        next_step="" if mission.hold else advice.plain(ahead, viewer, mission.id),
        actions=actions,
        offers=offered + offers_of_children(tx, viewer, mission) if may_act else [],
        last_read=viewed.commit if viewed and viewed.commit != mission.newest_commit else None,
        base_branch=mission.branch.base_name,
        base=mission.branch.base,
        files=_files(mission),
        checkpoint=mission.pending.checkpoint,
        kept=mission.kept,
        problems=_problems(mission),
        jobs=[
            api.JobView(
                **job.model_dump(), stop_requested=job.stopping, interrupt_requested=job.interrupt is not None
            )
            for job in mission.jobs
        ],
        evidence=evidence(mission),
        ci=[api.CiView(**each.model_dump()) for each in mission.ci.checks],
        deployments=[api.DeploymentView(**each.model_dump()) for each in mission.deployments],
        artifacts=artifacts.of(mission),
        steps=[step for report in Change.of(mission).reports for step in report.all_steps],
        notes=Change.of(mission).notes,
        findings=_findings(mission),
        costs=[
            api.CostView(step=each.step, agent=str(each.agent or "") or None, usage=each.usage, usd=each.usd)
            for each in mission.all_costs
        ],
        messages=[
            api.MessageView(**note.model_dump(exclude={"text"}), text=_readable(mission, note.text))
            for note in mission.conversation.notes[-MAX_MESSAGES:]
        ],
        children=[_child(tx, viewer, mission, child) for child in mission.family.children],
        waits_for=[each.mission for each in mission.blockers],
        timeline=history.timeline(tx, mission.id),
        published_as=mission.published_as,
        runner=mission.conversation.runner,
        session=mission.conversation.session if may_act else None,
        model=mission.options.model,
        why_this_agent=mission.why_this_agent,
        log_size=logs.size(tx, mission.id),
    )


def _group(mission: Mission) -> api.Group:
    """As `mission_list.GROUPS` has it."""
    for_a_child = mission.stage is Stage.DELEGATING and any(child.hold for child in mission.family.children)
    return "held" if mission.hold or for_a_child else "ended" if mission.ended else "live"


def _state(mission: Mission) -> api.State:
    if mission.ended:
        return "ended"
    if mission.hold:
        return "held"
    children = mission.family.children if mission.delegates and mission.stage is not Stage.STOPPING else []
    stuck = any(each.stuck for each in children) and not any(each.busy for each in children)
    if mission.stage is Stage.WAITING or (stuck and not mission.jobs):
        return "blocked"
    publishing = mission.upstream and mission.upstream.mission == "on its way"
    if mission.stage is Stage.DELIVERED and not (mission.sync.awaited or mission.jobs or publishing):
        return "delivered"
    return "queued" if mission.queued else "running"


def _outcome(mission: Mission, state: api.State) -> api.Outcome:
    """A verdict that the gate would not take overrules an agent that said COMPLETE."""
    reason = mission.hold_reason
    if state in ("queued", "running"):
        return "RUNNING"
    if state == "blocked":
        return "BLOCKED"
    if mission.stage in (Stage.STOPPED, Stage.CLOSED):
        return "STOPPED"
    if reason in ASKING:
        return "QUESTION" if reason is Reason.QUESTION else "NEED_HELP"
    change = Change.of(mission)
    shown = [each for each in checks.shown(change) if each.outcome not in UNFINISHED]
    asked_for = [check.judge(change) for check in checks.CHECKS if check.name in mission.checks.only]
    unmet = {each.outcome for each in (*shown, *asked_for) if not each.acceptable}
    failed = Outcome.FAILED in unmet
    if reason in (Reason.VERIFY_FAILED, Reason.BASE_BROKEN, Reason.AGENT_GAVE_UP) or (failed and not reason):
        kinds = {problem.kind for problem in _problems(mission)}
        of_types = kinds == {"type"} or ("test" not in kinds and mission.work.signal is Signal.TYPE_ERROR)
        return "TYPE_ERROR" if of_types else "TEST_FAILED"
    if reason or (unmet and mission.stage is not Stage.MERGED):
        return "HELD"
    return "DONE" if mission.work.signal is Signal.DONE else "COMPLETE"


def _hold(viewer: Viewer, mission: Mission) -> api.HoldView | None:
    hold = mission.hold
    if hold is None:
        return None
    return api.HoldView(
        reason=hold.reason,
        headline=holds.headline(hold),
        detail="\n\n".join(filter(None, [holds.detail_of(mission, hold), holds.blocked(mission)])),
        output=hold.output,
        since=hold.since,
        ways_out=[advice.plain(way, viewer, mission.id) for way in holds.ways_out(mission)],
    )


def _problems(mission: Mission) -> list[Problem]:
    """What verify found or, failing that, what the agent reported."""
    failed = [step for report in Change.of(mission).reports for step in report.failed_steps]
    return [each for step in failed for each in step.problems] or mission.work.problems


def evidence(mission: Mission) -> list[api.CheckView]:
    return [api.CheckView(**check.model_dump()) for check in checks_on(mission)]


def _child(tx: Transaction, viewer: Viewer, parent: Mission, child: Child) -> api.ChildView:
    mission = missions.find(tx, child.id) if child.id else None
    return api.ChildView(
        name=child.name,
        instruction=child.subtask.instruction if child.subtask else "",
        after=child.subtask.after if child.subtask else [],
        winner=parent.family.winner == child.name,
        why=race.why_it_won(parent) if parent.family.winner == child.name else "",
        mission=summary(viewer, mission) if mission else None,
        summary=child.work.summary,
        files=child.work.files,
        evidence=evidence(mission) if mission else [],
    )


def _size(mission: Mission) -> api.Size | None:
    change = Change.of(mission)
    if not change.reports:
        return None
    found = change.summary
    return api.Size(files=len(found.files), added=found.added_lines, removed=found.removed_lines)


def _files(mission: Mission) -> list[str]:
    """The author reports them. After a person's push only verify knows."""
    return Change.of(mission).summary.files if mission.branch.by_person else mission.work.files


def _readable(mission: Mission, text: str) -> str:
    """The planner's reply is kept as the JSON that it wrote, since it is shown that again."""
    if mission.kind == "plan":
        with suppress(ValidationError):
            subtasks = PlanReport.model_validate_json(text).subtasks
            return "\n".join(["The plan:", *(f"• {each.id}: {each.instruction}" for each in subtasks)])
    return text


def offers_of_children(tx: Transaction, viewer: Viewer, mission: Mission) -> list[api.OfferView]:
    """A subtask's protected files are allowed for its own commit, and never through its parent."""
    children = mission.family.held_for(FailureKind.PROTECTED_PATH)
    held = [missions.get(tx, each.id) for each in children if each.id]
    return [offer for each in held for offer in offers.open_to(tx, each, viewer.person, [Verb.APPROVE])[1]]


def _findings(mission: Mission) -> list[api.FindingView]:
    dismissed = [each.finding.id for each in reproduction.dismissed(Change.of(mission))]
    return [
        api.FindingView.model_validate(each.model_dump() | {"open": each.open and each.id not in dismissed})
        for each in mission.work.findings
    ]
