"""A race's cross-examination: each candidate's new tests, run on the others."""

from dataclasses import dataclass

from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.checks.comparison import lacks_a_name, new_tests, problem_of
from launchrail_bot.missions.model import Child, Mission
from launchrail_bot.missions.runs import Outcome, Run
from launchrail_protocol.jobs import RunSpec

STEP = "rival"


@dataclass(frozen=True)
class Score:
    passed: int
    failed: list[str]  # each with its author


def tests_of(race: Mission, author: Child) -> list[str]:
    """Its new tests, and older ones that it changed so that they fail on the base."""
    change = Change.of_candidate(race, author)
    spec = change.head_specs[0]
    after, before = change.report(spec), change.report(change.with_new_tests(spec))
    if not (after and before and change.outcome(spec) is Outcome.PASSED):
        return []
    changed = sorted(set(before.tests.failed) & set(after.tests.passed))
    return list(dict.fromkeys([*new_tests(after, change.base_report(spec)), *changed]))


def spec_for(race: Mission, subject: Child, author: Child) -> RunSpec | None:
    change, tests = Change.of_candidate(race, subject), tests_of(race, author)
    spec = change.head_specs[0]
    after = change.report(spec)
    if not (tests and after) or subject.work.head == author.work.head:
        return None
    changes = {"step": STEP, "tests_from": author.work.head, "only": tuple(tests), "runs_on": after.platform}
    return spec.model_copy(update=changes)


def run_of(race: Mission, spec: RunSpec | None) -> Run | None:
    return next((run for run in race.checks.runs if run.spec == spec), None)


def score(race: Mission, subject: Child) -> Score:
    """A test that needs a name which only its author chose does not apply to the others."""
    passed, failed = 0, list[str]()
    for author in race.family.children:
        spec = spec_for(race, subject, author)
        run = run_of(race, spec)
        if spec and run and (report := run.report):
            passed += len(set(spec.only) & set(report.tests.passed))
            for name in sorted(set(spec.only) & set(report.tests.failed)):
                if not lacks_a_name(problem_of(report, name)):
                    failed.append(f"{author.name}'s {name}")
    return Score(passed, failed)
