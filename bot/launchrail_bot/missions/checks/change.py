"""A commit against its base, with the runs that it has had. It is all that a check sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from launchrail_bot.missions.checks.comparison import breaks_known_tests, silenced
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.model import Approval, Child, Mission
from launchrail_bot.missions.runs import MERGE_STEP, RED, Outcome, Reproduced, ReviewSpec, Run, Spec
from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.results import ChangeSummary, RunReport
from launchrail_protocol.wire import NO_COMMIT, Platform

HANG_FACTOR, HANG_SECONDS = 3, 30  # times what verify's steps took, and then this much


@dataclass(frozen=True)
class Change:
    commit: str
    base: str
    snapshot: ConfigSnapshot
    runs: Sequence[Run]
    reproduced: Sequence[Reproduced] = ()
    required_by_branch: Sequence[str] = ()  # names of check runs
    approvals: Sequence[Approval] = ()
    unwanted: Sequence[str] = ()  # names of checks
    onto: tuple[str, ...] = ()  # in the merge train: merged in order, these are what `base` stands for
    # Where the change is a person's own checkout:
    labels: Mapping[str, str] = field(default_factory=dict)  # for commits that were made only to check it
    commands_from: str = ""  # if not the default branch
    out_of_reach: Sequence[Platform] = ()  # their steps are left out

    @classmethod
    def of(cls, mission: Mission, commit: str | None = None) -> Self:
        """By default the head commit."""
        commit = commit or mission.work.head or NO_COMMIT
        return cls(
            commit,
            mission.branch.base,
            mission.snapshot,
            mission.checks.runs,
            reproduced=mission.work.reproduced,
            required_by_branch=mission.checks.required,
            approvals=[each for each in mission.approvals if each.commit == commit and not each.lapsed],
            unwanted=mission.checks.unwanted if mission.checks.only else [],
        )

    @classmethod
    def of_candidate(cls, race: Mission, candidate: Child) -> Self:
        commit, base = candidate.work.head or NO_COMMIT, candidate.base or race.branch.base
        snapshot = race.snapshot.with_commands(candidate.config_commit, candidate.recipe)
        return cls(commit, base, snapshot, candidate.runs, candidate.work.reproduced)

    def label(self, commit: str) -> str:
        return self.labels.get(commit, commit[:7])

    def run(self, spec: Spec) -> Run | None:
        """A spec names all that could change its result, so a run on another base or configuration is no match."""
        return next((run for run in self.runs if run.head == self.commit and run.spec == spec), None)

    def outcome(self, spec: Spec) -> Outcome:
        run = self.run(spec)
        return run.outcome if run else Outcome.ABSENT

    def report(self, spec: Spec) -> RunReport | None:
        run = self.run(spec)
        return run.report if run else None

    @cached_property
    def head_specs(self) -> list[RunSpec]:
        """The repository's steps on the commit: one run for each platform, and one for steps that name none."""
        steps = self.snapshot.config.verify or []
        platforms: list[Platform | None] = [*sorted({each for step in steps for each in step.runs_on})]
        if not (steps and all(step.runs_on for step in steps)):
            platforms.insert(0, None)
        return [
            RunSpec(
                step=MERGE_STEP if self.onto else "verify",
                commit=self.commit,
                merge_into=self.onto,
                base=self.base,
                config_commit=self.snapshot.commit,
                platform=platform,
                runs_on=platform,
            )
            for platform in platforms
        ]

    @property
    def for_review(self) -> ReviewSpec:
        return ReviewSpec(step="review", commit=self.commit, base=self.base)

    def can_compare(self, spec: RunSpec) -> bool:
        """Whether the steps have passed, and there are tests that could be set beside the base's."""
        report = self.report(spec)
        has_tests = self.summary.base_has_tests or bool(report and report.tests.names)
        return (
            has_tests and self.commit != self.base and self.outcome(spec) in (Outcome.PASSED, Outcome.FLAKY)
        )

    def with_old_tests(self, spec: RunSpec) -> RunSpec:
        """The base's tests as they were, on the change's code. It is `spec` where that run saw them pass.

        They still run if one that fails on the base is gone, as only they can tell whether it was mended.
        """
        on_base = self.on_base(spec)
        report, base = self.report(spec), self.report(on_base)
        if report and report.old_tests_pass and not (base and silenced(report, base)):
            return spec
        changes = {"step": "old tests", "tests_from": on_base.commit, "runs_on": on_base.runs_on}
        whole = spec.model_copy(update=changes)
        if not (report and report.old_tests) or self.outcome(on_base) in RED:
            return whole
        few = whole.model_copy(update={"only": tuple(report.old_tests)})
        seen = self.report(few)
        return whole if seen and base and not breaks_known_tests(seen, base) else few

    def with_new_tests(self, spec: RunSpec) -> RunSpec:
        """The change's tests, on the base's code. The others matter only if some fail there."""
        base, report = self.on_base(spec), self.report(spec)
        only = report.own_tests if report and self.outcome(base) is Outcome.PASSED else []
        return base.model_copy(update={"step": "proof", "tests_from": self.commit, "only": tuple(only)})

    def end_after(self, spec: RunSpec) -> float | None:
        """On the old code a new test may never end, and would keep a runner for the job's whole time limit."""
        if not spec.tests_old_code:
            return None
        seconds = sum(step.seconds for report in self.reports for step in report.steps)
        return seconds * HANG_FACTOR + HANG_SECONDS

    def on_base(self, spec: RunSpec) -> RunSpec:
        """The same steps at the merge base, and on the platform where they ran, so that the two compare."""
        report, commit = self.report(spec), self.base if self.onto else self.summary.merge_base or self.base
        changes = {"step": "baseline", "commit": commit, "base": commit}
        return spec.model_copy(update={**changes, "runs_on": report.platform if report else spec.runs_on})

    def base_report(self, spec: RunSpec) -> RunReport | None:
        return self.report(self.on_base(spec))

    @cached_property
    def reports(self) -> list[RunReport]:
        return [report for spec in self.head_specs if (report := self.report(spec))]

    @property
    def notes(self) -> list[str]:
        """Such as another toolchain than the pinned one, or an empty submodule."""
        return list(dict.fromkeys(note for report in self.reports for note in report.notes))

    @cached_property
    def summary(self) -> ChangeSummary:
        """Each platform has its own commands, and so may see concerns that the others do not."""
        seen = [report.change for report in self.reports] or [ChangeSummary()]
        concerns = dict.fromkeys(concern for each in seen for concern in each.concerns)
        test_files = sorted({path for each in seen for path in each.test_files})
        return seen[0].model_copy(update={"concerns": list(concerns), "test_files": test_files})
