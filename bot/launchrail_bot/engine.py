"""Runs the rules against the store. State, history, jobs and outbox change in one transaction."""

from collections import deque

from launchrail_bot.missions import effects, events, merge_line
from launchrail_bot.missions.decide import decide
from launchrail_bot.missions.decision import Price, World
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import Outcome
from launchrail_bot.missions.stages import base_check
from launchrail_bot.missions.stages.agent_choice import may_choose
from launchrail_bot.missions.states import Stage
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import agent_stats, jobs, missions, projects, runners, runs
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import OUTBOX
from launchrail_bot.store.signals import ended_topic
from launchrail_bot.wording.messages import worded
from launchrail_protocol.results import Failure, FailureKind, JobResult

STATUS_DELAY = 2.0  # gathers the steps of a mission at work into one edit
NEVER_STARTED = JobResult(failure=Failure(kind=FailureKind.STOPPED, message="Stopped while it was queued."))

Pending = deque[tuple[int, events.Event]]


class Engine:
    def __init__(self, settings: BotSettings) -> None:
        self._lease, self._ci_start = settings.limits.lease, settings.limits.ci_start
        self._prices = {name: Price(**price.model_dump()) for name, price in settings.prices.items()}

    def open(self, tx: Transaction, mission: Mission) -> int:
        mission = self._create(tx, mission)
        self.apply(tx, mission.id, events.Opened())
        return mission.id

    def apply(self, tx: Transaction, mission_id: int, event: events.Event) -> list[effects.Reply]:
        """Also applies whatever follows from it, to this mission and to others of its project."""
        projects.lock(tx, missions.project_of(tx, mission_id))
        replies: list[effects.Reply] = []
        pending: Pending = deque([(mission_id, event)])
        while pending:
            target, happened = pending.popleft()
            before = missions.get(tx, target)
            decision = decide(before, happened, self._world(tx, before, happened))
            mission = decision.mission
            if mission != before:
                missions.save(tx, mission)
                agent_stats.save(tx, before, mission)
                runs.save(tx, mission.id, before.checks.runs, mission.checks.runs)
            for effect in worded(decision):
                if not isinstance(effect, effects.Reply):
                    self._carry_out(tx, mission, effect, pending)
                elif happened is event:
                    replies.append(effect)
            if isinstance(happened, events.JobFinished) and happened.ran_at is None:
                pending += _share_with_the_queue(tx, mission, happened.job)
            pending += [each for each in _tell_the_line(tx, before, mission) if each not in pending]
            if mission.ended and not before.ended:
                tx.signal(ended_topic(mission.id))  # its worktree can go
                pending += [
                    (each, events.BlockerEnded(mission.id)) for each in missions.overlapping(tx, mission)
                ]
        return replies

    def _create(self, tx: Transaction, mission: Mission) -> Mission:
        projects.lock(tx, mission.project.id)
        mission = missions.create(tx, mission)
        missions.save(tx, mission)
        return mission

    def _world(self, tx: Transaction, mission: Mission, event: events.Event) -> World:
        if isinstance(event, events.PROGRESS):
            return World(now=tx.now)
        meets_others = isinstance(event, events.Opened) or (
            isinstance(event, events.JobFinished) and mission.code_job is not None
        )
        return World(
            now=tx.now,
            agents=runners.agents_for(tx, mission.project.name, tx.now - self._lease),
            scores=agent_stats.scores(tx, mission, self._lease) if may_choose(mission, event) else (),
            base_runs=runs.last_of_base(tx, mission.project.id)
            if base_check.is_about_to_begin(mission)
            else None,
            prices=self._prices,
            ci_start=self._ci_start,
            spent_by_family=missions.spent_by_family(tx, mission),
            spent_today=missions.spent_today(tx, mission.project.id),
            neighbours=missions.neighbours(tx, mission) if meets_others else (),
            line=missions.line_for(tx, mission)
            if mission.pull or isinstance(event, events.PullOpened)
            else (),
            parent=missions.get(tx, mission.parent) if mission.parent else None,
        )

    def _carry_out(self, tx: Transaction, mission: Mission, effect: effects.Effect, pending: Pending) -> None:
        match effect:
            case effects.StartJob(job, prefer_runner, key):
                if key and (run := runs.shared(tx, key, mission.checks.asked_at)) and run.result:
                    pending.append((mission.id, events.JobFinished(job.id, run.result, ran_at=run.ran_at)))
                else:
                    jobs.enqueue(tx, job, mission.options.priority, prefer_runner)
            case effects.SendControl(job_id, control):
                if control.action == "stop" and jobs.is_queued(tx, job_id):
                    jobs.finish(tx, job_id)
                    pending.append((mission.id, events.JobFinished(job_id, NEVER_STARTED)))
                else:
                    jobs.send_control(tx, job_id, control)
            case effects.Spawn(child):
                pending.append((self._create(tx, child).id, events.Opened()))
            case effects.SendEvent(other, event):
                pending.append((other, event))
            case effects.SendEventToQueued(event):
                pending += [(each, event) for each in jobs.queued_missions(tx, mission.project.id)]
            case effects.Record(text, actor):
                missions.record(tx, mission.id, text, actor)
            case effects.Spend(cost):
                missions.spend(tx, mission, cost)
            case effects.Reply() | effects.Respond() | effects.Announce():
                pass
            case _:
                busy = mission.hold is None and not mission.ended and mission.stage is not Stage.DELIVERED
                is_status, is_new = isinstance(effect, effects.ShowStatus), mission.created_at >= tx.now
                delay = STATUS_DELAY if is_status and busy and not is_new else 0
                send(tx, mission.project, effect, mission.id, delay, answers=is_status and is_new)


