"""The part of a CI log that says why it failed."""

import re
from collections import deque
from collections.abc import AsyncIterator

from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.github import models
from launchrail_bot.github.client import chunks, redirect_target
from launchrail_bot.github.errors import Rejected
from launchrail_bot.github.session import Session
from launchrail_bot.notices import CiFinished
from launchrail_protocol.text import clean

MAX_LOG_BYTES = 200 * 2**20
MAX_LINE_BYTES = 1_000
MAX_EXCERPT_LINES = 200
MAX_EXCERPT_CHARS = 16_000
TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?")


class _Step(models.Model):
    name: str
    conclusion: str = ""


class _Job(models.Model):
    steps: list[_Step] = []


async def _lines(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    rest, size = b"", 0
    async for chunk in body:
        *lines, rest = (rest + chunk).split(b"\n")
        rest = rest[:MAX_LINE_BYTES]
        for line in lines:
            yield line[:MAX_LINE_BYTES]
        if (size := size + len(chunk)) > MAX_LOG_BYTES:
            break
    yield rest


async def failing_part(body: AsyncIterator[bytes]) -> str:
    """The step that holds the last error, up to that error. Clean-up steps fill the log's true end."""
    failing: deque[bytes] = deque(maxlen=MAX_EXCERPT_LINES)
    recent: deque[bytes] = deque(maxlen=MAX_EXCERPT_LINES)
    new_step = False
    async for line in _lines(body):
        if b"##[group]Run " in line:
            recent.clear()
            new_step = True
        recent.append(line)
        if b"##[error]" in line:
            if new_step:
                failing.clear()
            failing += recent
            recent.clear()
            new_step = False
    text = "\n".join(
        TIMESTAMP.sub("", clean(line.decode(errors="replace")).rstrip("\n")) for line in failing or recent
    )
    return text.strip()[-MAX_EXCERPT_CHARS:]


async def _job_log(session: Session, job: int) -> str:
    response = await session.send("GET", f"actions/jobs/{job}/logs", stream=True, follow=False)
    try:
        if target := redirect_target(response):
            await response.aclose()
            response = await session.client.open(target)  # a signed link to storage: it gets no token
        return await failing_part(chunks(response)) if response.is_success else ""
    except ForgeUnavailable:
        return ""  # A firewall may admit GitHub but not its log storage.
    finally:
        await response.aclose()


async def _from_actions(session: Session, job: int) -> tuple[str, str]:
    """The failed step and the log. In Actions a job and its check run share their id."""
    step = ""
    try:
        steps = (await session.get(_Job, f"actions/jobs/{job}")).steps
        step = next((f"Failed step: {item.name}" for item in steps if item.conclusion == "failure"), "")
        return step, await _job_log(session, job)
    except Rejected:  # another CI, an expired log, or no permission to read it
        return step, ""


async def _check_output(session: Session, run: int) -> str:
    try:
        output = (await session.get(models.CheckRun, f"check-runs/{run}")).output
    except Rejected:
        return ""
    parts = (output.title, output.summary, output.text) if output else ()
    return "\n\n".join(filter(None, parts))


async def excerpt(session: Session, failure: CiFinished) -> str:
    session, step, text = session.to("ci"), "", ""
    if failure.check_run is not None:
        step, text = await _from_actions(session, failure.check_run)
        text = text or await _check_output(session, failure.check_run)
    parts = (f"Failed check: {failure.name}", step, (text or failure.detail)[:MAX_EXCERPT_CHARS])
    return "\n".join(filter(None, parts))
