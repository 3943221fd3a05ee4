"""Runs the default branch's steps on a clean checkout, perhaps with other tests laid over it."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from launchrail_protocol.jobs import RunJob, RunSpec
from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import (
    MAX_LISTED_FILES,
    ChangeSummary,
    FailureKind,
    JobFailed,
    RunReport,
    StepReport,
)
from launchrail_runner.checks import own_tests, test_files
from launchrail_runner.checks.detect import Toolchain, resolve, steps_for
from launchrail_runner.checks.missing_dependencies import missing_dependencies
from launchrail_runner.checks.run import StepRun
from launchrail_runner.containment.base import SandboxSpec
from launchrail_runner.folders import PLATFORM
from launchrail_runner.steps import artifacts, flaky, old_tests
from launchrail_runner.steps.build_environment import BuildEnvironment
from launchrail_runner.steps.context import JobContext, in_thread
from launchrail_runner.steps.faults import FaultTrial
from launchrail_runner.workspace import files
from launchrail_runner.workspace.checkout import Overlay
from launchrail_runner.workspace.git import printable
from launchrail_runner.workspace.merge import merge_in_mirror
from launchrail_runner.workspace.mirror import Mirror

RERUN_WITHIN = 0.45  # of the time limit
OLD_TESTS_WITHIN = 0.9
OLD_TESTS_FACTOR, OLD_TESTS_SECONDS = 2, 30  # times what the steps took, and then this much


async def run(context: JobContext, job: RunJob) -> RunReport:
    spec = job.spec
    await context.heading(f"{spec.title}, on {PLATFORM}")
    await context.fetch(spec.commit, spec.base, spec.tests_from or spec.commit, *spec.merge_into)
    context.start_clock()
    return await (_run_merged if spec.merge_into else _run)(context, job)


async def _run_merged(context: JobContext, job: RunJob) -> RunReport:
    spec, mirror, scratch = job.spec, context.mirror, context.scratch / "merge.git"
    base = await in_thread(merge_in_mirror, mirror, scratch, spec.merge_into)
    merged = await in_thread(merge_in_mirror, mirror, scratch, [base.commit, spec.head])
    if conflicts := base.then(merged).conflicts:
        report = RunReport(
            commit=spec.commit,
            platform=PLATFORM,
            source="",
            conflicts=list(map(printable, conflicts[:MAX_LISTED_FILES])),
        )
    else:
        real = {None: None, spec.head: merged.commit, spec.base: base.commit}
        together = spec.model_copy(
            update={name: real[getattr(spec, name)] for name in ("commit", "tests_from", "base")}
        )
        report = await _run(context, job.model_copy(update={"spec": together}))
    tree = await in_thread(mirror.tree_id, base.commit)
    other = await in_thread(_has_other_commands, mirror, job, base.commit)
    return report.model_copy(update={"commit": spec.commit, "merged_into": tree, "other_commands": other})


def _has_other_commands(mirror: Mirror, job: RunJob, commit: str) -> bool:
    try:
        ours, theirs = (resolve(job.recipe, mirror.tree(it), PLATFORM) for it in (job.config_commit, commit))
    except JobFailed:  # such as a manifest with a conflict in it
        return True
    return (ours.setup, ours.steps) != (theirs.setup, theirs.steps)


async def _run(context: JobContext, job: RunJob) -> RunReport:
    spec = job.spec
    build = await in_thread(BuildEnvironment, context, spec.tests_from or spec.commit, spec.head)
    toolchain, change = build.toolchain, ChangeSummary()
    if spec.head == spec.base:  # with no change, no step's paths can rule it out
        toolchain = replace(
            toolchain, steps=[step.model_copy(update={"paths": []}) for step in toolchain.steps]
        )
    else:
        change = await in_thread(describe_change, context.mirror, spec.base, spec.head, toolchain)
    steps, skipped = steps_for(toolchain, spec.platform, change.files)
    report = RunReport(commit=spec.commit, platform=PLATFORM, source=toolchain.source)
    if spec.faults:
        return await FaultTrial(context, build, spec, steps).run(report)
    if spec.only and spec.tests_from:
        steps = [step for step in steps if not old_tests.only_lints(step)] or steps
    if steps:
        report = report.model_copy(update=await _run_with_old_tests(context, build, job, steps, change))
    failures = "\n".join(step.output for step in report.failed_steps)
    sources = [path for path in change.files if not test_files.is_test_file(path)]
    found = {
        "steps": [*report.steps, *skipped],
        "notes": list(build.notes),
        "change": change.model_copy(update={"files": change.files[:MAX_LISTED_FILES]}),
        "lacking": missing_dependencies(failures, sources) if spec.tests_from else [],
    }
    return report.model_copy(update=found)


async def _run_with_old_tests(
    context: JobContext, build: BuildEnvironment, job: RunJob, steps: list[VerifyStep], change: ChangeSummary
) -> dict[str, object]:
    spec, started = job.spec, time.monotonic()
    own = await in_thread(_own_tests, context.mirror, spec, change, build.toolchain)
    setup, reports = await _run_steps(context, build, job, steps, own)
    own = own_tests.confirmed(own, [name for step in reports if step.tests for name in step.order])
    if job.recipe.services or not all(step.apart for step in reports):  # what a service holds is not seen
        own = own._replace(old=None)
    found: dict[str, object] = {"setup": setup, "steps": reports, "own_tests": own.changed}
    spent = time.monotonic() - started
    if not own.changed or any(step.outcome != "passed" for step in reports):
        return found
    if own.old == []:
        found["old_tests_pass"] = True
    elif spent < job.timeout * RERUN_WITHIN:
        await context.heading("The base's tests, as they were")
        as_base = spec.model_copy(update={"tests_from": change.merge_base})
        overlay, _ = await in_thread(_overlay, context.mirror, as_base, build.toolchain)
        assert overlay
        limit = min(spent * OLD_TESTS_FACTOR + OLD_TESTS_SECONDS, job.timeout * OLD_TESTS_WITHIN - spent)
        found |= await old_tests.run(build, spec.commit, overlay, steps, reports, own, limit)
    return found


async def _run_steps(
    context: JobContext,
    build: BuildEnvironment,
    job: RunJob,
    steps: list[VerifyStep],
    own: own_tests.OwnTests,
) -> tuple[StepReport | None, list[StepRun]]:
    """Set-up's report, and those of the steps."""
    spec, started = job.spec, time.monotonic()
    overlay, homeless = await in_thread(_overlay, context.mirror, spec, build.toolchain)
    checkout = await build.clean_checkout(spec.commit, overlay)
    setup = await build.set_up(checkout, spec.commit, overlay.edited if overlay else ())
    if setup and setup.outcome == "failed":
        return setup, []
    tracked = context.mirror.tree(spec.commit).files if own.changed else []
    times = await in_thread(_times, checkout.workdir, tracked)
    reports = await build.run_steps(
        checkout, steps, spec.only, watched=[*own.changed, *own.new_in_python], sources=own.sources
    )
    # A test may have rewritten another's data.
    if times != await in_thread(_times, checkout.workdir, tracked):
        reports = [step.model_copy(update={"apart": False}) for step in reports]
    reports = await artifacts.keep(context, spec, checkout.workdir, steps, reports)
    if spec.commit == job.config_commit and overlay is None:
        await build.keep_builds()
    # A second run that ran out of time would turn a failure that can be fixed into a crash.
    if time.monotonic() - started < job.timeout * RERUN_WITHIN:
        reports = flaky.combined(
            reports, await _once_more(context, build, spec, checkout, overlay, steps, reports)
        )
    if homeless and spec.commit == spec.base:  # tests inside code that the base lacks cannot load there
        reports = [step.with_tests(unloaded=[""]) for step in reports]
    return setup, reports


