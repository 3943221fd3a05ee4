"""The mission rules in a small simulated world: runners, a forge and people, with no I/O.

`Simulator(...)` opens mission 1. Nothing then happens by itself: the test ends each job, sends each effect and
delivers each piece of news, in any order it likes, or calls `run()` to let everything go well.
"""

import copy
from collections import deque
from dataclasses import dataclass

from launchrail_bot.missions import checks, effects, events, merge_line, policy
from launchrail_bot.missions.commands import Command, Options, Verb
from launchrail_bot.missions.config import ConfigSnapshot, RepoConfig
from launchrail_bot.missions.decide import decide
from launchrail_bot.missions.decision import Spent, World
from launchrail_bot.missions.facts import BranchState, CiCheck, Person, Project, Pull
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import Branch, Child, Family, Mission, Quarantine, Request, Work
from launchrail_bot.missions.stages import quarantine
from launchrail_bot.wording.check_runs import checks_on, withdrawn
from launchrail_bot.wording.messages import worded
from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.results import Failure, FailureKind, JobResult
from tests.support import job_endings

DAY = 86_400
AGENTS = [AgentOffer(name=name, vendor=name) for name in ("author", "critic", "third")]
NEVER_STARTED = JobResult(failure=Failure(kind=FailureKind.STOPPED, message="Stopped while it was queued."))


@dataclass(frozen=True)
class Commit:
    ancestors: frozenset  # with itself
    writers: frozenset  # the agents whose work is in it


def configured(config, recipe=None, **changes):
    return (config.with_recipe(recipe) if recipe else config).model_copy(update=changes)


