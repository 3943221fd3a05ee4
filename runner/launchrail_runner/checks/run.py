"""Runs one of a repository's commands in a sandbox and reports on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from launchrail_protocol.results import FailureKind, JobFailed, Problem, StepReport
from launchrail_runner.checks.output import Decoder, Transcript, excerpt
from launchrail_runner.checks.problems import extract
from launchrail_runner.checks.problems.junit import JUnitReports
from launchrail_runner.containment.base import Process, Sandbox
from launchrail_runner.containment.output import read_chunks

Log = Callable[[str], Awaitable[None]]

CHUNK = 1024 * 1024


async def run_command(
    sandbox: Sandbox,
    name: str,
    command: str | list[str],
    log: Log,
    *,
    workdir: Path,
    env: Mapping[str, str] | None = None,
    junit: str | None = None,
) -> StepReport:
    """The exit code alone decides the outcome. Cancelling kills the command."""
    reports = await asyncio.to_thread(JUnitReports, workdir, junit) if junit else None
    transcript = Transcript()
    started = time.monotonic()
    process = await start(sandbox, command, env)
    try:
        exit_code = await follow(process, transcript, log)
    except BaseException:
        await process.kill()
        raise
    report = StepReport(
        name=name,
        command=command if isinstance(command, str) else " ".join(command),
        outcome="passed",
        exit_code=exit_code,
        seconds=time.monotonic() - started,
    )
    if exit_code == 0:
        return report
    output = transcript.text()
    reported: list[Problem] = []
    if reports:
        reported, refusals = await asyncio.to_thread(reports.read)
        for refusal in refusals:
            await log(f"{refusal}\n")
    problems = await asyncio.to_thread(extract, output, workdir, reported)
    shown = await asyncio.to_thread(excerpt, output)
    return report.model_copy(update={"outcome": "failed", "output": shown, "problems": problems})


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
        await emit(b"", final=True)
        return await ended
    finally:
        ended.cancel()
