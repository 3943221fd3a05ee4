"""The action's two steps: find the base, then check the change and report on it."""

import asyncio
import json
import os
import traceback
from pathlib import Path
from typing import Any

from launchrail import terminal
from launchrail.action import base, workflow
from launchrail.check import report, run
from launchrail.errors import Exit, Failure, Misuse
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.layout import bullets, folded, paragraphs, table
from launchrail_bot.markdown import code, line, outgoing
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.checks.base import PREFIX
from launchrail_bot.missions.facts import CheckRun

MAX_SUMMARY_BYTES = 1_000_000  # GitHub drops a larger one whole
LEVELS = {"failure": "error", "warning": "warning", "notice": "notice"}
CONCLUSIONS = {Exit.OK: "success", Exit.REFUSED: "failure", Exit.NEEDS_PERSON: "neutral"}


def main(step: str) -> int:
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        folder = Path(os.environ["GITHUB_WORKSPACE"], workflow.given("path")).resolve()
        return _find_base(folder, event) if step == "base" else _check(folder, event)
    except (Failure, ForgeRefused) as error:
        workflow.annotate("error", str(error), title="Launchrail could not check this")
    except Exception:  # its text may be a change's too
        workflow.annotate("error", traceback.format_exc(), title="Launchrail met an internal error")
    return Exit.USAGE


def _find_base(folder: Path, event: dict[str, Any]) -> int:
    commit = asyncio.run(base.find(folder, event, workflow.given("base"), workflow.given("token")))
    workflow.append("GITHUB_OUTPUT", f"commit={commit}")
    return Exit.OK


def _check(folder: Path, event: dict[str, Any]) -> int:
    review, pull = workflow.given("review").lower(), event.get("pull_request") or {}
    if review not in ("true", "false"):
        raise Misuse("`review` is `true` or `false`.")
    required = _required(review == "true")
    request = run.Request(
        folder,
        workflow.given("base"),
        review == "true",
        paragraphs(pull.get("title") or "", pull.get("body") or ""),
        commands={name: given for name in ("verify", "setup") if (given := workflow.given(name))},
        progress=terminal.say,
        log=lambda text: terminal.say(f"  {text}"),
    )
    terminal.say("::group::What ran")
    try:
        with workflow.no_commands():
            checks = asyncio.run(run.check(request))
    finally:
        terminal.say("::endgroup::")
    with workflow.no_commands():
        for text, _ in report.lines(checks):
            terminal.say(text)
    _annotate(checks, required)
    workflow.append("GITHUB_STEP_SUMMARY", outgoing(_summary(checks, required), MAX_SUMMARY_BYTES))
    workflow.append("GITHUB_OUTPUT", f"conclusion={CONCLUSIONS[report.exit_code(checks)]}")
    return Exit.REFUSED if any(_blocks(each, required) for each in checks) else Exit.OK


def _required(review: bool) -> set[str]:
    names = set(workflow.given("require").lower().replace(",", " ").split()) - {"none"}
    known = [each.name for each in CHECKS]
    if not names <= set(known):
        raise Misuse(f"`require` takes {', '.join(known)} or none, with commas between them.")
    if "review" in names and not review:
        raise Misuse("`require` names the review, which is off. Add `review: true`.")
    return {PREFIX + name for name in names}


def _blocks(check: CheckRun, required: set[str]) -> bool:
    """A step cannot be neutral, so a check that is required fails it, by the input or by agent.yml."""
    must_succeed = check.name in required or check.conclusion == "action_required"
    return check.conclusion != "success" and (must_succeed or report.exit_code([check]) is Exit.REFUSED)


def _annotate(checks: list[report.Checked], required: set[str]) -> None:
    """The verdicts go first, as GitHub shows only ten of each level."""
    for check in checks:
        if check.conclusion != "success":
            workflow.annotate(
                "error" if _blocks(check, required) else "warning", check.title, title=check.name
            )
    for check in checks:
        for each in check.annotations:
            workflow.annotate(
                LEVELS[each.level], each.message, file=each.path, line=each.line, title=each.title
            )


def _summary(checks: list[report.Checked], required: set[str]) -> str:
    """A check's summary and text are safe Markdown already."""
    rows, parts = [], []
    for check in checks:
        mark = (
            "Failed"
            if _blocks(check, required)
            else "Passed"
            if check.conclusion == "success"
            else "Worth a look"
        )
        rows.append((code(check.name), mark, line(check.title)))
        places = [
            f"{code(f'{it.path}:{it.line}')}: {line(it.title)}. {line(it.message, 400)}"
            for it in check.annotations
        ]
        output = folded("Details", check.text) if check.text else ""
        parts += [f"### {code(check.name)}", check.summary, bullets(places, len(places)), output]
    return paragraphs("## Launchrail", table(("Check", "Result", "What it found"), rows), *parts)
