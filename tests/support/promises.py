"""The design's promises, checked against a simulator. It keeps its own record of what really happened."""

import re
from collections import Counter, defaultdict

from launchrail_bot.missions import effects
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.states import Reason, Stage
from launchrail_bot.wording import holds
from launchrail_bot.wording.status import next_step
from launchrail_protocol.jobs import BOUNDARY, CodeJob, ReviewJob, RunJob
from tests.support.simulator import AGENTS, DAY

WAY_OUT = re.compile(r"`/agent (?:--mission )?([a-z]*) ?(\d*) ?[A-Z]*`")


def ways_out(mission):
    """What the hold's comment says to type: each a verb, and the mission that it goes to."""
    found = WAY_OUT.findall("\n".join(holds.ways_out(mission)))
    return [(verb or "work", int(number or 1)) for verb, number in found]


class Promises:
    def __init__(self):
        self.verified = {}  # the newest result, by commit, configuration and platform
        self.reviewed = set()
        self.verified_together = set()  # (base, commit)
        self.approved = set()  # (verb, commit)
        self.checkpoints = defaultdict(list)
        self.unfinished = {}  # by mission: the checkpoint that its next turn must start from
        self.undelivered = set()  # missions whose last turn left work only in the worktree
        self.turns = Counter()  # since a person last spoke
        self.extensions = []  # what had been spent at each approval
        self.uncontained = set()  # commits
        self.unshown = set()  # checks that the forge refused
        self.diverted = set()  # commits that the gateway kept off their branch
        self.opened = 0
        self.tried = set()

    # What the simulator reports

    def commanded(self, world, event):
        self.turns.clear()
        approvers = world.snapshot.config.approvers
        if not approvers or event.by.login in approvers:
            self.approved.add((event.command.verb, world.mission.work.head))
            if event.command.verb is Verb.APPROVE:
                self.extensions.append(world.spent())

    def job_queued(self, world, job):
        mission = world.missions[job.mission]
        if world.from_fork:
            assert job.fork and not isinstance(job, CodeJob), "nothing is pushed to a fork"
            reads_only = isinstance(job, ReviewJob) and not job.may_run
            assert reads_only or BOUNDARY in job.tags, "a fork's code runs only inside the boundary"
        if isinstance(job, ReviewJob):
            assert job.agent.name not in world.commits[job.commit].writers, "the author never reviews"
        if isinstance(job, CodeJob):
            others = [each for each in world.jobs.values() if isinstance(each, CodeJob)]
            assert job.mission not in [each.mission for each in others], "one author at a time"
            left = self.unfinished.get(job.mission, job.start)
            assert left == job.start or left in world.commits[job.start].ancestors, (
                "no checkpoint is forgotten"
            )
        if job.kind in ("code", "plan"):
            self.turns[job.mission] += 1
            # Beyond the rounds: the turn that a person asked for, and one for what they said during it.
            assert self.turns[job.mission] <= mission.config.auto_rounds + 2, "automatic rounds are bounded"
        if job.kind in ("code", "plan", "review"):
            budget, spent = mission.config.budget, world.spent()
            within = spent < budget.mission_usd and world.spent(world.now // DAY * DAY) < budget.daily_usd
            extended = any(spent < then + budget.mission_usd for then in self.extensions)
            assert within or extended, "no turn starts beyond the budget"

    def job_ended_late(self, world, job, result):
        checkpoint = getattr(result.report, "checkpoint", None)
        if checkpoint and checkpoint.kind != "result":
            self.checkpoints[job.mission].append(checkpoint)

    def job_ended(self, world, job, result):
        self.job_ended_late(world, job, result)
        report = result.report
        if isinstance(job, CodeJob):
            self._author_ended(job, result)
            if report and report.checkpoint and report.checkpoint.exposed:
                self.diverted.add(report.checkpoint.commit)
            elif report and report.checkpoint and report.checkpoint.kind == "result":
                approved = (Verb.APPROVE, report.checkpoint.commit) in self.approved
                assert approved or not world.mission.quarantine.outsider_text, (
                    "CI runs an outsider's task once approved"
                )
        elif result.failure or getattr(report, "commit", None) != getattr(
            getattr(job, "spec", job), "commit", ""
        ):
            return
        elif isinstance(job, RunJob) and job.spec.step == "verify":
            self.verified[report.commit, job.config_commit, job.spec.platform] = report
            if not result.containment.boundary:
                self.uncontained.add(report.commit)
        elif isinstance(job, RunJob) and job.spec.step == "merge" and not report.failed_steps:
            self.verified_together.add((*job.spec.merge_into, report.commit))
        elif isinstance(job, ReviewJob) and not report.findings:
            self.reviewed.add(job.commit)

    def _author_ended(self, job, result):
        checkpoint = result.report and result.report.checkpoint
        if checkpoint and checkpoint.kind != "result":
            self.unfinished[job.mission] = checkpoint.commit
        elif not result.failure:
            self.unfinished.pop(job.mission, None)
        if checkpoint and job.merge and result.agent is None:  # a clean merge is the same change
            self.reviewed |= {checkpoint.commit} if job.parent in self.reviewed else set()
            self.approved |= {
                (verb, checkpoint.commit) for verb, commit in self.approved if commit == job.parent
            }
        if checkpoint and not result.containment.boundary:
            self.uncontained.add(checkpoint.commit)
        if result.failure and result.failure.kind == "snapshot":
            self.undelivered.add(job.mission)
        elif result.report:
            self.undelivered.discard(job.mission)

    def refused(self, world, effect):
        if isinstance(effect, effects.ShowCheck):
            self.unshown.add((effect.commit, effect.name))

    def check_shown(self, world, check):
        approved = (Verb.APPROVE, check.commit) in self.approved
        assert approved or check.commit not in self.diverted, "no check run names a commit in quarantine"
        if check.conclusion == "success" and check.name == "agent/review":
            assert check.commit in self.reviewed, "success needs evidence"
        if check.conclusion == "success" and check.name == "agent/verify":
            reports = [report for key, report in self.verified.items() if key[0] == check.commit]
            passed = any(each.steps[0].outcome == "passed" for each in reports)
            assert passed or (approved and check.title.startswith("Approved by")), "success needs evidence"

    def opening(self, world):
        self.opened += 1
        assert self.opened == 1, "one pull request"
        head, policy = world.mission.work.head, world.mission.config.policy.open_pr
        approved = (Verb.APPROVE, head) in self.approved
        assert policy == "auto" or (policy == "ask" and approved), "opening needs authority"
        assert approved or self._green(world, head), "a red draft needs a person's word"

    def merging(self, world, commit):
        has_base = world.base in world.commits[commit].ancestors
        assert has_base or (world.base, commit) in self.verified_together, (
            "the base gets only a verified tree"
        )
        self._shipping(world, Verb.MERGE, world.mission.config.policy.merge, commit)

    def deploying(self, world, deployment):
        commit = world.tip if deployment.commit == world.merge_commit else deployment.commit
        self._shipping(world, Verb.DEPLOY, world.mission.config.policy.deploy, commit)

    def _shipping(self, world, verb, policy, commit):
        assert policy != "never" and self._green(world, commit), f"to {verb} needs green evidence"
        ours = [
            check
            for (at, _), check in world.checks.items()
            if at == commit and (at, check.name) not in self.unshown
        ]
        assert world.outbox or all(check.conclusion != "failure" for check in ours), (
            f"never {verb} over a red check"
        )
        assert all(each.state == "passed" for each in world.ci_on(commit)), f"to {verb} needs green CI"
        if (verb, commit) not in self.approved:
            reports = self._reports(world, commit)
            assert policy == "auto", f"to {verb} needs authority"
            assert any(each.steps[0].outcome == "passed" for each in reports), "never automatically in doubt"
            assert not any(each.steps[0].outcome == "flaky" for each in reports), (
                "never automatically in doubt"
            )
            assert not any(each.change.concerns for each in reports), "never automatically in doubt"
            assert not self.uncontained & world.commits[commit].ancestors, "never automatically in doubt"

    def _reports(self, world, commit):
        snapshot = world.mission.snapshot
        platforms = [each for step in snapshot.config.recipe.verify or [] for each in step.runs_on] or [None]
        return [self.verified.get((commit, snapshot.commit, platform)) for platform in platforms]

    def _green(self, world, commit):
        verified = all(each and each.steps[0].outcome != "failed" for each in self._reports(world, commit))
        return verified and commit in self.reviewed

    # What holds at every moment

    def check(self, world):
        for mission in world.missions.values():
            jobs = {job.id for job in world.jobs.values() if job.mission == mission.id}
            beside = {job for job in jobs if not mission.job(job)}
            assert all(world.jobs[job].spec.step == "baseline" for job in beside)
            assert mission.jobs or beside <= set(world.stopped), "the base is run only beside other work"
            jobs -= beside
            assert jobs == {job.id for job in mission.jobs}
            assert not (mission.ended and (jobs or mission.hold)), "an ended mission is at rest"
            assert all(each in mission.kept for each in self.checkpoints[mission.id]), "no work is lost"
            if mission.stage in (Stage.DELIVERED, Stage.ANSWERED, Stage.FINISHED) and not mission.hold:
                left = mission.id in self.unfinished or mission.id in self.undelivered
                assert not left or mission.sync.awaited, "no work is lost"
                assert not mission.open_notes or mission.sync.awaited, "no message is lost"
            assert self._has_a_reason(world, mission), f"mission {mission.id} is stuck in {mission.stage}"
            if mission.hold and (mission.id, mission.hold) not in self.tried:
                self.tried.add((mission.id, mission.hold))
                self._try_ways_out(world, mission)
        if not world.jobs and not world.outbox:
            running = {key for key, check in world.checks.items() if check.conclusion is None}
            assert running <= self.unshown, "no check is left in progress"

    def _has_a_reason(self, world, mission):
        children = [each for each in world.missions.values() if each.parent == mission.id]
        awaited = effects.Refresh | effects.OpenPull | effects.Merge | effects.ReadThreads
        return (
            mission.ended
            or mission.hold
            or mission.jobs
            or mission.blockers
            or mission.wake_at is not None
            or (mission.stage is Stage.DELIVERED and not mission.sync.awaited)
            or any(owner == mission.id and isinstance(effect, awaited) for owner, effect in world.outbox)
            or any(not child.ended for child in children)  # each of which needs a reason of its own
            or (any(child.stage is Stage.STOPPED for child in children) and "retry" in next_step(mission))
        )

    def _try_ways_out(self, world, mission):
        ways = ways_out(mission)
        assert len(ways) > 1, "a hold offers more than stopping"
        for verb, number in ways:
            trial = world.what_if()
            trial.agents = [*AGENTS, AGENTS[0].model_copy(update={"name": "newcomer"})]
            ready = next((child.name for child in mission.family.children if child.work.head), "author")
            text = "Do this." if verb == "work" else ""
            refusal = trial.command(verb, text, to=number, argument=ready)
            assert refusal is None, f"{verb} is offered for {mission.hold.reason}"
            after = trial.missions[mission.id].hold
            again = after and after.reason is mission.hold.reason and not trial.jobs
            # A race may find only now that it is out of money, and then advises something else.
            moved_on = again and after.reason is Reason.NO_WINNER and verb != "approve"
            moved_on = moved_on and ("approve", 1) in set(ways_out(trial.mission)) - set(ways)
            assert not again or moved_on, f"{verb} does nothing for {mission.hold.reason}"
