"""`agent/verify`: does everything that worked still work?"""

from dataclasses import replace
from enum import StrEnum

from launchrail_bot.layout import blocked_hosts, bullets, counted, duration, paragraphs, table
from launchrail_bot.markdown import block, code, line
from launchrail_bot.missions.checks import annotations, comparison
from launchrail_bot.missions.checks.base import Check, Explanation, Verdict, why_it_crashed
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.checks.comparison import Altered
from launchrail_bot.missions.facts import Annotation
from launchrail_bot.missions.runs import RED, UNFINISHED, Outcome, Run, first_of
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.results import FailureKind, JobResult, RunReport, StepReport, SuiteResults

BEST_FIRST = (Outcome.PASSED, Outcome.INCONCLUSIVE, Outcome.FLAKY, Outcome.SKIPPED)
TITLES = {
    Outcome.FLAKY: "Flaky: failed, then passed unchanged",
    Outcome.SKIPPED: "Skipped: no verify command ran",
}
MAX_LISTED = 50


class Cause(StrEnum):
    """Where every step exited with 0, and that is not enough."""

    NO_RESULTS = "A test runner ended without the results that it gives on the base"
    ALTERED = "Changes what existing tests expect"
    NOT_COMPARED = "Passed, but the base's tests could not be run"
    NO_TESTS = "No tests ran"
    OUT_OF_REACH = "Steps for another platform did not run"


