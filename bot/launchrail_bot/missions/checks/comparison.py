"""What two runs of a repository's steps show together: a base that is to blame, and tests that were changed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from launchrail_protocol.results import NOT_BUILT, Problem, RunReport, StepReport, SuiteResults

ALIKE = 0.8  # of two names, for one test to be the other under a new one
MAX_COMPARED = 30
NOT_FOUND = re.compile(
    r"(?:Cannot find (?:module|package)|No module named|Failed to resolve (?:import|entry for package)) ['\"]([^'\"]+)"
)
# What differs between two runs of the same thing. Counts are not among it: they tell failures apart.
UNSTEADY = re.compile(
    r"\d+(?:[.:]\d+)+|\d+ ?(?:[mµn]?s|sec\w*|min\w*|m)\b|0x[0-9a-f]+|\d{4}-\d\d-\d\d|(?i:pid|seed|port)\W{1,3}\d+"
)
CHECKOUT = re.compile(r"(?<=[/\\])[\w-]+(?=[/\\](?:work|home)\b)")  # the name of a run's own folder
MISSING_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|ReferenceError|hasattr\(|is not a (?:function|constructor)"
    r"|(?<!'NoneType' object )has no attribute|Cannot find module"
)
TYPE_TESTS = re.compile(r"[.-](?:test|spec)-d\.|(?:^|/)(?:test-d|typing|type[-_]?tests?)/")


@dataclass(frozen=True)
class Altered:
    """A test that passes on the base, or a whole step where its tests have no names."""

    name: str
    how: str
    problem: Problem | None = None


def fails_alike(report: RunReport, base: RunReport) -> bool:
    """Whether `report` has failures, and none that `base` lacks."""
    known = {step.name: step for step in base.failed_steps}
    return bool(report.failed_steps) and all(
        step.name in known and _same_failure(step, known[step.name]) for step in report.failed_steps
    )


def _same_failure(step: StepReport, base: StepReport) -> bool:
    if (lacking := _lacking(step.output)) and lacking <= _lacking(base.output) and step.problems:
        # A new test cannot load for the same reason as the old ones.
        unloaded = step.tests.unloaded if step.tests else []
        known = {(each.path, each.name) for each in base.problems}
        return all(
            (each.path, each.name) in known
            or (missing <= lacking if (missing := _lacking(each.message)) else each.name in unloaded)
            for each in step.problems
        )
    if step.problems or base.problems:
        ours, theirs = ({(each.path, each.name) for each in run.problems} for run in (step, base))
        return bool(ours) and ours <= theirs and len(step.problems) <= len(base.problems)
    words = _steady(step.output)
    return bool(words) and step.exit_code == base.exit_code and words == _steady(base.output)


def _lacking(output: str) -> set[str]:
    """The modules that could not be found. Each checkout is in a folder of its own."""
    return {re.sub(r"^.*?[/\\]work(?=[/\\])", ".", name) for name in NOT_FOUND.findall(output)}


def _steady(output: str) -> list[str]:
    # Each job has a folder of its own, so numbers in a path mean nothing.
    words = UNSTEADY.sub("", CHECKOUT.sub("", output)).split()
    return [re.sub(r"\d+", "", word) if re.search(r"[/\\][^\W\d]", word) else word for word in words]


def _pairs(report: RunReport, base: RunReport) -> list[tuple[StepReport, StepReport]]:
    """The steps that ran in both."""
    known = {step.name: step for step in base.steps}
    return [
        (step, known[step.name]) for step in report.steps if step.name in known and step.outcome != "skipped"
    ]


def without_results(after: RunReport, base: RunReport) -> list[StepReport]:
    """The steps that report tests on the base, and none with the change."""
    return [step for step, was in _pairs(after, base) if was.tests and was.tests.passed and not step.tests]


def new_tests(after: RunReport, base: RunReport | None) -> list[str]:
    known = set(base.tests.names) if base else set()
    return [name for name in dict.fromkeys(after.tests.passed) if name not in known]


def problem_of(report: RunReport, name: str) -> Problem | None:
    """The test's own failure, else why its file did not load."""
    problems = [problem for step in report.failed_steps for problem in step.problems]
    own = (each for each in problems if each.name == name)
    of_its_file = (each for each in problems if name.startswith(each.name))
    of_the_build = (each for each in problems if each.kind == "type" or each.name == NOT_BUILT)
    return next(own, None) or next(of_its_file, None) or next(of_the_build, None)


def lacks_a_name(problem: Problem | None) -> bool:
    """Such a failure shows that a name is new, and nothing of what it does. In the source, it is a real crash."""
    if problem is None:
        return False
    if "unexpected keyword argument" in problem.message:
        return True  # a wrapper in the source may have passed it on
    return not problem.raised_in_source and bool(MISSING_NAME.search(problem.message))


