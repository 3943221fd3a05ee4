"""Puts deliberate faults into the changed lines, one at a time, and sees whether the tests notice."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import FailureKind, Fault, JobFailed, RunReport, SuiteResults
from launchrail_runner.checks import mutants
from launchrail_runner.checks.mutants import Mutant
from launchrail_runner.checks.mutants.values import RETURNED
from launchrail_runner.checks.test_files import is_test_file
from launchrail_runner.steps.build_environment import BuildEnvironment
from launchrail_runner.steps.context import JobContext, in_thread
from launchrail_runner.workspace import files

MIN_BUDGET_SECONDS = 20.0
MAX_SHARE_OF_TIME_LIMIT = 0.3
MAX_FILES = 200
MAX_NAMED = 20
HANG_FACTOR, HANG_SECONDS = 3, 5.0  # times what the tests take with no fault, and then this much
NOT_A_PROGRAM = b"\n)(\n"
CRASH = re.compile(
    r"(?:Type|Attribute|Name|UnboundLocal|Reference)Error\b|Cannot read properties of|.* is not (?:a function|iterable)"
    r"|panic: runtime error|[\w.]*Null(?:Pointer|Reference)Exception"
)


class FaultTrial:
    """One checkout serves all faults. Each run has a sandbox of its own, so nothing lives while files change."""

    def __init__(
        self, context: JobContext, build: BuildEnvironment, spec: RunSpec, steps: list[VerifyStep]
    ) -> None:
        assert spec.faults
        self._context, self._build, self._spec, self._plan = context, build, spec, spec.faults
        self._steps = [step for step in steps if step.name in spec.faults.steps]
        self._other_steps = [step for step in steps if step not in self._steps]
        self._builders: list[VerifyStep] = []  # run before the tests
        limit = context.job.timeout * MAX_SHARE_OF_TIME_LIMIT
        self._budget = min(max(MIN_BUDGET_SECONDS, spec.faults.suite_seconds), limit)
        self._sources: dict[str, bytes] = {}
        self._edited: set[str] = set()
        self._faults: dict[Mutant, Fault] = {}
        self._control = SuiteResults()
        self._unreliable: set[str] = set()  # tests that fail with no fault
        self._crashed: set[str] = set()  # in the last run
        self._seconds = self._started = self._last_edit = 0.0
        self._sets_up_again = False

    async def run(self, report: RunReport) -> RunReport:
        found, plain = await in_thread(self._read_change)
        self._checkout = await self._build.clean_checkout(self._spec.commit)
        setup = await self._build.set_up(self._checkout, self._spec.commit)
        if setup and setup.outcome == "failed":
            raise JobFailed(
                FailureKind.SETUP, f"{setup.command} exited with {setup.exit_code}.", setup.output
            )
        for builders in [[], *([step] for step in self._other_steps)]:
            # The tests may run what another step builds. That is the first step after which they pass.
            self._builders = builders
            readers = await self._run_control(plain)
            if not set(self._spec.only).isdisjoint(self._control.passed):
                break
        first = _interleaved(each.first for each in found)
        if self._control.passed:
            await self._try_all(found, first)
        untried = [_fault(mutant, "not tried") for mutant in first if mutant not in self._faults]
        seen = {
            "faults": [*self._faults.values(), *untried],
            "mutable_lines": sum(each.lines for each in found),
            "comment_readers": readers,
            "failing_alone": self._control.failed,
        }
        return report.model_copy(update=seen)

    def _read_change(self) -> tuple[list[mutants.Mutants], dict[str, bytes]]:
        """Each source file's mutants, and its text without the change's comments."""
        mirror, commit = self._context.mirror, self._spec.commit
        tree, found, plain = mirror.tree(commit), [], dict[str, bytes]()
        base = mirror.tree(self._spec.base)
        for path, lines in mirror.changed_lines(self._spec.base, commit).items():
            if is_test_file(path) or not tree.entry(path).mode.startswith("100") or len(plain) == MAX_FILES:
                continue
            source = tree.read(path) or b""
            if (stripped := mutants.without_new_comments(path, source, lines)) != source:
                self._sources[path], plain[path] = source, stripped
                found.append(mutants.mutants(path, source, lines, base.read(path) or b""))
        return found, plain

    async def _run_control(self, plain: Mapping[str, bytes]) -> list[str]:
        """Runs the tests with no fault, and returns those that read the source and not its behaviour."""
        await self._context.log("The tests, without the change's comments.\n")
        started = time.monotonic()
        self._control = stripped = await self._test(plain, self._spec.only)
        if stripped.failed or stripped.unloaded or not stripped.passed:
            started = time.monotonic()
            self._control = await self._test({}, self._spec.only)
        self._seconds = time.monotonic() - started
        self._unreliable = {*stripped.failed, *self._control.failed}
        return sorted(set(stripped.failed) & set(self._control.passed))

    async def _try_all(self, found: list[mutants.Mutants], first: list[Mutant]) -> None:
        """The shares of the budget keep a slow suite from spending all of it on one question."""
        spare = _interleaved(each.spare for each in found)
        await self._until_one_is_noticed(first, spare)
        if self._faults and not self._noticed and await self._tests_a_copy():
            self._faults, self._sets_up_again = {}, True
            await self._until_one_is_noticed(first, spare)
        for branch in _interleaved(each.branches for each in found):
            if self._spent < 0.85 and not self._is_settled(branch):
                await self._try(branch)
        for mutant, fault in list(self._faults.items()):
            if fault.outcome == "unnoticed" and not fault.whole_suite and self._affords_suite:
                await self._try(mutant, whole_suite=True)
        for mutant in first:
            if self._spent < 1 and mutant not in self._faults:
                await self._try(mutant)
        # That way is mostly the old behaviour, which the older tests cover.
        for branch in _interleaved(each.otherwise for each in found):
            if self._affords_suite and not self._has_a_gap(branch):
                await self._try(branch, whole_suite=True)

    async def _until_one_is_noticed(self, first: list[Mutant], spare: list[Mutant]) -> None:
        self._started = time.monotonic()
        for mutant in first:
            if self._spent < 0.6:
                await self._try(mutant)
        for mutant in spare:
            if all(each.by_crash for each in self._noticed) and (self._spent < 0.8 or mutant is spare[0]):
                await self._try(mutant)

    @property
    def _spent(self) -> float:
        return (time.monotonic() - self._started) / self._budget

    @property
    def _affords_suite(self) -> bool:
        return self._spent + self._plan.suite_seconds / self._budget < 1

    @property
    def _noticed(self) -> list[Fault]:
        return [fault for fault in self._faults.values() if fault.noticed]

    def _is_settled(self, branch: Mutant) -> bool:
        """A test has been inside it, or none gets into the branch around it."""
        inside = range(branch.line, branch.last_line + 1)
        return any(
            (fault.noticed and other.line in inside)
            or (
                other.kind == "branch"
                and fault.outcome == "unnoticed"
                and other.line <= branch.line <= other.last_line
            )
            for other, fault in self._faults.items()
            if other.path == branch.path
        )

    def _has_a_gap(self, branch: Mutant) -> bool:
        return any(
            other.path == branch.path and other.line <= branch.line <= other.last_line
            for other, fault in self._faults.items()
            if fault.outcome == "unnoticed"
        )

    async def _tests_a_copy(self) -> bool:
        """Whether the tests see what set-up built or installed, and not the files themselves."""
        if self._build.toolchain.setup is None:
            return False
        broken = {path: source + NOT_A_PROGRAM for path, source in self._sources.items()}
        if (await self._test(broken, self._spec.only)).passed != self._control.passed:
            return False
        return (await self._test(broken, self._spec.only, set_up=True)).passed != self._control.passed

    async def _try(self, mutant: Mutant, *, whole_suite: bool = False) -> None:
        edits = {mutant.path: mutant.apply(self._sources[mutant.path])}
        seconds = max(self._seconds, self._plan.suite_seconds if whole_suite else 0)
        try:
            results = await self._test(
                edits,
                () if whole_suite else self._spec.only,
                set_up=self._sets_up_again,
                limit=seconds * HANG_FACTOR + HANG_SECONDS,
            )
        except TimeoutError:
            fault = _fault(mutant, "hung")
        else:
            fault = self._judge(mutant, results)
        self._faults[mutant] = fault
        await self._context.log(f"{fault.path}:{fault.line}: {fault.description}: {fault.outcome}\n")

    def _judge(self, mutant: Mutant, results: SuiteResults) -> Fault:
        if noticed_by := [name for name in results.failed if name not in self._unreliable]:
            noticed_by.sort(key=lambda name: name not in self._spec.only)
            # What crashes on an empty result has at least looked into it.
            by_crash = set(noticed_by) <= self._crashed and mutant.description != RETURNED
            return _fault(mutant, "noticed", noticed_by=noticed_by[:MAX_NAMED], by_crash=by_crash)
        if results.unloaded or not set(self._control.passed) - self._unreliable <= set(results.passed):
            return _fault(mutant, "not built")
        return _fault(mutant, "unnoticed", whole_suite=len(results.passed) >= self._plan.suite_size)

    async def _test(
        self,
        edits: Mapping[str, bytes],
        only: Sequence[str],
        *,
        set_up: bool = False,
        limit: float | None = None,
    ) -> SuiteResults:
        if set_up:  # from nothing, or uv for one would keep the copy that it has installed
            self._checkout = await self._build.clean_checkout(self._spec.commit)
        await in_thread(self._write, edits)
        setup = await self._build.set_up(self._checkout, self._spec.commit, [*edits]) if set_up else None
        if setup and setup.outcome == "failed":
            return SuiteResults()
        stop_early = limit is not None and not self._unreliable
        steps = [*self._builders, *self._steps]
        try:
            reports = await self._build.run_steps(
                self._checkout, steps, only, quiet=True, stop_early=stop_early, limit=limit
            )
        except JobFailed as error:
            if limit is None or error.failure.kind is not FailureKind.OUT_OF_MEMORY:
                raise
            raise TimeoutError from error  # a loop that never ends, and grows
        if self._builders and reports[0].outcome == "failed":
            return SuiteResults()  # the tests ran an earlier build
        self._crashed = {it.name for step in reports for it in step.problems if CRASH.match(it.message)}
        return SuiteResults.joined(step.tests for step in reports)

    def _write(self, edits: Mapping[str, bytes]) -> None:
        # Python and make go by a file's time in whole seconds, and would keep the last build.
        self._last_edit = max(time.time(), self._last_edit) + 2
        workdir = self._checkout.workdir
        for path in self._edited | edits.keys():
            mode = self._context.mirror.tree(self._spec.commit).entry(path).mode
            target = files.write_into(
                workdir, path, edits.get(path, self._sources[path]), executable=mode == "100755"
            )
            os.utime(target, (self._last_edit, self._last_edit))
        self._edited = set(edits)


def _fault(mutant: Mutant, outcome: str, **more: object) -> Fault:
    place = {"kind": mutant.kind, "path": mutant.path, "line": mutant.line, "description": mutant.description}
    return Fault.model_validate({**place, "outcome": outcome, **more})


def _interleaved(lists: Iterable[list[Mutant]]) -> list[Mutant]:
    """So that a sample has some of every file."""
    return [each for each in chain.from_iterable(zip_longest(*lists)) if each]
