"""What the evidence says about one commit. The checks, the ranking and every gate read it here."""

import re
from dataclasses import dataclass
from enum import StrEnum

from launchrail_bot.missions.model import CheckStep, Evidence, Mission, Rulebook, Work
from launchrail_protocol.results import Change, FailureKind, ReviewReport, StepReport, VerifyReport
from launchrail_protocol.wire import Platform


class Outcome(StrEnum):
    """Ordered so that the first one found among several platforms speaks for them all."""

    RUNNING = "running"
    ABSENT = "absent"
    CANCELLED = "cancelled"
    CRASHED = "crashed"
    FAILED = "failed"
    FLAKY = "flaky"
    PASSED = "passed"
    SKIPPED = "skipped"


class Proof(StrEnum):
    PENDING = "pending"
    PROVEN = "fails before, passes after"
    PASSES_WITHOUT = "also passes without the change"
    NO_TESTS = "no tests added"
    INCONCLUSIVE = "inconclusive"
    CRASHED = "could not run"


NOT_FAILING = (Outcome.PASSED, Outcome.FLAKY, Outcome.SKIPPED)


def verify_report(evidence: Evidence | None) -> VerifyReport | None:
    report = evidence.result.report if evidence and evidence.result else None
    return report if isinstance(report, VerifyReport) else None


def failed_steps(report: VerifyReport) -> list[StepReport]:
    return [step for step in (report.setup, *report.steps) if step and step.outcome == "failed"]


def outcome_of(evidence: Evidence | None) -> Outcome:
    if evidence is None:
        return Outcome.ABSENT
    if evidence.result is None:
        return Outcome.RUNNING
    failure, report = evidence.result.failure, evidence.result.report
    if failure:
        return Outcome.CANCELLED if failure.kind is FailureKind.STOPPED else Outcome.CRASHED
    if isinstance(report, ReviewReport):
        blocked = any(finding.severity == "blocking" for finding in report.findings)
        return Outcome.FAILED if blocked else Outcome.PASSED
    if not isinstance(report, VerifyReport):
        return Outcome.CRASHED
    if failed_steps(report):
        return Outcome.FAILED
    outcomes = {step.outcome for step in report.steps}
    if "flaky" in outcomes:
        return Outcome.FLAKY
    return Outcome.PASSED if "passed" in outcomes else Outcome.SKIPPED


def fails_alike(report: VerifyReport, base: VerifyReport) -> bool:
    """Whether `report` has failures, and none that `base` lacks."""
    known = {step.name: step for step in failed_steps(base)}
    failed = failed_steps(report)
    return bool(failed) and all(
        step.name in known and _same_failure(step, known[step.name]) for step in failed
    )


def _same_failure(step: StepReport, base: StepReport) -> bool:
    if step.problems or base.problems:
        ours, theirs = ({(each.path, each.name) for each in run.problems} for run in (step, base))
        return bool(ours) and ours <= theirs and len(step.problems) <= len(base.problems)
    return step.exit_code == base.exit_code and _steady(step.output) == _steady(base.output)


def _steady(output: str) -> str:
    """Durations and counts differ from run to run."""
    return re.sub(r"\d+", "", output)


