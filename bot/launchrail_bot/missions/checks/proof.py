"""`agent/proof`: do the tests show what the change does?"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from launchrail_bot.layout import bullets, counted, paragraphs, table
from launchrail_bot.markdown import code, line
from launchrail_bot.missions.checks.base import Check, Explanation, Verdict, why_it_crashed
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.checks.comparison import lacks_a_name, new_tests, problem_of
from launchrail_bot.missions.facts import Annotation
from launchrail_bot.missions.runs import RED, UNFINISHED, Outcome, first_of
from launchrail_protocol.jobs import FaultPlan, RunSpec
from launchrail_protocol.results import Fault, RunReport

MAX_CHOSEN = 200  # tests that run for each fault


class Cause(StrEnum):
    """Among several platforms, the first in this order speaks for them all."""

    PROVEN = "With only this change's tests laid over the base, these fail. With the change they pass."
    STORED = "An earlier release found a test that fails before, and made no deliberate faults. `/agent verify` does."
    UNNOTICED = "The tests still pass with each deliberate fault in the changed lines."
    ONLY_NAMES = (
        "Before the change the tests fail only because a name is missing, and they notice no fault in it."
    )
    ONLY_CRASHES = "The tests call the new code, and notice only the faults that make it crash."
    NOT_TRIED = "The tests did not pass again for the deliberate faults, so none was tried."
    COMMENTS = (
        "The tests that fail before also fail once the change's comments are taken out. They read the source."
    )
    SETUP = "Set-up failed on the base, so the tests did not run there."
    LACKING = "On the base the tests lack a dependency or a helper, which says nothing about the change."
    NO_RESULTS = "No test runner gave a result for each test, and an exit code is no proof."
    NO_FAILING_TEST = "A step fails on the base, but no test that fails there passes with the change. A type check or a linter is no proof."
    PASSES_WITHOUT = "The tests pass on the base too, so they do not show that the change does anything."
    NOT_RUN = "No verify command ran, so neither did the tests."
    NO_TESTS = "This change adds or changes no tests."
    CRASHED = "A run did not finish."


OUTCOMES = {Cause.PROVEN: Outcome.PASSED, Cause.STORED: Outcome.PASSED, Cause.CRASHED: Outcome.CRASHED}
TITLES = {
    Cause.STORED: "fails before, passes after",
    Cause.UNNOTICED: "the tests notice no deliberate fault",
    Cause.ONLY_NAMES: "the tests show only that a name exists",
    Cause.ONLY_CRASHES: "the tests show only that it does not crash",
    Cause.COMMENTS: "the tests read the source",
    Cause.NO_RESULTS: "no results for single tests",
    Cause.NO_FAILING_TEST: "no named test fails before",
    Cause.PASSES_WITHOUT: "also passes without the change",
    Cause.NO_TESTS: "no tests added",
}


class Candidates(NamedTuple):
    """Tests that pass with the change, and might show what it does."""

    failed: list[str]  # before the change
    unloaded: list[str]  # before the change
    new: list[str]


@dataclass(frozen=True)
class Evidence:
    """Of one platform."""

    cause: Cause
    witnesses: dict[str, str] = field(default_factory=dict)  # each with how it failed before
    trial: RunReport | None = None  # of the deliberate faults
    lacking: list[str] = field(default_factory=list)

    @property
    def tried(self) -> list[Fault]:
        faults = self.trial.faults if self.trial else []
        return [
            each for each in faults if each.kind == "mutant" and (each.noticed or each.outcome == "unnoticed")
        ]

    @property
    def only_crashes_noticed(self) -> bool:
        noticed = [each for each in self.tried if each.noticed]
        return len(noticed) < len(self.tried) and all(each.by_crash for each in noticed)

    @property
    def gaps(self) -> list[Fault]:
        """One a line. That no test reaches a branch says more than any fault on its first line."""
        missed = [each for each in self.trial.faults if each.outcome == "unnoticed"] if self.trial else []
        missed_first = sorted(missed, key=lambda each: each.kind != "branch")
        by_line = {(each.path, each.line): each for each in reversed(missed_first)}
        return [by_line[place] for place in sorted(by_line)]


class Proof(Check):
    name = "proof"
    at_work = (
        "Launchrail runs this change's tests on the base, and then on deliberate faults in the changed lines."
    )
    optional = True
    if_required = (
        "This repository requires a test that fails without your change, and checks what it does. Add one."
    )

    def wants(self, change: Change) -> list[RunSpec]:
        """The bare base is verify's to run."""
        if stored := _proved_earlier(change):
            return stored
        provable = _provable(change)
        before = [change.with_new_tests(spec) for spec in provable if change.summary.test_files]
        trials = (_with_faults(change, spec, _candidates(change, spec)) for spec in provable)
        return [*before, *filter(None, trials)]

    def judge(self, change: Change) -> Verdict:
        outcomes = set(map(change.outcome, self.wants(change))) if _verified(change) else {Outcome.ABSENT}
        if (least := first_of([*outcomes, Outcome.PASSED])) in UNFINISHED:
            return Verdict(self, change, least, rank=(1, 0))
        found = Evidence(Cause.CRASHED) if least is Outcome.CRASHED else _best(change)
        return Verdict(
            self,
            change,
            OUTCOMES.get(found.cause, Outcome.INCONCLUSIVE),
            found.cause,
            advice=[f"{each.path}: {each.description}" for each in found.gaps],
            rank=(OUTCOMES.get(found.cause) is not Outcome.PASSED, len(found.gaps)),
        )

    def detail(self, verdict: Verdict) -> str:
        return f"Proof: {TITLES.get(Cause(verdict.cause), verdict.outcome)}. {verdict.cause}"

    def advise(self, verdict: Verdict) -> str:
        return paragraphs(
            "Launchrail put deliberate faults into your changed lines, one at a time. The tests missed these:",
            "\n".join(
                f"- {each.path}, line {each.line}: {_missed(each)}" for each in _best(verdict.change).gaps
            ),
            "Add tests that notice them, with values that follow from the task. If that shows your code to be wrong "
            "or needless, fix it. Leave a fault that makes no difference, and say so.",
        )

    def explain(self, verdict: Verdict) -> Explanation:
        found = Evidence(Cause.CRASHED) if verdict.cause is Cause.CRASHED else _best(verdict.change)
        title = _title(found) if found.cause is Cause.PROVEN else TITLES.get(found.cause, verdict.outcome)
        behaviour = [
            f"{code(name)} passes. Before: {code(was, 300)}" for name, was in found.witnesses.items()
        ]
        rows = [
            (code(f"{each.path}:{each.line}"), code(each.description), each.outcome)
            for each in (found.trial.faults if found.trial else [])
            if each.outcome != "not tried"
        ]
        return Explanation(
            title=title[0].upper() + title[1:],
            summary=paragraphs(
                found.cause,
                why_it_crashed(verdict.crash),
                bullets(behaviour or [code(name) for name in found.lacking]),
                _about_the_faults(found),
            ),
            brief=title,
            text=table(("Line", "Deliberate fault", "Result"), rows),
            annotations=[
                Annotation(
                    path=each.path,
                    line=each.line,
                    level="warning",
                    title="No test reaches this" if each.kind == "branch" else "Unnoticed fault",
                    message=_missed(each),
                )
                for each in found.gaps
            ],
            behaviour=behaviour,
        )