class Verify(Check):
    name = "verify"
    at_work = "Launchrail runs the steps on a clean checkout of this commit, and then the base's tests as they were."
    stage = Stage.VERIFYING
    runs_on_merges = True

    def wants(self, change: Change) -> list[RunSpec]:
        compared = [each for spec in change.head_specs for each in _to_compare(change, spec)]
        pictured = [change.on_base(spec) for spec in change.head_specs if _has_pictures(change.report(spec))]
        return [*change.head_specs, *compared, *(each for each in pictured if each not in compared)]

    def judge(self, change: Change) -> Verdict:
        """Over every configured platform, so that one with no run keeps the whole from passing."""
        specs = change.head_specs
        several = [spec for spec in specs if spec.platform and len(specs) > 1]
        parts = [replace(self._judge(change, [spec]), platform=spec.platform) for spec in several]
        return replace(self._judge(change, specs), parts=parts)

    def _judge(self, change: Change, specs: list[RunSpec]) -> Verdict:
        found = {spec: _outcome(change, spec) for spec in specs}
        outcome = first_of(each for each, _ in found.values())
        cause = next((each for each in Cause if (outcome, each) in found.values()), "")
        if change.out_of_reach and outcome in (Outcome.PASSED, Outcome.SKIPPED):
            outcome, cause = Outcome.INCONCLUSIVE, Cause.OUT_OF_REACH
        failing = [spec for spec in specs if found[spec][0] is Outcome.FAILED]
        base_is_to_blame = outcome is Outcome.FAILED and all(
            _base_fails_alike(change, spec) for spec in failing
        )
        doubts = {
            f"verify was {outcome}": outcome in (Outcome.SKIPPED, Outcome.FLAKY),
            f"verify says “{cause}”": outcome is Outcome.INCONCLUSIVE,
            "the change alters how it is checked": bool(change.summary.concerns),
        }
        return Verdict(
            self,
            change,
            outcome,
            cause,
            hold=Reason.BASE_BROKEN if base_is_to_blame else Reason.VERIFY_FAILED,
            fixable=not base_is_to_blame,
            may_fail=any(_may_fail(change, spec) for spec in specs),
            failures=[run for spec in failing if (run := change.run(spec))],
            advice=[each.name for each in _altered(change, specs)] if cause is Cause.ALTERED else [],
            doubts=[doubt for doubt, applies in doubts.items() if applies],
            rank=((*BEST_FIRST, outcome).index(outcome), bool(change.summary.concerns)),
        )

    def detail(self, verdict: Verdict) -> str:
        rows = []
        for report in verdict.change.reports:
            for step in report.failed_steps:
                names = [problem.name for problem in step.problems]
                more = f" and {len(names) - 3} more" if len(names) > 3 else ""
                named = f": {', '.join(names[:3])}{more}" if names else ""
                command = " ".join(step.command.split())
                ended = (
                    f"exited with {step.exit_code}" if step.exit_code else "exited with 0, but did not pass"
                )
                part = "Set-up failed: " if step is report.setup else ""
                rows.append(f"{part}{command} {ended} on {report.platform}{named}")
        rows = rows or [f"{verdict.cause}." if verdict.cause else f"Verify was {verdict.outcome}."]
        altered = _altered(verdict.change, verdict.change.head_specs)[:5]
        return "\n".join([*rows, *(f"{each.name} {each.how}." for each in altered)])

    def feedback(self, verdict: Verdict, failure: Run) -> str:
        assert failure.report
        steps = [
            f"`{step.command}` exited with {step.exit_code}:\n\n{step.output}"
            + "".join(
                f"\n- {each.name}: {each.message}"
                for each in step.problems[:MAX_LISTED]
                if comparison.own_name(each.name) not in step.output
            )
            for step in failure.report.failed_steps
        ]
        return paragraphs(
            f"Verify failed on a clean checkout of your commit, on {failure.report.platform}.",
            *(steps or [f"{Cause.NO_RESULTS}. Something ends the run early, or takes the runner's place."]),
            "Fix the cause. Do not remove, skip or weaken a test to get past it.",
        )

    def advise(self, verdict: Verdict) -> str:
        listed = [
            f"- {each.name} {each.how}. {each.problem.message if each.problem else ''}".strip()
            for each in _altered(verdict.change, verdict.change.head_specs)[:MAX_LISTED]
        ]
        return paragraphs(
            "These tests pass on the base. With your change:",
            "\n".join(listed),
            "Restore that behaviour and those tests. Or, if the task needs this, change nothing and say why "
            "in your final message. The maintainer will read it.",
        )

    def explain(self, verdict: Verdict) -> Explanation:
        change = verdict.change
        specs = [spec for spec in change.head_specs if verdict.platform in (None, spec.platform)]
        reports = {spec: report for spec in specs if (report := change.report(spec))}
        steps = [step for report in reports.values() for step in report.all_steps]
        own_steps = [step for report in reports.values() for step in report.steps]
        ran = dict.fromkeys(code(step.command) for step in own_steps if step.outcome != "skipped")
        # With several platforms each has its own check run, and that one carries the annotations.
        annotated = [report for spec, report in reports.items() if not (verdict.parts and spec.platform)]
        altered, silenced = _altered(change, specs), _silenced(change, specs)
        changed, dropped = _described(altered), _described(silenced)
        unplaced = [
            code(each.name) + (f": {code(each.message, 300)}" if each.message else "")
            for step in steps
            for each in step.problems
            if step.outcome == "failed" and not each.path  # the others are annotations
        ]
        concerns = [f"{code(each.path)}: {line(each.detail)}" for each in change.summary.concerns]
        title = _title(verdict, specs)
        return Explanation(
            title=title,
            summary=paragraphs(
                _counts(change, specs),
                bullets(unplaced, MAX_LISTED),
                _listed("These pass on the base. With this change:", changed),
                bullets(dropped, MAX_LISTED),
                *(_summary(change, spec) for spec in specs),
                _listed("This change alters how it is checked:", concerns),
            ),
            brief=title.lower() if verdict.outcome is Outcome.INCONCLUSIVE else verdict.outcome,
            text=paragraphs(
                *(f"### {line(step.name)}\n\n{block(step.output)}" for step in steps if step.output)
            ),
            annotations=[
                *(each for report in annotated for each in annotations.on_problems(report)),
                *annotations.on_altered_tests([*altered, *silenced]),
                *(
                    Annotation(
                        path=each.path, line=1, level="notice", title="Alters the checks", message=each.detail
                    )
                    for each in change.summary.concerns
                    if not verdict.platform
                ),
            ],
            behaviour=[*changed, *dropped],
            for_pull=f"Launchrail ran {', '.join(ran)} on a clean checkout." if ran else "",
        )


def _has_pictures(report: RunReport | None) -> bool:
    """The base's are shown beside them, even where it has no tests to compare."""
    return any(each.image for step in (report.steps if report else []) for each in step.artifacts)


def _to_compare(change: Change, spec: RunSpec) -> list[RunSpec]:
    """The base, its tests on the change, and where tests may have been renamed, the change's tests on the base."""
    if change.outcome(spec) is Outcome.FAILED:
        return [change.on_base(spec)] if change.commit != change.base else []
    if not change.can_compare(spec):
        return []
    wanted = [change.on_base(spec)]
    if change.summary.test_files:
        if (old := change.with_old_tests(spec)) != spec:
            wanted.append(old)
        after, base = change.report(spec), change.report(wanted[0])
        if after and base and all(comparison.vanished(after, base)):
            wanted.append(change.with_new_tests(spec))
    return wanted


