"""Gathers the results of one step from wherever its test runners left them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from launchrail_protocol.results import Problem, SuiteResults
from launchrail_runner.checks.output import LEFT_OUT
from launchrail_runner.checks.problems import LINE_LIMIT, printed_runs
from launchrail_runner.checks.problems.cases import Run
from launchrail_runner.checks.problems.paths import Checkout
from launchrail_runner.checks.results import Reporters
from launchrail_runner.checks.results.builds import compile_error
from launchrail_runner.checks.results.combine import combine
from launchrail_runner.checks.results.files import Reader
from launchrail_runner.checks.results.reports import Reports

MANIFESTS = {"go test": "go.mod", "cargo test": "Cargo.toml"}
# Each file, package or crate runs apart from the others.
ISOLATING = ("Jest", "Vitest", "node --test", "go test", "cargo test")


@dataclass(frozen=True)
class Gathered:
    tests: SuiteResults | None
    problems: list[Problem]  # with any, the step has failed
    refusals: list[str]
    apart: bool
    order: list[str] = field(default_factory=list, compare=False)


class StepResults:
    """Made before the step runs, so that it gets nothing that an earlier one left."""

    def __init__(self, workdir: Path, reporters: Reporters | None, junit: str | None) -> None:
        self._workdir = workdir
        self._reporters = reporters
        self._earlier = reporters.records() if reporters else set()
        self._junit = junit
        self._reports = Reports(workdir, junit) if junit or reporters else None

    def gather(self, output: str = "", exit_code: int = 0) -> Gathered:
        checkout, reader = Checkout(self._workdir), Reader()
        runs: list[Run] = []
        refusals: list[str] = []
        if self._reporters:
            runs += self._reporters.runs(self._earlier, reader, checkout)
            runs += _printed(output, checkout)
        heard = any(run.cases for run in runs if run.complete)
        if self._reports and (self._junit or not heard):
            reported, refusals = self._reports.read(reader, checkout)
            # A runner that was heard has the same tests in its report, under other names.
            if not heard and reported:
                runs = [run for run in runs if not run.finished] + reported
            elif not any(run.failed for run in runs):
                runs += [
                    Run(it.tool, [case for case in it.cases if case.outcome == "failed"]) for it in reported
                ]
        unexplained = self._reporters and exit_code and not any(run.failed for run in runs)
        if unexplained and (error := compile_error(_lines(output, checkout), checkout)):
            runs.append(Run("the compiler", [error]))
        apart = all(run.complete and (run.apart or run.tool in ISOLATING) for run in runs)
        return Gathered(*combine(runs), refusals, apart, [case.name for run in runs for case in run.cases])


def _lines(output: str, checkout: Checkout) -> list[str]:
    return [line[:LINE_LIMIT].rstrip() for line in checkout.scrub(output).split("\n")]


def _printed(output: str, checkout: Checkout) -> list[Run]:
    """A Python or JavaScript test may print what looks like Go's or Cargo's output."""
    runs = printed_runs(_lines(output, checkout), checkout)
    runs = [run for run in runs if checkout.has(MANIFESTS[run.tool])]
    return [replace(run, finished=True, complete=False) for run in runs] if LEFT_OUT in output else runs
