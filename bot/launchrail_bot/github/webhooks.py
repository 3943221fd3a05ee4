"""Webhook deliveries: whether one is GitHub's, and what it tells."""

import hmac
import json
import re
from typing import Literal
from urllib.parse import parse_qs

from launchrail_bot import notices
from launchrail_bot.github import models, to_notices
from launchrail_bot.missions.facts import Person
from launchrail_bot.notices import Notice, Repository
from launchrail_protocol.wire import NO_COMMIT, Commit

Action = Literal["fix", "retry", "approve", "rerun"]

BUTTONS: dict[str, Action] = {"fix": "fix", "retry": "retry", "approve": "approve"}
PULL_CHANGES = ("closed", "reopened", "synchronize", "edited", "dequeued")
PULL_UPDATES = ("opened", "reopened", "synchronize", "edited", "ready_for_review", "labeled", "unlabeled")
REPOSITORY_CHANGES = ("renamed", "transferred", "publicized", "privatized", "edited", "unarchived")


class _Suite(models.Model):
    head_sha: Commit
    app: models.Identified


class _RequestedAction(models.Model):
    identifier: str


class _MergeGroup(models.Model):
    head_sha: Commit
    head_ref: str
    base_sha: Commit
    base_ref: str


class _Account(models.Model):
    html_url: str = ""


class _Installation(models.Model):
    id: int
    account: _Account | None = None


class _Payload(models.Model):
    """Every event's fields in one model. Each event has a few of them."""

    action: str = ""
    installation: _Installation
    repository: models.Repo | None = None
    repositories: list[models.Repo] = []
    repositories_added: list[models.Repo] = []
    sender: models.User | None = None
    issue: models.Issue | None = None
    pull_request: models.PullRequest | None = None
    comment: models.Comment | None = None
    review: models.Review | None = None
    label: models.Named | None = None
    check_run: models.CheckRun | None = None
    check_suite: _Suite | None = None
    requested_action: _RequestedAction | None = None
    deployment: models.Deployment | None = None
    deployment_status: models.DeploymentStatus | None = None
    merge_group: _MergeGroup | None = None
    ref: str = ""
    forced: bool = False
    before: Commit | None = None
    after: Commit | None = None
    sha: Commit | None = None


def signature_is_valid(secret: str | None, body: bytes, header: str | None) -> bool:
    """`header` is X-Hub-Signature-256. Without a secret nothing is valid."""
    if not secret or not header or not header.isascii():
        return False
    expected = hmac.digest(secret.encode(), body, "sha256").hex()
    return hmac.compare_digest(f"sha256={expected}", header.strip().lower())


def parse(event: str, delivery: str, body: bytes, app_id: int) -> list[Notice]:
    """Whatever is unknown, malformed or of no use gives an empty list."""
    try:
        data = _decode(body)
        payload = _Payload.model_validate(data)
        if event in ("installation", "installation_repositories"):
            return _installed(payload, delivery)
        if payload.repository is None:
            return []
        repository = payload.repository.repository(payload.installation.id)
        if event == "status" and payload.sha:
            return to_notices.status_finished(repository, payload.sha, models.Status.model_validate(data))
        if event == "merge_group":
            return _merge_group(payload, repository, delivery)
        return (
            _in_thread(event, payload, repository)
            or _on_check(event, payload, repository, delivery, app_id)
            or _changed(event, payload, repository, delivery)
        ) + _pull_updated(event, payload, repository)
    except (ValueError, OverflowError, RecursionError):
        return []


def _decode(body: bytes) -> object:
    text = body.decode("utf-8-sig", errors="replace")
    if not text.lstrip().startswith("{"):
        text = parse_qs(text, max_num_fields=10).get("payload", [""])[0]
    return json.loads(text)


def _in_thread(event: str, payload: _Payload, repository: Repository) -> list[Notice]:
    subject = payload.issue or payload.pull_request
    if subject is None:
        return []
    match event, payload.action:
        case "issue_comment" | "pull_request_review_comment", "created" if payload.comment:
            if payload.comment.user == models.GHOST or (
                event != "issue_comment" and not payload.comment.path
            ):
                return []
            return to_notices.commented(repository, subject.thread(), payload.comment)
        case "pull_request_review", "submitted" if payload.review:
            asked = to_notices.reviewed(repository, subject.thread(), payload.review)
            return asked + to_notices.approved(repository, subject.number, payload.review)
        case "issues" | "pull_request", "labeled" if payload.label and payload.sender and subject.updated_at:
            return to_notices.labelled(
                repository, subject.thread(), payload.sender, payload.label.name, subject.updated_at
            )
        case "issues", "closed" if payload.issue:
            at = payload.issue.closed_at or subject.updated_at
            return to_notices.closed(repository, subject.number, at) if at else []
        case "issues", "deleted" | "transferred":
            key = f"gone:{subject.number}"
            at = subject.updated_at or 0
            return [notices.IssueClosed(key=key, repository=repository, number=subject.number, at=at)]
    return []