def _outcome(change: Change, spec: RunSpec) -> tuple[Outcome, Cause | None]:
    own, after = change.outcome(spec), change.report(spec)
    if after is None or own in (Outcome.FAILED, Outcome.SKIPPED):
        return own, None
    others = _to_compare(change, spec)
    if (least := first_of([own, *map(change.outcome, others)])) in UNFINISHED:
        return least, None
    crashes = [run.failure_kind for run in map(change.run, others) if run and run.failure_kind]
    base = change.base_report(spec)
    if FailureKind.RUNNER_LOST in crashes:
        return Outcome.CRASHED, None
    if base and comparison.without_results(after, base):
        return Outcome.FAILED, Cause.NO_RESULTS
    if _altered(change, [spec]):
        return Outcome.INCONCLUSIVE, Cause.ALTERED
    if any(step.tests for step in after.steps) and not (after.tests.passed or after.tests.flaky):
        return Outcome.INCONCLUSIVE, Cause.NO_TESTS
    old = change.report(change.with_old_tests(spec))
    in_doubt = crashes or (old and base and comparison.untried_and_failing(old, base))
    return (Outcome.INCONCLUSIVE, Cause.NOT_COMPARED) if in_doubt else (own, None)


def _may_fail(change: Change, spec: RunSpec) -> bool:
    """Once the steps have passed, only a step that gave no results can still turn out to have lost them."""
    after, base = change.report(spec), change.base_report(spec)
    if after is None or after.failed_steps:
        return True
    if base:
        return bool(comparison.without_results(after, base))
    return not all(step.tests for step in after.steps if step.outcome != "skipped")


def _altered(change: Change, specs: list[RunSpec]) -> list[Altered]:
    found: list[Altered] = []
    for spec in filter(change.can_compare, specs):
        after, base = change.report(spec), change.base_report(spec)
        if not (after and base) or comparison.without_results(after, base):
            continue
        found += [Altered(name, "is now skipped") for name in comparison.now_skipped(after, base)]
        if old := change.report(change.with_old_tests(spec)):
            failing = list(comparison.failing_as_they_were(old, base))
            found += failing or comparison.failing_type_tests(old, base, change.summary.test_files)
        before = change.report(change.with_new_tests(spec))
        found += [Altered(name, "is no longer run") for name in comparison.removed(after, base, before)]
    return list({each.name: each for each in reversed(found)}.values())[::-1]


def _silenced(change: Change, specs: list[RunSpec]) -> list[Altered]:
    found: list[Altered] = []
    for spec in filter(change.can_compare, specs):
        old, base = change.report(change.with_old_tests(spec)), change.base_report(spec)
        found += comparison.silenced(old, base) if old and base else []
    return list({each.name: each for each in found}.values())


def _base_fails_alike(change: Change, spec: RunSpec) -> bool:
    run, base = change.run(spec), change.run(change.on_base(spec))
    if not (run and run.report and base and base.report):
        return False
    return (run.offline and base.offline) or comparison.fails_alike(run.report, base.report)


def _title(verdict: Verdict, specs: list[RunSpec]) -> str:
    change = verdict.change
    at_fault = [spec.platform for spec in specs if change.outcome(spec) is Outcome.FAILED]
    if verdict.cause is Cause.ALTERED:
        count = len(verdict.advice)
        named = any(report.tests.names for spec in specs if (report := change.base_report(spec)))
        return (
            f"Changes what {counted(count, 'existing test')} expect{'s' * (count == 1)}"
            if named
            else verdict.cause
        )
    if verdict.cause is Cause.OUT_OF_REACH:
        here = _counts(change, specs).removesuffix(".") or "No test is known to have run"
        return f"{here}; steps for {' and '.join(change.out_of_reach)} did not run"
    if verdict.cause:
        return verdict.cause
    if verdict.hold is Reason.BASE_BROKEN:
        return "Failed, and the base fails the same way"
    if verdict.outcome is Outcome.FAILED and verdict.parts and all(at_fault):
        return f"Failed on {' and '.join(map(str, at_fault))}"
    reports = [report for report in map(change.report, specs) if report]
    if verdict.outcome is Outcome.FAILED and any(each.failed_setup for each in reports):
        return "Set-up failed"
    tests = SuiteResults.joined(report.tests for report in reports)
    if verdict.outcome is Outcome.FAILED and tests.failed:
        return f"{len(set(tests.failed))} of {counted(len({*tests.passed, *tests.failed}), 'test')} failed"
    if verdict.outcome is Outcome.PASSED:
        return _counts(change, specs).removesuffix(".") or "Passed, by exit code alone"
    return TITLES.get(verdict.outcome, verdict.outcome.capitalize())