def failing_as_they_were(old: RunReport, base: RunReport) -> Iterator[Altered]:
    """`old` has the base's tests on the change's code."""
    if old.failed_setup:
        yield Altered(old.failed_setup.name, "fails with the base's tests")
    known = {step.name: step for step in base.steps}
    yield from (Altered(name, "is skipped as it was") for name in now_skipped(old, base))
    for step in [*old.failed_steps, *(it for it in without_results(old, base) if it.outcome != "failed")]:
        was, tests = known.get(step.name), step.tests or SuiteResults()
        if was and was.tests:
            passed = set(was.tests.passed)
            unrun = sorted(passed - set(tests.names))
            # Rust's tests move with their module, and so run under another name.
            unknown = set(tests.names) - set(was.tests.names)
            moved = {own_name(name) for name in unrun} & {own_name(name) for name in unknown}
            failed = [it for it in tests.failed if it in passed or (it in unknown and own_name(it) in moved)]
            unrun = [name for name in unrun if own_name(name) not in moved]
            # A crash leaves the later tests unrun, which is no news where the test that caused it is named.
            unrun = [name for name in unrun if not failed or name.startswith(tuple(tests.unloaded))]
            yield from (Altered(name, "fails as it was", problem_of(old, name)) for name in failed)
            yield from (Altered(name, "cannot run as it was", problem_of(old, name)) for name in unrun)
        elif was and was.outcome == "passed" and not (base.tests.passed and _only_lints(step)):
            named = [
                Altered(each.name, "fails as it was", each) for each in step.problems if each.kind == "test"
            ]
            yield from named or [Altered(step.name, "fails with the base's tests", *step.problems[:1])]


def breaks_known_tests(old: RunReport, base: RunReport) -> bool:
    """Whether `old` fails, and in each step by a test that passes on the base. It then need not have run them all."""
    passed, unsound = set(base.tests.passed), [*old.failed_steps, *without_results(old, base)]
    return bool(unsound) and all(step.tests and not passed.isdisjoint(step.tests.failed) for step in unsound)


def failing_type_tests(old: RunReport, base: RunReport, edited: Sequence[str]) -> Iterator[Altered]:
    """A type checker runs these, and names no test. `edited` are the change's test files.

    Any other step that fails and names no test is excused: old files may miss a coverage goal or a new lint rule.
    """
    unnamed = [path for path in edited if not any(name.startswith(path) for name in base.tests.names)]
    for step, was in _pairs(old, base):
        if (step.outcome, was.outcome) == ("failed", "passed"):
            errors = {each.path: each for each in reversed(step.problems) if each.kind == "type"}
            yield from (Altered(path, "fails as it was", errors[path]) for path in unnamed if path in errors)
            if errors.keys().isdisjoint(unnamed) and any(map(TYPE_TESTS.search, unnamed)):
                yield Altered(step.name, "fails with the base's type tests")


def silenced(old: RunReport, base: RunReport) -> list[Altered]:
    """Tests that do not pass on the base, and that the change has got rid of without making them pass."""
    ran = SuiteResults.joined(was.tests for _, was in _pairs(old, base))
    mended = {*old.tests.passed, *old.tests.flaky}
    how = "failed on the base, and was changed or dropped, not made to pass"
    dropped = [Altered(name, how, problem_of(base, name)) for name in ran.failed if name not in mended]
    return [*dropped, *untried_and_failing(old, base)]


def untried_and_failing(old: RunReport, base: RunReport) -> list[Altered]:
    """A broken base never got to these, so nobody can tell whether the change broke them."""
    known, how = set(base.tests.names), "could not run on the base, and fails as it was"
    names = [name for name in old.tests.failed if name not in known] if base.failed_steps else []
    return [Altered(name, how, problem_of(old, name)) for name in names]


def _only_lints(step: StepReport) -> bool:
    return bool(step.problems) and all(problem.kind != "test" for problem in step.problems)


def _passed_on_base(after: RunReport, base: RunReport) -> list[str]:
    return list(dict.fromkeys(SuiteResults.joined(was.tests for _, was in _pairs(after, base)).passed))


def now_skipped(after: RunReport, base: RunReport) -> list[str]:
    skipped = set(after.tests.skipped) - set(after.tests.passed)
    return [name for name in _passed_on_base(after, base) if name in skipped]


def vanished(after: RunReport, base: RunReport) -> tuple[list[str], list[str]]:
    """The tests that are gone and the new ones, less those whose names show that they only moved."""
    present = set(after.tests.names)
    gone = [name for name in _passed_on_base(after, base) if name not in present]
    new = new_tests(after, base)
    for key in (own_name, _without_parameters):
        gone, new = _without(gone, map(key, new), key), _without(new, map(key, gone), key)
    for name in gone[:MAX_COMPARED]:
        if renamed := next((each for each in new[:MAX_COMPARED] if _alike(name, each)), None):
            gone.remove(name)
            new.remove(renamed)
    return gone, new


def removed(after: RunReport, base: RunReport, before: RunReport | None) -> list[str]:
    """A renamed test passes on the base too. One that fails there tests something new, and replaces nothing."""
    gone, new = vanished(after, base)
    tests = before.tests if before else SuiteResults()
    for_the_change = len(set(new) & set(tests.failed)) or bool(tests.unloaded)
    return gone if len(gone) > len(new) - for_the_change else []


def own_name(name: str) -> str:
    """Without its file, package or class."""
    head, bracket, parameters = name.partition("[")
    between = " > " if " > " in head else r"::|\.(?=\w+(?:/|$))"  # JavaScript's titles are prose
    return re.split(between, head)[-1] + bracket + parameters


def _without_parameters(name: str) -> str:
    return re.split(r"[\[/]", own_name(name))[0]


def _without(names: list[str], others: Iterable[str], key: Callable[[str], str]) -> list[str]:
    """Each of `others` takes away one name."""
    left, kept = Counter(others), []
    for name in names:
        left[key(name)] -= 1
        if left[key(name)] < 0:
            kept.append(name)
    return kept


def _alike(one: str, other: str) -> bool:
    words = [re.sub(r"^test_?", "", own_name(name).lower())[:200] for name in (one, other)]
    return SequenceMatcher(None, words[0], words[1]).ratio() >= ALIKE
