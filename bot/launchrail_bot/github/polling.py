"""Notices without webhooks. Every request is conditional, so a quiet repository costs little quota.

An ETag holds only for the token that got it. With each new token everything is read again, and must yield nothing new.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self, TypeVar
from urllib.parse import quote

import httpx
import structlog
from pydantic import BaseModel

from launchrail_bot.forge import ForgeError, ForgeRefused
from launchrail_bot.github import models, to_notices
from launchrail_bot.github.app import GitHubApp
from launchrail_bot.github.client import PAGE_SIZE, M, Params, pages, parse_items, parse_reply
from launchrail_bot.github.errors import GONE, RateLimited, Rejected
from launchrail_bot.github.last_edit import last_edit
from launchrail_bot.inputs.mentions import may_address_us
from launchrail_bot.notices import BranchChanged, Commented, Labelled, Notice, Repository, Reviewed, Thread

log = structlog.get_logger()

OVERLAP_SECONDS = 120  # GitHub may list an item later than one that is newer
SUBMIT_SECONDS = 2  # an inline comment is stamped again as its review is submitted
NO_SUCH_COMMIT = 422
DELETED = "deleted"
TO_CHECK = "pulls to check"
PULLS_A_PAGE = 20  # each is large, and a round seldom finds more


class Position(BaseModel):
    """How far one list or object has been read."""

    etag: str | None = None
    newest: float = 0.0
    seen: list[str] = []


class Cursor(BaseModel):
    """Store it in the same transaction as the notices that came with it."""

    started: float
    changes: int = 0  # numbers the changes of branches, which have no id of their own
    places: dict[str, Position] = {}
    failing: dict[str, str] = {}  # why the last round could not read these

    @classmethod
    def starting_at(cls, time: float) -> Self:
        return cls(started=int(time))  # GitHub's times are whole seconds


@dataclass(frozen=True)
class Watched:
    """What a repository's live missions wait on."""

    branches: Sequence[str] = ()  # pushed ones only: a 404 costs quota every time
    heads: Sequence[str] = ()  # commits whose CI matters
    pulls: Mapping[int, float] = field(default_factory=dict)  # each with the time from which reviews count
    deployments: Sequence[int] = ()
    checks_pulls_since: float | None = None
    only_checked: Sequence[int] = ()  # of the pulls, those whose requested changes go to no agent
    asking: Sequence[int] = ()  # threads on which any comment may be the answer to a question


class _Event(models.Model):
    id: int
    event: str
    created_at: models.Time
    actor: models.User | None = None
    label: models.Named | None = None
    issue: models.Issue | None = None


F = TypeVar("F", bound=models.Comment | _Event)


async def poll(
    app: GitHubApp, repository: Repository, cursor: Cursor, watched: Watched
) -> tuple[list[Notice], Cursor]:
    """What cannot be read is named in the cursor's `failing`, and holds up nothing else. Raises RateLimited."""
    current = _Round(app, repository, cursor, watched)
    read = current.read
    acted = await read("comments", current.comments())
    acted += await read("review comments", current.inline_comments())
    acted += await read("labels and closed issues", current.events())
    changed: list[Notice] = []
    if watched.pulls or watched.checks_pulls_since:
        changed += await read("pull requests", current.pulls())
    for number, since in watched.pulls.items():
        acted += await read(f"the reviews of #{number}", current.reviews(number, since))
    for name in dict.fromkeys(watched.branches):
        changed += await read(f"the branch {name}", current.branch(name))
    for commit in dict.fromkeys(watched.heads):
        changed += await read(f"the checks on {commit[:7]}", current.check_runs(commit))
        changed += await read(f"the statuses of {commit[:7]}", current.statuses(commit))
    for deployment in watched.deployments:
        changed += await read(f"deployment {deployment}", current.deployment(deployment))
    acted.sort(key=lambda notice: getattr(notice, "at", 0.0))
    return changed + acted, current.after


def _for_checks(request: models.PullRequest) -> str:
    """All that `check_pull_requests` goes by."""
    labels = [label.name for label in request.labels]
    return f"{request.number} {request.state} {request.draft} {request.head.sha} {request.base.ref} {labels}"