def _described(tests: list[Altered]) -> list[str]:
    """One line for all that a single error keeps from building."""
    groups: dict[object, list[Altered]] = {}
    for each in tests:
        groups.setdefault(each.problem or each.name, []).append(each)
    return [
        f"{code(first.name)} {first.how}"
        + (f", like {len(rest)} more" if rest else "")
        + (f": {code(first.problem.message, 300)}" if first.problem else "")
        for first, *rest in groups.values()
    ]


def _listed(heading: str, items: list[str]) -> str:
    return paragraphs(f"**{heading}**", bullets(items, MAX_LISTED)) if items else ""


def _counts(change: Change, specs: list[RunSpec]) -> str:
    """A test counts once, on however many platforms it ran."""
    reports = {spec: report for spec in specs if (report := change.report(spec))}
    if not any(step.tests for report in reports.values() for step in report.steps):
        return ""
    tests = SuiteResults.joined(report.tests for report in reports.values())
    new = {
        name
        for spec, report in reports.items()
        if (base := change.base_report(spec)) and (base.tests.names or not base.failed_steps)
        for name in comparison.vanished(report, base)[1]
    }
    if tests.unloaded and not tests.names:
        return "The tests could not be built or imported."
    passed = set(tests.passed) - set(tests.failed)
    others = {
        "new": new,
        "failed": tests.failed,
        "flaky": tests.flaky,
        "skipped": set(tests.skipped) - passed,
    }
    parts = [f"{len(set(names))} {word}" for word, names in others.items() if names]
    return ", ".join([f"{counted(len(passed), 'test')} passed", *parts]) + "."


def _summary(change: Change, spec: RunSpec) -> str:
    run = change.run(spec)
    assert run and run.result
    report = run.report
    if report is None:
        return paragraphs(why_it_crashed(run), _conditions(run.result))
    where = f"a clean checkout of {change.label(spec.commit)} on {report.platform}"
    if report.steps:
        source = f"{line(report.source)}, from the default branch at {change.label(spec.config_commit)}"
        opening = f"Run on {where}. Commands: {change.commands_from or source}."
    elif report.failed_steps:
        opening = f"Set-up failed on {where}."
    else:
        opening = "No verify command is configured or was detected. Add `verify:` to `.github/agent.yml`."
    rows = [
        (
            line(step.name),
            code(step.command),
            _result(step, report),
            "–" if step.exit_code is None else str(step.exit_code),
            duration(step.seconds),
        )
        for step in report.all_steps
    ]
    unnamed = [code(step.name) for step in report.steps if not step.tests and step.outcome != "skipped"]
    return paragraphs(
        opening,
        *(line(note, 400) for note in report.notes[:MAX_LISTED]),
        table(("Step", "Command", "Result", "Exit code", "Duration"), rows),
        f"No results for single tests came from {', '.join(unnamed)}. Only the exit code counts there."
        if unnamed
        else "",
        _about_the_base(change, spec),
        _conditions(run.result),
    )


def _result(step: StepReport, report: RunReport) -> str:
    why = "nothing that it reads has changed" if step is report.setup else "its paths are untouched"
    return f"skipped: {why}" if step.outcome == "skipped" else step.outcome


def _about_the_base(change: Change, spec: RunSpec) -> str:
    outcome = change.outcome(change.on_base(spec))
    if change.outcome(spec) is not Outcome.FAILED:
        crashes = paragraphs(*(why_it_crashed(change.run(each)) for each in _to_compare(change, spec)))
        if crashes:
            return paragraphs("The comparison with the base did not finish.", crashes)
        old, report = change.with_old_tests(spec), change.report(spec)
        ran = change.report(old) if old != spec else report and report.old_tests_pass
        return "The base's tests were also run as they were." if ran else ""
    if _base_fails_alike(change, spec):
        return "The base fails the same way without this change."
    if outcome is Outcome.FAILED:
        return "The base fails too, but not in the same way."
    return "" if outcome in (*UNFINISHED, *RED) else "The base does not fail without this change."


def _conditions(result: JobResult) -> str:
    contained, blocked = result.containment, blocked_hosts(result.blocked_hosts)
    if contained is None:
        return blocked
    gaps = "".join(f" {line(gap, 300)}" for gap in contained.gaps)
    boundary = "" if contained.boundary else " Merging and deploying therefore need a person's approval."
    return paragraphs(
        f"Containment: {contained.level} ({line(contained.mechanism)}).{gaps}{boundary}", blocked
    )