def _on_check(
    event: str, payload: _Payload, repository: Repository, delivery: str, app_id: int
) -> list[Notice]:
    run, suite, sender = payload.check_run, payload.check_suite, payload.sender
    action: Action | None = None
    commit = ""
    match event, payload.action:
        case "check_run", "completed" if run:
            return to_notices.check_finished(repository, run, app_id)
        case "check_run", "requested_action" if run and run.belongs_to(app_id) and payload.requested_action:
            action, commit = BUTTONS.get(payload.requested_action.identifier), run.head_sha
        case "check_run", "rerequested" if run and run.belongs_to(app_id):
            action, commit = "rerun", run.head_sha
        case "check_suite", "rerequested" if suite and suite.app.id == app_id:
            action, commit = "rerun", suite.head_sha
    if action is None or sender is None or sender.is_bot:
        return []
    pressed = notices.ButtonPressed(
        key=f"button:{delivery}",  # a press has no id, but a redelivery keeps the delivery's
        repository=repository,
        sender=Person(login=sender.login),
        action=action,
        commit=commit,
        check=run.name if run else None,
        external_id=(run.external_id or None) if run else None,
    )
    return [pressed]


def _changed(event: str, payload: _Payload, repository: Repository, delivery: str) -> list[Notice]:
    key = f"{event}:{delivery}"
    if event == "push" and payload.ref.startswith("refs/heads/") and payload.after:
        branch = payload.ref.removeprefix("refs/heads/")
        before, head = (None if each == NO_COMMIT else each for each in (payload.before, payload.after))
        return [
            notices.BranchChanged(
                key=key, repository=repository, branch=branch, head=head, before=before, forced=payload.forced
            )
        ]
    if event == "pull_request" and payload.action in PULL_CHANGES and (pull := payload.pull_request):
        if payload.action == "edited" and payload.sender and payload.sender.is_bot:
            return []  # our own edit of the description
        return [
            notices.BranchChanged(
                key=key,
                repository=repository,
                branch=pull.head.ref,
                pull=pull.number,
                dequeued=payload.action == "dequeued",
            )
        ]
    if event == "pull_request_review_thread" and (pull := payload.pull_request):
        by_person = payload.sender and not payload.sender.is_bot
        return [notices.ThreadsChanged(key=key, repository=repository, pull=pull.number)] if by_person else []
    if event == "deployment_status" and (deployment := payload.deployment) and payload.deployment_status:
        return to_notices.deployment_finished(repository, deployment.id, payload.deployment_status)
    if event == "repository" and payload.action in REPOSITORY_CHANGES:
        return [notices.RepositoryChanged(key=key, repository=repository)]
    return []


def _pull_updated(event: str, payload: _Payload, repository: Repository) -> list[Notice]:
    if event == "pull_request" and payload.action in PULL_UPDATES and payload.pull_request:
        return to_notices.pull_updated(repository, payload.pull_request)
    return []


def _merge_group(payload: _Payload, repository: Repository, delivery: str) -> list[Notice]:
    group = payload.merge_group
    pull = re.search(r"/pr-([0-9]{1,9})-[0-9a-f]+$", group.head_ref) if group else None
    if not (group and pull and payload.action in ("checks_requested", "destroyed")):
        return []
    notice = notices.MergeGroupChanged(
        key=f"merge_group:{delivery}",
        repository=repository,
        sender=Person(login=(payload.sender or models.GHOST).login),
        destroyed=payload.action == "destroyed",
        pull=int(pull[1]),
        branch=group.head_ref.removeprefix("refs/heads/"),
        commit=group.head_sha,
        base_branch=group.base_ref.removeprefix("refs/heads/"),
        base=group.base_sha,
    )
    return [notice]


def _installed(payload: _Payload, delivery: str) -> list[Notice]:
    account = payload.installation.account
    if payload.action not in ("created", "added") or account is None or not account.html_url:
        return []
    web_url = account.html_url.rpartition("/")[0]
    found: list[Notice] = []
    for repo in payload.repositories + payload.repositories_added:
        repo.html_url = f"{web_url}/{repo.full_name}"
        repository = repo.repository(payload.installation.id)
        found.append(notices.RepositoryChanged(key=f"installed:{delivery}:{repo.id}", repository=repository))
    return found
