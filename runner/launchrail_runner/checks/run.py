"""Runs one of a repository's commands in a sandbox and reports on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Self

from pydantic import Field

from launchrail_protocol.results import FailureKind, JobFailed, StepReport
from launchrail_runner.checks.output import Decoder, Transcript, excerpt
from launchrail_runner.checks.problems import extract
from launchrail_runner.checks.results import Reporters
from launchrail_runner.checks.results.step import StepResults
from launchrail_runner.containment.base import Process, Sandbox
from launchrail_runner.containment.output import read_chunks

Log = Callable[[str], Awaitable[None]]

CHUNK = 1024 * 1024
FEW_BYTES, GATHER_SECONDS = 256, 0.05  # a suite prints a dot for each test
NO_TESTS = 5  # the exit code of pytest, and of unittest from Python 3.12
CARGO_RAN_A_TARGET = "error: test failed, to rerun pass"


class StepRun(StepReport):
    """With what only the runner needs."""

    apart: bool = Field(default=False, exclude=True)  # the watched tests had no effect on the others
    order: list[str] = Field(default=[], exclude=True)  # in which the tests ran

    def with_tests(self, **changes: list[str]) -> Self:
        return self.model_copy(update={"tests": self.tests and self.tests.model_copy(update=changes)})


async def run_command(
    sandbox: Sandbox,
    name: str,
    command: str | list[str],
    log: Log,
    *,
    workdir: Path,
    env: Mapping[str, str] | None = None,
    junit: str | None = None,
    reporters: Reporters | None = None,
    end_after: float | None = None,
) -> StepRun:
    """It fails by its exit code or by its tests' results. Cancelling kills the command."""
    results = await asyncio.to_thread(StepResults, workdir, reporters, junit)
    transcript = Transcript()
    started = time.monotonic()
    process = await start(sandbox, command, env)
    ending = asyncio.create_task(_end(process, end_after, log)) if end_after else None
    try:
        exit_code = await follow(process, transcript, log)
    except BaseException:
        await process.kill()
        raise
    finally:
        if ending:
            ending.cancel()
    seconds, output = time.monotonic() - started, transcript.text()
    found = await asyncio.to_thread(results.gather, output, exit_code)
    for refusal in found.refusals:
        await log(f"{refusal}\n")
    began = found.tests or CARGO_RAN_A_TARGET in output
    if reporters and reporters.only and exit_code and began and not found.problems:
        # Such as a coverage threshold, or a Cargo target with a harness of its own that takes no names.
        await log("No chosen test failed, but the command did. Running it with all tests.\n")
        with reporters.everything() as whole:
            env = {**whole, **(env or {})}
            return await run_command(
                sandbox,
                name,
                command,
                log,
                workdir=workdir,
                env=env,
                junit=junit,
                reporters=reporters,
                end_after=end_after,
            )
    report = StepRun(
        name=name,
        command=command if isinstance(command, str) else " ".join(command),
        outcome="passed",
        exit_code=exit_code,
        seconds=seconds,
        tests=found.tests,
        apart=found.apart,
        order=found.order,
    )
    ran_nothing = exit_code == NO_TESTS and found.tests is not None and not found.tests.passed
    if (exit_code == 0 or ran_nothing) and not found.problems:
        return report
    printed = await asyncio.to_thread(extract, output, workdir, tests=found.tests is None)
    named = {problem.name for problem in found.problems}
    problems = [*found.problems, *(problem for problem in printed if problem.name not in named)]
    shown = await asyncio.to_thread(excerpt, output)
    return report.model_copy(update={"outcome": "failed", "output": shown, "problems": problems})


async def _end(process: Process, seconds: float, log: Log) -> None:
    await asyncio.sleep(seconds)
    await log(f"\nIt is still running after {seconds:.0f} s, and is ended.\n")
    await process.kill()


async def start(sandbox: Sandbox, command: str | list[str], env: Mapping[str, str] | None = None) -> Process:
    """With no input, so that a prompt ends and does not wait."""
    try:
        process = await sandbox.start(command, env=env, merge_stderr=True)
    except (OSError, ValueError) as error:
        raise JobFailed(FailureKind.SETUP, f"Cannot start `{command[:200]}`: {error}") from error
    process.stdin.close()
    return process


async def follow(process: Process, transcript: Transcript, log: Log) -> int:
    """Passes the output on, no faster than `log` takes it, and returns the exit code."""
    decoder = Decoder()

    async def emit(chunk: bytes, final: bool = False) -> None:
        if text := decoder.feed(chunk, final=final):
            transcript.add(text)
            await log(text)

    ended = asyncio.ensure_future(process.wait())
    try:
        async for chunk in read_chunks(process.stdout, ended, CHUNK):
            await emit(chunk)
            if len(chunk) < FEW_BYTES:
                await asyncio.wait([ended], timeout=GATHER_SECONDS)
        await emit(b"", final=True)
        return await ended
    finally:
        ended.cancel()