@dataclass(frozen=True)
class Dossier:
    work: Work
    rulebook: Rulebook
    commit: str
    config_commit: str

    @classmethod
    def of(cls, mission: Mission, work: Work | None = None) -> "Dossier":
        """On the head commit, under the configuration that is in force."""
        work = work or mission.work
        return cls(work, mission.rulebook, work.head or "", mission.rulebook.commit)

    def find(self, step: CheckStep, platform: Platform | None = None) -> Evidence | None:
        commit = self.change.merge_base if step == "baseline" else self.commit
        for evidence in reversed(self.work.evidence):
            if (evidence.commit, evidence.step, evidence.platform) != (commit, step, platform):
                continue
            # A review reads the diff and runs no configured command, so it outlives a new configuration.
            if step == "review" or evidence.config_commit == self.config_commit:
                return evidence
        return None

    @property
    def platforms(self) -> list[Platform | None]:
        """One verify job each. `None` runs the steps that name no platform."""
        steps = self.rulebook.config.recipe.verify or []
        named: list[Platform | None] = [*sorted({platform for step in steps for platform in step.runs_on})]
        return named if steps and all(step.runs_on for step in steps) else [None, *named]

    def platforms_that(self, *outcomes: Outcome) -> list[Platform | None]:
        return [each for each in self.platforms if outcome_of(self.find("verify", each)) in outcomes]

    @property
    def reports(self) -> list[VerifyReport]:
        return [report for each in self.platforms if (report := verify_report(self.find("verify", each)))]

    @property
    def change(self) -> Change:
        return next((report.change for report in self.reports), Change())

    @property
    def verify(self) -> Outcome:
        found = {outcome_of(self.find("verify", platform)) for platform in self.platforms}
        return next(outcome for outcome in Outcome if outcome in found)

    @property
    def review(self) -> Outcome:
        return outcome_of(self.find("review"))

    def base_fails_alike(self, step: CheckStep, platform: Platform | None) -> bool:
        report, base = (
            verify_report(self.find(step, platform)),
            verify_report(self.find("baseline", platform)),
        )
        return bool(report and base and fails_alike(report, base))

    @property
    def base_is_to_blame(self) -> bool:
        failing = self.platforms_that(Outcome.FAILED)
        return bool(failing) and all(self.base_fails_alike("verify", platform) for platform in failing)

    @property
    def proof_platforms(self) -> list[Platform | None]:
        return self.platforms_that(Outcome.PASSED, Outcome.FLAKY) if self.change.test_files else []

    @property
    def proof(self) -> Proof:
        if self.verify not in NOT_FAILING:
            return Proof.PENDING
        if not self.change.test_files:
            return Proof.NO_TESTS
        found = {self._proof_on(platform) for platform in self.proof_platforms}
        order = (Proof.PENDING, Proof.PROVEN, Proof.CRASHED, Proof.INCONCLUSIVE, Proof.PASSES_WITHOUT)
        return next((proof for proof in order if proof in found), Proof.INCONCLUSIVE)

    def _proof_on(self, platform: Platform | None) -> Proof:
        unfinished = (Outcome.ABSENT, Outcome.RUNNING, Outcome.CANCELLED)
        evidence = self.find("proof", platform)
        outcome, report = outcome_of(evidence), verify_report(evidence)
        if outcome in unfinished:
            return Proof.PENDING
        if outcome is Outcome.CRASHED or report is None:
            return Proof.CRASHED
        if outcome is not Outcome.FAILED:
            return Proof.PASSES_WITHOUT
        if report.setup and report.setup.outcome == "failed":
            return Proof.INCONCLUSIVE
        # A failure proves something only if the base does not have it anyway.
        baseline = outcome_of(self.find("baseline", platform))
        if baseline in unfinished:
            return Proof.PENDING
        if baseline is Outcome.CRASHED:
            return Proof.CRASHED
        if baseline is Outcome.FAILED and not self._adds_named_failure(report, platform):
            return Proof.INCONCLUSIVE
        return Proof.PROVEN

    def _adds_named_failure(self, report: VerifyReport, platform: Platform | None) -> bool:
        base = verify_report(self.find("baseline", platform))
        known = {problem.name for step in failed_steps(base) for problem in step.problems} if base else set()
        return any(problem.name not in known for step in failed_steps(report) for problem in step.problems)

    @property
    def unmet(self) -> list[str]:
        """The checks under `require` that did not succeed."""
        succeeded = {"verify": self.verify is Outcome.PASSED, "proof": self.proof is Proof.PROVEN}
        return [check for check in self.rulebook.config.require if not succeeded[check]]

    @property
    def green(self) -> bool:
        """Enough for a person to merge or deploy."""
        return self.verify in NOT_FAILING and self.review is Outcome.PASSED and not self.unmet

    @property
    def doubts(self) -> list[str]:
        """Why green evidence is still not enough to merge or deploy without a person."""
        causes = {
            "verify was skipped": self.verify is Outcome.SKIPPED,
            "verify was flaky": self.verify is Outcome.FLAKY,
            "the change alters the tests that judge it": bool(self.change.concerns),
            "a job ran without a security boundary": self.work.uncontained,
        }
        return [cause for cause, applies in causes.items() if applies]