class Simulator:
    def __init__(
        self,
        kind="change",
        *,
        base="main",
        pull=None,
        only=(),
        agents=AGENTS,
        watcher=None,
        outsider=False,
        options=None,
        base_runs=None,
        **config,
    ):
        """`pull` is "own" or "fork" for a mission on a person's pull request. `config` is a RepoConfig."""
        self.now, self.agents, self.watcher = 10.0 * DAY, agents, watcher
        self.base_runs = base_runs  # with None, the base is not run before the agent
        self.missions, self.commits, self.branches, self.checks = {}, {}, {}, {}
        self.jobs, self.running, self.controls, self.lost, self.stopped = {}, [], [], [], []
        self.outbox, self.news, self.said, self.costs, self.deployed = [], [], [], [], []
        self.history, self.deleted_bases, self.force_pushed_away = [], [], []
        self.ci, self.ready, self.ci_start = {}, False, 0  # CI's states, by commit and name
        self.exposed = ["secrets in ci.yml"]  # what the repository's CI offers
        self.pull_state, self.merge_commit, self.conflicts = None, None, False
        self.dismissed = {}  # by a finding's conversation, who resolved it
        self.base = self.commit()
        self.snapshot = ConfigSnapshot(
            config=configured(RepoConfig(), **config), commit=self.base, default_branch="main"
        )
        mission = Mission(
            id=1,
            kind=kind,
            origin="comment",
            project=Project(id=1, forge="github", key="1", name="acme/shop"),
            requester=Person(login="maintainer"),
            request=Request(text="Add a discount", title="Add a discount"),
            options=Options(**options or {}),
            quarantine=Quarantine(outsider_text=outsider),
            snapshot=self.snapshot,
            thread=1,
            branch=Branch(base_name=base, base=self.base),
            family=Family(children=[Child(name=name) for name in ("author", "critic") if kind == "race"]),
        )
        self.missions[1], self.from_fork = mission, pull == "fork"
        if pull:
            mission.branch.name, mission.branch.own, mission.checks.only = (
                "theirs",
                False,
                [name for verb in only for name in checks.run_by(Verb(verb))],
            )
            self.branches["theirs"], self.pull_state = self.commit(self.base), "open"
            mission.pull, mission.work, mission.branch.by_person = self.pull(), Work(head=self.tip), True
        self.apply(1, events.Opened())

    @property
    def mission(self):
        return self.missions[1]

    @property
    def tip(self):
        return self.branches.get(self.mission.branch.name)

    def what_if(self):
        """A copy to try something on. The rules never change a mission in place, so it can be shallow."""
        other = copy.copy(self)
        vars(other).update({key: copy.copy(it) for key, it in vars(self).items() if type(it) in (list, dict)})
        other.watcher = None
        return other

    def commit(self, *parents, by=None):
        sha = f"{len(self.commits) + 1:07x}".ljust(40, "a")
        known = [self.commits[each] for each in parents]
        self.commits[sha] = Commit(
            frozenset([sha]).union(*(each.ancestors for each in known)),
            frozenset([by] if by else []).union(*(each.writers for each in known)),
        )
        return sha

    def pull(self):
        return Pull(
            number=2,
            url="",
            head=self.tip,
            branch=self.mission.branch.name,
            base_branch=self.mission.branch.base_name,
            base=self.base,
            fork=self.from_fork,
            state=self.pull_state,
            draft=True,
        )

    def exposure(self, mission_id, commit):
        """What the gateway would find."""
        return [] if policy.may_run_any_ci(self.missions[mission_id], commit) else self.exposed

    def _witness(self, what, *details):
        if self.watcher:
            getattr(self.watcher, what)(self, *details)

    # The engine

    def spent(self, since=0):
        return sum(usd for at, usd in self.costs if at >= since)

    def apply(self, mission_id, event):
        """Returns the replies."""
        pending, replies = deque([(mission_id, event)]), []
        while pending:
            target, happened = pending.popleft()
            today = Spent(self.spent(self.now // DAY * DAY))
            parent = self.missions.get(self.missions[target].parent)
            world = World(
                self.now,
                self.agents,
                spent_by_family=Spent(self.spent()),
                spent_today=today,
                parent=parent,
                base_runs=self.base_runs,
                ci_start=self.ci_start,
            )
            decision = decide(self.missions[target], happened, world)
            self.missions[target] = decision.mission
            self.history.append((target, happened, decision.mission))
            for effect in worded(decision):
                if isinstance(effect, effects.Reply):
                    replies += [effect] if happened is event else []
                else:
                    self._carry_out(target, effect, pending)
        return replies

    def _carry_out(self, mission_id, effect, pending):
        match effect:
            case effects.StartJob(job):
                self._witness("job_queued", job)
                self.jobs[job.id] = job
            case effects.SendControl(job, control) if control.action == "stop" and job not in self.running:
                if self.jobs.pop(job, None):
                    pending.append((mission_id, events.JobFinished(job, NEVER_STARTED)))
            case effects.SendControl(job, control):
                self.controls.append((job, control))
                self.stopped += [job] if control.action == "stop" else []
            case effects.Spawn(child):
                number = len(self.missions) + 1
                self.missions[number] = child.model_copy(update={"id": number})
                pending.append((number, events.Opened()))
            case effects.SendEvent(other, event):
                pending.append((other, event))
            case effects.SendEventToQueued(event):
                pending += [(job.mission, event) for job in self.jobs.values() if job.id not in self.running]
            case effects.Spend(cost):
                self.costs.append((self.now, cost.usd or 0))
            case effects.Record():
                pass
            case _ if not (isinstance(effect, effects.COALESCED) and (mission_id, effect) in self.outbox):
                self.outbox.append((mission_id, effect))

    def wait(self, seconds):
        self.now += seconds
        for mission in list(self.missions.values()):
            if mission.next_wake is not None and mission.next_wake <= self.now:
                self.apply(mission.id, events.TimerFired())

    def run(self, steps=500):
        """Everything goes well, until nothing is left to do."""
        for _ in range(steps):
            if self.news:
                self.deliver()
            elif self.outbox:
                self.send()
            elif self.jobs:
                self.finish()
            elif any(each.next_wake == self.now for each in self.missions.values()):
                self.wait(0)
            else:
                break
        return self

    # Runners

    def start(self, job):
        if job.id not in self.running:
            self.running.append(job.id)
            self.apply(job.mission, events.JobStarted(job.id, "runner"))

    def acknowledge(self):
        job, control = self.controls.pop(0)
        if job in self.running and job in self.jobs:
            self.apply(self.jobs[job].mission, events.ControlTaken(job, control.number))

    def finish(self, ending="well", job=None, *, usd=1.0, twice=False):
        """Ends a job, by default the oldest, in one of `job_endings.ENDINGS`."""
        job = job or next(iter(self.jobs.values()))
        self.start(job)
        live = self.missions[job.mission].job(job.id)
        stopping = live.stopping if live else job.id in self.stopped
        result = job_endings.result_of(self, job, ending, usd, stopping=stopping)
        del self.jobs[job.id]
        self.lost += [job] if ending == "lost" else []
        self._witness("job_ended", job, result)
        for _ in range(1 + twice):
            self.apply(job.mission, events.JobFinished(job.id, result, runner=1))

    def job_of(self, mission):
        return next((job for job in self.jobs.values() if job.mission == mission), None)

    def complete(self, mission, *endings):
        """Ends one mission's jobs until it has none: the first ones in these ways, the rest well."""
        endings = iter(endings)
        while job := self.job_of(mission):
            self.finish(next(endings, "well"), job)

    def report_late(self):
        """A runner that was given up for lost comes back."""
        job = self.lost.pop(0)
        result = job_endings.result_of(self, job, "crash", 1.0, stopping=False)
        self._witness("job_ended_late", job, result)
        self.apply(job.mission, events.LateResult(job, result, runner=1))

    # The forge

    def send(self, answer="ok", *, meanwhile=None):
        """Sends the oldest effect. `meanwhile` happens before its outcome reaches the mission."""
        mission_id, effect = self.outbox.pop(0)
        if answer == "refused":
            self._witness("refused", effect)
            outcome = events.Refused(effect.kind, "Not allowed.", getattr(effect, "number", None))
        else:
            outcome = self._perform(self.missions[mission_id], effect, answer)
        if meanwhile:
            meanwhile()
        if outcome:
            self.apply(mission_id, outcome)

    def _perform(self, mission, effect, answer):
        match effect:
            case effects.Say():
                self.said.append(effect.body)
            case effects.ShowCheck(name=name, commit=commit) if quarantine.may_show_checks(mission, commit):
                check = next((each for each in checks_on(mission, commit) if each.name == name), None)
                shown = self.checks.get((commit, name))
                if check or (
                    shown and (shown.conclusion is None or commit == mission.work.head or effect.stale)
                ):
                    self.checks[commit, name] = check or withdrawn(name, commit)
                    self._witness("check_shown", self.checks[commit, name])
            case effects.Refresh():
                state = (mission.pull and self.pull_state) or "open"
                seen = BranchState(
                    head=self.branches.get(mission.branch.name),
                    base=None if mission.branch.base_name in self.deleted_bases else self.base,
                    state=state,
                    conflicts=None if answer == "waiting" else bool(mission.pull and self.conflicts),
                    merge_commit=self.merge_commit,
                )
                return events.Refreshed(mission.work.head, seen, self._removed(mission))
            case effects.ReadThreads():
                return events.ThreadsRead(self.dismissed, mission.work.head)
            case effects.OpenPull() if mission.branch.base_name in self.deleted_bases:
                return self._perform(mission, effects.Refresh(), answer)
            case effects.OpenPull() if policy.wants_pull(mission):
                if not mission.branch.by_person and (exposed := self.exposure(mission.id, mission.work.head)):
                    return events.DraftExposed(mission.work.head, exposed)
                self._witness("opening")
                self.pull_state = "open"
                return events.PullOpened(self.pull(), mission.work.head)
            case effects.Merge(commit=commit) if policy.wants_merge(mission, commit):
                return self._merge(mission, commit, answer)
            case effects.Deploy(number=number):
                return self._deploy(
                    mission, next(each for each in mission.deployments if each.number == number)
                )
        return None

    def conclusions(self):
        """Of the checks that the forge shows on the branch."""
        return {name: check.conclusion for (commit, name), check in self.checks.items() if commit == self.tip}

    def _removed(self, mission):
        """As `outbox/force_push.py` finds."""
        tip = self.branches.get(mission.branch.name)
        head = mission.work.head if tip == mission.branch_head else tip
        if not (head and mission.branch.own and mission.parent is None):
            return None
        return max(self.commits[head].ancestors.intersection(self.force_pushed_away), default=None)

    def ci_on(self, *commits):
        return [
            CiCheck(name=name, state=state) for (commit, name), state in self.ci.items() if commit in commits
        ]

    def report_ci(self, state, name="build", commit=None, *, heard=True):
        self.ci[commit or self.tip, name] = state
        if heard and state != "running":
            self.news.append(events.CiReported(commit or self.tip, name, failed=state == "failed"))

    def _merge(self, mission, commit, answer):
        """As `outbox/merge_and_deploy.py` does."""
        if mission.state.step not in ("draft", "trying"):
            return None
        if self.tip != commit or self._removed(mission):
            return events.MergeTried(commit, "moved")
        if self.pull_state == "merged":
            return events.MergeTried(commit, "merged", self.merge_commit)
        ci = self.ci_on(commit)
        found = gate(mission, mission.approval("merge", commit), ci)
        tip = (self.base, self.base)  # here a commit is its own tree
        commands = (self.snapshot.commit, self.snapshot.config.recipe)
        seen = {"ci": ci, "base": tip, "commands": commands}
        if mission.state.step == "draft" and not found.refuses:
            self.ready = True
            return events.MergeTried(commit, "ready", **seen)
        if self.conflicts and not found.refuses:
            return events.MergeTried(commit, "conflict", **seen)
        verified = merge_line.has_commands(mission, commands, self.base) and merge_line.is_verified(
            mission, *tip
        )
        if found.refuses or found.running_ci or not verified:
            return events.MergeTried(commit, "waiting", detail="CI", **seen)
        if self.pull_state == "closed":
            return events.Refused("merge", "It is closed.")
        self._witness("merging", commit)
        if answer != "ok":
            return events.MergeTried(commit, answer.replace("waiting", "refused"), base=tip)
        self.close_pull(merge=True)
        return events.MergeTried(commit, "merged", self.merge_commit)

    def _deploy(self, mission, deployment):
        number = deployment.number
        if not policy.wants_deployment(mission, deployment):
            return events.Refused("deploy", "Not any more.", number)
        found = gate(mission, deployment.approval, self.ci_on(deployment.commit, mission.work.head))
        if found.failed_ci:
            return events.DeployBlocked(number, found.failed_ci)
        if found.running_ci:
            return events.DeployWaits(number, found.running_ci)
        self._witness("deploying", deployment)
        self.deployed.append(deployment.commit)
        self.news.append(events.DeployFinished(number, succeeded=True))
        return events.DeployStarted(number, number)

    def deliver(self, index=0, *, twice=False):
        self.apply(1, self.news[index] if twice else self.news.pop(index))

    # People

    def command(
        self,
        verb,
        text="",
        *,
        by="maintainer",
        to=1,
        argument=None,
        age=0,
        offer=None,
        commit=None,
        **options,
    ):
        """Returns the refusal, if there is one."""
        self.now += 10
        order = Command(verb=Verb(verb), text=text, argument=argument, options=Options(**options))
        on_pull = not self.mission.branch.own and self.pull_state == "open"
        event = events.CommandGiven(
            order,
            Person(login=by),
            self.now - age,
            1,
            commit=commit,
            offer=offer,
            snapshot=self.snapshot,
            pull=self.pull() if on_pull else None,
            base=self.base,
        )
        self._witness("commanded", event)
        return next((reply.text for reply in self.apply(to, event) if reply.refused), None)

    def push(self):
        self.branches[self.mission.branch.name] = self.commit(self.tip)
        self.news.append(events.BranchChanged())

    def move_base(self, *, conflicts=False, **config):
        self.base, self.conflicts = self.commit(self.base), conflicts or self.conflicts
        changed = configured(self.snapshot.config, **config)
        self.snapshot = self.snapshot.model_copy(update={"commit": self.base, "config": changed})
        self.news.append(events.BranchChanged())

    def rewrite_base(self, *, heard=True):
        self.force_pushed_away += self.commits[self.base].ancestors
        self.base = self.commit()
        self.news += [events.BranchChanged()] if heard else []

    def close_pull(self, *, merge=False):
        self.pull_state = "merged" if merge else "closed"
        if merge:
            self.merge_commit = self.base = self.commit(self.base, self.tip)
            self.news.append(events.ThreadClosed())
        self.news.append(events.BranchChanged())


def run_of_an_older_base():
    """It has passed, with named tests."""
    world = Simulator(base_runs=[])
    world.finish()
    return world.mission.checks.runs[0].model_copy(update={"key": "older"})