def _verified(change: Change) -> bool:
    bases = [change.on_base(spec) for spec in change.head_specs if change.can_compare(spec)]
    passed = all(change.outcome(spec) not in (*UNFINISHED, *RED) for spec in change.head_specs)
    return passed and all(change.outcome(spec) not in UNFINISHED for spec in bases)


def _provable(change: Change) -> list[RunSpec]:
    named = [spec for spec in change.head_specs if (report := change.report(spec)) and report.tests.passed]
    return list(filter(change.can_compare, named)) if _verified(change) else []


def _proved_earlier(change: Change) -> list[RunSpec]:
    specs = map(change.with_new_tests, change.head_specs)
    return [spec for spec in specs if (run := change.run(spec)) and run.proved]


def _before(change: Change, spec: RunSpec) -> RunSpec:
    """A change with no tests of its own may still mend one that fails."""
    return change.with_new_tests(spec) if change.summary.test_files else change.on_base(spec)


def _candidates(change: Change, spec: RunSpec) -> Candidates:
    after, before, base = map(change.report, (spec, _before(change, spec), change.on_base(spec)))
    if not (after and before):
        return Candidates([], [], [])
    tests, new = before.tests, new_tests(after, base)
    failed, ran = set(tests.failed) - set(tests.passed), set(tests.names)
    passed = list(dict.fromkeys(after.tests.passed))
    unloaded = [name for name in passed if name not in ran and name.startswith(tuple(tests.unloaded))]
    # A file's older tests are only dragged down with it.
    unloaded = sorted(set(unloaded) & set(new)) or unloaded
    return Candidates([name for name in passed if name in failed], [] if before.lacking else unloaded, new)