async def _once_more(
    context: JobContext,
    build: BuildEnvironment,
    spec: RunSpec,
    checkout: SandboxSpec,
    overlay: Overlay | None,
    steps: list[VerifyStep],
    first: list[StepRun],
) -> list[StepRun]:
    doubtful = [index for index, step in enumerate(first) if flaky.may_be_chance(step)]
    failed = flaky.failed_tests(first)
    # Someone waits for this one, which alone names no platform. Its suite never runs twice.
    before_the_agent = spec.step == "baseline" and spec.runs_on is None
    if not doubtful or (before_the_agent and not failed):
        return []
    await context.heading("Once more, to tell a failure from a flaky test")
    steps = steps[: doubtful[-1] + 1]
    if spec.tests_old_code:
        # On the old code a test that passes alone is no proof, and what the first run left earns the change nothing.
        return await build.run_steps(checkout, steps, failed)

    async def from_scratch(only: Sequence[str]) -> list[StepRun]:
        """The first run may have left behind just what makes a second one pass."""
        clean = await build.start_over(spec.commit, overlay)
        return await build.run_steps(clean, steps, only) if clean else []

    if before_the_agent or spec.only:
        return await from_scratch(failed if before_the_agent else spec.only)
    return await flaky.failed_ones_first(first, from_scratch)