class _Round:
    """One round over one repository. What is no longer watched drops out of the cursor."""

    def __init__(self, app: GitHubApp, repository: Repository, cursor: Cursor, watched: Watched) -> None:
        # One read-only token for the installation: a token each would be a burst of a hundred mints.
        self._session = app.session(repository.installation, None, repository.name, "watch")
        self._app = app
        self._repository = repository
        self._watched = watched
        self._before = cursor
        self._threads: dict[int, Thread | None] = {}
        self.after = Cursor(started=cursor.started, changes=cursor.changes)

    async def read(self, what: str, part: Awaitable[list[Notice]]) -> list[Notice]:
        """A part that fails keeps its old position, so it catches up once it works."""
        earlier = set(self.after.places)
        with self._noting_failure(what):
            return await part
        for path in self.after.places.keys() - earlier:
            self.after.places[path] = self._before.places.get(path, Position())
        return []

    @contextmanager
    def _noting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except RateLimited:
            raise
        except ForgeError as error:
            self.after.failing[what] = str(error)

    # What people did

    async def comments(self) -> list[Notice]:
        order = {"sort": "created", "direction": "desc"}
        return await self._feed(
            models.Comment, "issues/comments", order, lambda c: c.created_at, self._comment
        )

    async def inline_comments(self) -> list[Notice]:
        # By update, because one drafted in a review appears long after it was created.
        order = {"sort": "updated", "direction": "desc"}
        return await self._feed(models.Comment, "pulls/comments", order, lambda c: c.updated_at, self._inline)

    async def events(self) -> list[Notice]:
        return await self._feed(_Event, "issues/events", {}, lambda event: event.created_at, self._event)

    async def _may_concern_us(self, comment: models.Comment) -> bool:
        """Each that passes costs a request for its thread."""
        if comment.user.is_bot:
            return False
        awaited = comment.in_reply_to_id is not None or comment.thread_number in self._watched.asking
        return awaited or (
            may_address_us(comment.body) and may_address_us(comment.body, await self._app.slug())
        )

    async def _comment(self, comment: models.Comment) -> Sequence[Notice]:
        if await self._may_concern_us(comment) and (thread := await self._thread(comment.thread_number)):
            edited = comment.updated_at > comment.created_at
            return to_notices.commented(self._repository, thread, comment, edited=edited)
        return []

    async def _inline(self, comment: models.Comment) -> Sequence[Notice]:
        if not await self._may_concern_us(comment):
            return []
        number, review_id = comment.thread_number, comment.pull_request_review_id
        path = f"pulls/{number}/reviews/{review_id}"
        review = await self._session.find(models.Review, path) if review_id else None
        posted = max(comment.created_at, (review and review.submitted_at) or 0.0)
        looked_after = number in self._watched.pulls and number not in self._watched.only_checked
        part_of_round = review and review.requests_changes and looked_after
        if posted >= self._before.started and not part_of_round and (thread := await self._thread(number)):
            edited = comment.updated_at > posted + SUBMIT_SECONDS
            return to_notices.commented(self._repository, thread, comment, edited=edited)
        return []

    async def _event(self, event: _Event) -> Sequence[Notice]:
        if event.issue is None:
            return []
        thread, repository = event.issue.thread(), self._repository
        if event.event == "labeled" and event.actor and event.label:
            return to_notices.labelled(repository, thread, event.actor, event.label.name, event.created_at)
        if event.event == "closed" and not thread.is_pull:
            return to_notices.closed(repository, thread.number, event.created_at)
        if event.event == "removed_from_merge_queue":
            key = f"dequeued:{event.id}"
            return [
                BranchChanged(key=key, repository=repository, branch="", pull=thread.number, dequeued=True)
            ]
        return []

    async def reviews(self, number: int, since: float) -> list[Notice]:
        path = f"pulls/{number}/reviews"
        found: list[Notice] = []
        for review in await self._list(models.Review, path):
            recent = (review.submitted_at or 0.0) >= max(int(since), self._before.started)
            if recent and to_notices.asks_for_work(review) and (thread := await self._thread(number)):
                found += to_notices.reviewed(self._repository, thread, review)
            if recent:
                found += to_notices.approved(self._repository, number, review)
        return [await self._with_edits(act) for act in self._unseen(path, found)]

    async def _with_edits(self, act: Notice) -> Notice:
        """A thread is read some time after the act, and its author may have rewritten it in between."""
        if not isinstance(act, Commented | Labelled | Reviewed):
            return act
        if act.thread.author == act.sender.login or act.thread.author.endswith("[bot]"):
            return act  # besides its author, only people with write access can edit it
        try:
            edited = await last_edit(self._session, act.thread.number) >= act.at
        except ForgeRefused as refusal:
            log.warning("cannot tell whether a thread was edited, so it counts as edited", cause=str(refusal))
            edited = True
        return act.model_copy(update={"thread": act.thread.model_copy(update={"edited": edited})})

    # What missions wait on

    async def pulls(self) -> list[Notice]:
        """From one list, because a pull request's own page changes with every push to its base."""
        order: Params = {"state": "all", "sort": "updated", "direction": "desc", "per_page": PULLS_A_PAGE}
        response = await self._conditional("pulls", order)
        position, watched = self.after.places["pulls"], self._watched.pulls
        before = {int(each.split()[0]): each for each in position.seen}
        now = {number: before.get(number, str(number)) for number in watched}
        since = min(filter(None, [*watched.values(), self._watched.checks_pulls_since]), default=0)
        cutoff = max(self._before.started, int(since), position.newest - OVERLAP_SECONDS)
        listed = (
            await self._newest(models.PullRequest, response, lambda it: it.updated_at or 0, cutoff)
            if response
            else []
        )
        for each in listed:
            position.newest = max(position.newest, each.updated_at or 0)
            if each.number in now:
                now[each.number] = f"{each.number} {each.state} {each.head.sha} {each.base.ref}"
        position.seen = list(now.values())
        return self._to_check(listed, cutoff) + [
            BranchChanged(key=self._next_key(), repository=self._repository, branch="", pull=number)
            for number in watched
            if now[number] != before.get(number)
        ]

    def _to_check(self, listed: list[models.PullRequest], cutoff: float) -> list[Notice]:
        if self._watched.checks_pulls_since is None:
            return []
        before = self._before.places.get(TO_CHECK, Position())
        cutoff = max(cutoff, self._watched.checks_pulls_since)
        recent = {_for_checks(each): each for each in reversed(listed) if (each.updated_at or 0) >= cutoff}
        self.after.places[TO_CHECK] = Position(seen=list(recent)) if recent else before
        new = [each for state, each in recent.items() if state not in before.seen]
        return [notice for each in new for notice in to_notices.pull_updated(self._repository, each)]

    async def branch(self, name: str) -> list[Notice]:
        path = f"branches/{quote(name)}"
        response = await self._if_changed(path)
        if response is not None:
            head = parse_reply(models.BranchDetail, response).commit.sha
            return self._if_moved(path, name, head)
        position = self.after.places[path]
        return [] if position.etag else self._if_moved(path, name, None)

    async def check_runs(self, commit: str) -> list[Notice]:
        path = f"commits/{commit}/check-runs"
        runs = await self._list(models.CheckRun, path, "check_runs")
        found = [n for run in runs for n in to_notices.check_finished(self._repository, run, self._app.id)]
        return self._unseen(path, found)

    async def statuses(self, commit: str) -> list[Notice]:
        path = f"commits/{commit}/status"
        statuses = await self._list(models.Status, path, "statuses")
        found = [n for each in statuses for n in to_notices.status_finished(self._repository, commit, each)]
        return self._unseen(path, found)

    async def deployment(self, deployment: int) -> list[Notice]:
        path = f"deployments/{deployment}/statuses"
        statuses = sorted(await self._list(models.DeploymentStatus, path), key=lambda status: status.id)
        found = [n for s in statuses for n in to_notices.deployment_finished(self._repository, deployment, s)]
        return self._unseen(path, found)

    # Reading

    async def _conditional(self, path: str, params: Params | None = None) -> httpx.Response | None:
        """None where nothing has changed."""
        position = self.after.places[path] = self._before.places.get(path, Position()).model_copy()
        response = await self._session.get_if_changed(path, position.etag, params)
        if response is not None:
            position.etag = response.headers.get("etag")
        return response

    async def _if_changed(self, path: str, params: Params | None = None) -> httpx.Response | None:
        """Also None, and without an ETag, where it is gone: that must not hold up commands."""
        try:
            return await self._conditional(path, params)
        except Rejected as refusal:
            if refusal.status not in (*GONE, NO_SUCH_COMMIT) and not refusal.says("not accessible"):
                raise
            self.after.places[path].etag = None
            return None

    async def _list(self, model: type[M], path: str, key: str | None = None) -> list[M]:
        """The whole list, or nothing where it has not changed."""
        response = await self._if_changed(path, {"per_page": PAGE_SIZE})
        if response is None:
            return []
        items = [
            item
            async for page in pages(response, self._session.send)
            for item in parse_items(model, page, key)
        ]
        if len(items) >= PAGE_SIZE:
            self.after.places[path].etag = None  # a full first page says nothing of the next
        return items

    async def _feed(
        self,
        model: type[F],
        path: str,
        order: Params,
        time_of: Callable[[F], float],
        notices_of: Callable[[F], Awaitable[Sequence[Notice]]],
    ) -> list[Notice]:
        """For the items of a newest-first list that have not been seen. One that fails stays unseen."""
        response = await self._conditional(path, {"per_page": PAGE_SIZE, **order})
        if response is None:
            return []
        position = self.after.places[path]
        cutoff = max(self._before.started, position.newest - OVERLAP_SECONDS)
        items = await self._newest(model, response, time_of, cutoff)
        recent: dict[str, F] = {str(item.id): item for item in reversed(items) if time_of(item) >= cutoff}
        seen = set(position.seen)
        found: list[Notice] = []
        for key, item in recent.items():
            if key not in seen:
                with self._noting_failure(f"{path}/{key}"):
                    found += [await self._with_edits(act) for act in await notices_of(item)]
                    seen.add(key)
        if failed := [time_of(item) for key, item in recent.items() if key not in seen]:
            position.etag, position.newest = None, max(position.newest, min(failed))
        else:
            position.newest = max([position.newest, *map(time_of, recent.values())])
        cutoff = position.newest - OVERLAP_SECONDS
        position.seen = [key for key, item in recent.items() if key in seen and time_of(item) >= cutoff]
        return found

    async def _newest(
        self, model: type[M], first: httpx.Response, time_of: Callable[[M], float], cutoff: float
    ) -> list[M]:
        """A newest-first list, up to the page that reaches back before `cutoff`."""
        items: list[M] = []
        async for page in pages(first, self._session.send):
            items += parse_items(model, page)
            if not items or time_of(items[-1]) < cutoff:
                break
        return items

    async def _thread(self, number: int) -> Thread | None:
        if number not in self._threads:
            issue = await self._session.find(models.Issue, f"issues/{number}")
            self._threads[number] = issue.thread() if issue else None
        return self._threads[number]

    def _unseen(self, path: str, notices: list[Notice]) -> list[Notice]:
        position = self.after.places[path]
        fresh = [notice for notice in notices if notice.key not in position.seen]
        position.seen = [*position.seen, *(notice.key for notice in fresh)]
        return fresh

    def _if_moved(self, path: str, branch: str, head: str | None) -> list[Notice]:
        position = self.after.places[path]
        was, position.seen = position.seen, [head or DELETED]
        if was == position.seen:
            return []
        before = next((each for each in was if each != DELETED), None)
        key = self._next_key()
        return [BranchChanged(key=key, repository=self._repository, branch=branch, head=head, before=before)]

    def _next_key(self) -> str:
        self.after.changes += 1
        return f"polled:{int(self.after.started)}:{self.after.changes}"