def _with_faults(change: Change, spec: RunSpec, candidates: Candidates) -> RunSpec | None:
    failed, unloaded, new = candidates
    after = change.report(spec)
    if not (after and (failed or unloaded)):
        return None
    steps = [step for step in after.steps if step.tests and step.tests.passed]
    plan = FaultPlan(
        steps=tuple(step.name for step in steps),
        suite_seconds=sum(step.seconds for step in steps),
        suite_size=len(after.tests.passed),
    )
    chosen = tuple(dict.fromkeys([*failed, *unloaded, *new]))[:MAX_CHOSEN]
    return spec.model_copy(
        update={"step": "faults", "faults": plan, "only": chosen, "runs_on": after.platform}
    )


def _best(change: Change) -> Evidence:
    """Proof on one platform is enough."""
    if _proved_earlier(change):
        return Evidence(Cause.STORED)
    found = [_evidence(change, spec) for spec in _provable(change)]
    if not change.summary.test_files and not any(each.trial for each in found):
        return Evidence(Cause.NO_TESTS)
    ran = any(step.outcome != "skipped" for report in change.reports for step in report.steps)
    otherwise = Evidence(Cause.NO_RESULTS if ran else Cause.NOT_RUN)
    return min(found, key=lambda each: list(Cause).index(each.cause), default=otherwise)


def _evidence(change: Change, spec: RunSpec) -> Evidence:
    candidates = _candidates(change, spec)
    before, faults = change.report(_before(change, spec)), _with_faults(change, spec, candidates)
    if before is None:
        return Evidence(Cause.NO_TESTS)
    if before.failed_setup:
        return Evidence(Cause.SETUP)
    trial = change.report(faults) if faults else None
    if faults is None or trial is None:
        if before.lacking:
            return Evidence(Cause.LACKING, lacking=before.lacking)
        return Evidence(Cause.NO_FAILING_TEST if before.failed_steps else Cause.PASSES_WITHOUT)
    failed, unloaded, new = candidates
    noticing = {name for fault in trial.faults if fault.kind == "mutant" for name in fault.noticed_by}
    if not set(unloaded) <= set(new) and noticing & set(unloaded):
        unloaded = [name for name in unloaded if name in noticing]
    problems = {name: problem_of(before, name) for name in [*failed, *unloaded][:MAX_CHOSEN]}
    witnesses = {
        name: (problem and problem.message) or ("it failed" if name in failed else "it could not be built")
        for name, problem in problems.items()
        if name not in trial.comment_readers and name not in trial.failing_alone
    }
    failed = [name for name in failed if not any(each in witnesses.get(name, "") for each in before.lacking)]
    by_behaviour = any(name in failed and not lacks_a_name(problems[name]) for name in witnesses)
    found = Evidence(Cause.PROVEN, witnesses, trial)
    if not witnesses:
        cause = Cause.COMMENTS if trial.comment_readers else Cause.NOT_TRIED
    elif not (failed or unloaded):
        return Evidence(Cause.LACKING, lacking=before.lacking)
    elif found.tried and not any(each.noticed for each in found.tried):
        cause = Cause.UNNOTICED
    elif not found.tried and any(each.outcome == "not tried" for each in trial.faults):
        cause = Cause.NOT_TRIED
    elif not by_behaviour and found.only_crashes_noticed:
        cause = Cause.ONLY_CRASHES
    elif by_behaviour or noticing & set(faults.only) or any(each.outcome == "hung" for each in found.tried):
        cause = Cause.PROVEN
    else:
        cause = Cause.ONLY_NAMES
    return Evidence(cause, witnesses, trial)


def _title(found: Evidence) -> str:
    one, tried = len(found.witnesses) == 1, found.tried
    before = f"{counted(len(found.witnesses), 'test')} {'fails' if one else 'fail'} before"
    if not tried:
        return f"{before}; no deliberate fault could be made"
    noticed = sum(each.noticed for each in tried)
    return f"{before}; {'it notices' if one else 'they notice'} {noticed} of {counted(len(tried), 'deliberate fault')}"


def _about_the_faults(found: Evidence) -> str:
    if found.trial is None:
        return ""
    if not found.tried:
        return "No deliberate fault was tried: the changed lines hold none that builds, or are in another language."
    lines, all_lines = len({(each.path, each.line) for each in found.tried}), found.trial.mutable_lines
    sample = (
        f" They are a sample: {lines} of {all_lines} lines that could hold one." if lines < all_lines else ""
    )
    noticed = sum(each.noticed for each in found.tried)
    return paragraphs(
        f"The tests notice {noticed} of {counted(len(found.tried), 'deliberate fault')} in the changed lines.{sample}",
        bullets([f"{code(f'{each.path}:{each.line}')}: {line(_missed(each), 400)}" for each in found.gaps]),
    )


def _missed(fault: Fault) -> str:
    tests = "All tests" if fault.whole_suite else "This change's tests"
    if fault.kind == "branch":
        return f"{tests} still pass when {fault.description}."
    return f"{tests} still pass after this edit: {fault.description}."