def _share_with_the_queue(tx: Transaction, mission: Mission, job_id: str) -> list[tuple[int, events.Event]]:
    """A run that has just passed takes the place of those that wait to do the same."""
    run = next((each for each in mission.checks.runs if each.job == job_id), None)
    if not (run and run.key and run.result and run.outcome is Outcome.PASSED):
        return []
    queued = [(other, job) for other, job in runs.unfinished(tx, run.key) if jobs.is_queued(tx, job)]
    for _, job in queued:
        jobs.finish(tx, job)
    return [(other, events.JobFinished(job, run.result, ran_at=run.ran_at)) for other, job in queued]


def _tell_the_line(tx: Transaction, before: Mission, mission: Mission) -> list[tuple[int, events.Event]]:
    was, now = merge_line.entry(before), merge_line.entry(mission)
    if was == now:
        return []
    steps_aside = was and not (now and now.blocks) and mission.branch.merge_commit is None
    event = events.LineChanged(dropped=before.work.head if steps_aside else None)
    others = missions.line_for(tx, before)
    told = {each.order for ours in (was, now) if ours for each in merge_line.waiting_for(ours, others)}
    return [(number, event) for _, number in sorted(told)]


def send(
    tx: Transaction,
    project: Project,
    effect: effects.ForgeEffect,
    mission_id: int | None = None,
    delay: float = 0,
    *,
    answers: bool = False,
) -> None:
    """What `answers` a person's command goes ahead of the installation's other writes."""
    lane = f"installation:{project.installation}" if project.forge == "github" else f"project:{project.id}"
    strand, payload = _strand(project, effect, mission_id), effect.model_dump_json()
    coalesce = isinstance(effect, effects.COALESCED)
    OUTBOX.put(
        tx, lane, strand, project.id, payload, mission_id, coalesce=coalesce, delay=delay, urgent=answers
    )


def _strand(project: Project, effect: effects.ForgeEffect, mission_id: int | None) -> str:
    """Words keep their order on a thread, and deeds in a mission. Neither waits for the other."""
    match effect:
        case effects.React(thread=thread) | effects.Say(thread=thread) | effects.AnswerReview(pull=thread):
            return f"thread:{project.id}:{thread}"
        case effects.ShowStatus():
            return f"status:{mission_id}"
    return f"mission:{mission_id}"
