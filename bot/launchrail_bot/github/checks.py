"""Our check runs."""

from collections import Counter
from typing import Any

from launchrail_bot.github import models
from launchrail_bot.github.client import parse_reply
from launchrail_bot.github.session import Session
from launchrail_bot.github.text_filter import filter_payload
from launchrail_bot.missions.facts import Annotation, CheckRun

ANNOTATIONS_PER_REQUEST = 50
MAX_ANNOTATIONS = 500
MAX_BUTTONS = 3


class _Shown(models.Model):
    path: str
    start_line: int
    message: str = ""

    def key(self) -> tuple[str, int, str]:
        return self.path, self.start_line, self.message.strip()


def _annotation(annotation: Annotation) -> dict[str, Any]:
    line = max(annotation.line, 1)
    return {
        "path": annotation.path,
        "start_line": line,
        "end_line": line,
        "annotation_level": annotation.level,
        "title": annotation.title,
        "message": annotation.message.strip() or annotation.title or annotation.level,
    }


def _payload(check: CheckRun, details_url: str | None, annotations: list[dict[str, Any]]) -> dict[str, Any]:
    output: dict[str, Any] = {"title": check.title, "summary": check.summary, "text": check.text}
    if annotations:
        output["annotations"] = annotations
    payload: dict[str, Any] = {
        "name": check.name,
        "status": "completed" if check.conclusion else "in_progress",
        "output": output,
        "actions": [
            {"identifier": button.action, "label": button.label, "description": button.description}
            for button in check.buttons[:MAX_BUTTONS]
        ],
    }
    if check.conclusion:
        payload["conclusion"] = check.conclusion
    if details_url:
        payload["details_url"] = details_url
    return payload


async def runs_on(session: Session, commit: str, **filters: str | int) -> list[models.CheckRun]:
    """Oldest first."""
    listed = session.each(models.CheckRun, f"commits/{commit}/check-runs", filters, "check_runs")
    return sorted([run async for run in listed], key=lambda run: run.id)


async def _ours(session: Session, commit: str, **filters: str) -> list[models.CheckRun]:
    runs = await runs_on(session, commit, app_id=session.app_id, **filters)
    return [run for run in runs if run.belongs_to(session.app_id)]


async def _not_yet_shown(session: Session, run: int, wanted: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """GitHub adds annotations to those it has; it never replaces them."""
    shown = Counter([item.key() async for item in session.each(_Shown, f"check-runs/{run}/annotations")])
    missing = []
    for annotation in wanted:
        key = _Shown.model_validate(filter_payload(annotation)).key()
        if shown[key]:
            shown[key] -= 1
        else:
            missing.append(annotation)
    return missing


async def show_run(
    session: Session, check: CheckRun, marker: str, run: int | None, details_url: str | None, *, again: bool
) -> int:
    """Creates the check run, or updates `run`. The marker is its external id."""
    if run is None and again:
        earlier = await _ours(session, check.commit, check_name=check.name, filter="all")
        run = next((each.id for each in reversed(earlier) if each.external_id == marker), None)
    pending = [_annotation(item) for item in check.annotations[:MAX_ANNOTATIONS] if item.path]
    if pending and run is not None:
        pending = await _not_yet_shown(session, run, pending)
    while True:
        batch, pending = pending[:ANNOTATIONS_PER_REQUEST], pending[ANNOTATIONS_PER_REQUEST:]
        payload = _payload(check, details_url, batch)
        if run is None:
            payload |= {"head_sha": check.commit, "external_id": marker}
            run = parse_reply(models.Identified, await session.write("POST", "check-runs", payload)).id
        else:
            await session.write("PATCH", f"check-runs/{run}", payload)
        if not pending:
            return run