def _own_tests(
    mirror: Mirror, spec: RunSpec, change: ChangeSummary, toolchain: Toolchain
) -> own_tests.OwnTests:
    if spec.tests_from or spec.extra_test or spec.only or not change.merge_base:
        return own_tests.UNKNOWN
    before, after = mirror.tree(change.merge_base), mirror.tree(spec.commit)
    return own_tests.candidates(before, after, change.test_files, change.files, _commands(toolchain))


def _times(workdir: Path, paths: Sequence[str]) -> list[int | None]:
    return [
        os.lstat(workdir / path).st_mtime_ns if os.path.lexists(workdir / path) else None for path in paths
    ]


def _overlay(mirror: Mirror, spec: RunSpec, toolchain: Toolchain) -> tuple[Overlay | None, list[str]]:
    """Also the files whose tests have no place in the checkout."""
    if spec.extra_test:
        return Overlay(
            spec.commit, [], {files.inside_path(spec.extra_test.path): spec.extra_test.content.encode()}
        ), []
    if spec.tests_from is None:
        return None, []
    own, other = mirror.tree(spec.commit), mirror.tree(spec.tests_from)
    # Those that were deleted or moved go too: an old copy beside the new one could fail by itself.
    differing = sorted({path for path, _ in own.blob_ids.items() ^ other.blob_ids.items()})
    tests = test_files.tests_of(own, other, differing, _commands(toolchain))
    return Overlay(spec.tests_from, tests.whole, tests.mixed), tests.homeless


def _commands(toolchain: Toolchain) -> list[str]:
    return [str(step.run) for step in toolchain.steps]


def describe_change(mirror: Mirror, base: str, commit: str, toolchain: Toolchain) -> ChangeSummary:
    merge_base = mirror.merge_base(base, commit)
    if merge_base is None:
        raise JobFailed(FailureKind.UNSUPPORTED, "The branch has no history in common with its base.")
    changed = mirror.changed_files(merge_base, commit)
    paths = sorted({path for file in changed for path in (file.old_path, file.path)})
    before, after, commands = mirror.tree(merge_base), mirror.tree(commit), _commands(toolchain)
    tests = {
        *test_files.tests_of(before, after, paths, commands).paths,
        *test_files.tests_of(after, before, paths, commands).paths,
    }
    return ChangeSummary(
        merge_base=merge_base,
        files=paths,
        added_lines=sum(file.added for file in changed),
        removed_lines=sum(file.removed for file in changed),
        test_files=sorted(tests)[:MAX_LISTED_FILES],
        base_has_tests=test_files.has_tests(before) or not tests.isdisjoint(before.files),
        concerns=test_files.concerns(before, after, paths, commands),
    )
