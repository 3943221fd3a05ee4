"""Pull requests, their reviews, and merging."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tests.support.github import merge_queue, payloads
from tests.support.github.errors import Json, Refusal, invalid
from tests.support.github.gitdir import ZERO, Files
from tests.support.github.locking import changes
from tests.support.github.protection import unverified
from tests.support.github.threads import Issue, IssueEvent, Post, checked_body, checked_comment

if TYPE_CHECKING:
    from tests.support.github.repository import Repository

CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)", re.I)
NOT_PROSE = re.compile(r"<!--.*?-->|(`+).*?\1", re.S)
PASSING = ("success", "neutral", "skipped")
REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class Review(Post):
    def __init__(self, pull: Pull, author: str, state: str, body: str) -> None:
        super().__init__(pull.repo, author, checked_body("PullRequestReview", body))
        self.pull = pull
        self.state = state
        self.commit = pull.head_sha
        self.comments: list[ReviewComment] = []


class ReviewComment(Post):
    def __init__(self, review: Review, path: str, line: int, body: str, parent: ReviewComment | None) -> None:
        super().__init__(review.repo, review.author, checked_comment(body))
        self.review = review
        self.path = path
        self.line = line
        self.parent = parent
        self.start_line: int | None = None
        self.resolved_by: str | None = None

    @property
    def outdated(self) -> bool:
        def text_at(commit: str) -> list[str]:
            return (self.repo.read(commit, self.path) or "").split("\n")

        return text_at(self.review.commit)[self.line - 1] not in text_at(self.review.pull.head_sha)

    @changes
    def resolve(self, by: str | None) -> None:
        """`None` opens the conversation again."""
        sender, self.resolved_by = by or self.resolved_by or self.author, by
        fields = {"pull_request": payloads.pull_in_brief(self.review.pull)}
        self.repo.announce("pull_request_review_thread", "resolved" if by else "unresolved", sender, fields)

    def __repr__(self) -> str:
        return f"ReviewComment({self.author!r}, {self.path}:{self.line}, {self.body!r})"

    @property
    def replies(self) -> list[ReviewComment]:
        return [comment for comment in self.review.pull.review_comments if comment.parent is self]

    @changes
    def reply(self, by: str, body: str) -> ReviewComment:
        """As on GitHub, each reply comes in an empty review of its own."""
        inline = [(self.path, self.line, body)]
        return self.review.pull.review(by, "COMMENT", "", inline, reply_to=self.parent or self).comments[0]


class Pull(Issue):
    def __init__(
        self,
        repo: Repository,
        author: str,
        title: str,
        body: str | None,
        branch: str,
        base: str,
        head_sha: str,
        draft: bool,
        from_fork: bool,
    ) -> None:
        super().__init__(repo, author, title, body)
        self.branch = branch
        self.base = base
        self.head_sha = head_sha
        self.base_sha = repo.commit_at(base)  # as on GitHub, it follows the base only when the head moves
        self.draft = draft
        self.from_fork = from_fork
        self.fork_pushed_at = self.created_at - 60
        self.queued = False
        self.group: merge_queue.Group | None = None
        self.auto_merge_by: str | None = None  # only shown: the stand-in never merges by itself
        self.merge_commit: str | None = None
        self.merged_by: str | None = None
        self.requested_reviewers: list[str] = []
        self.reviews: list[Review] = []
        self.mergeable: bool | None = None  # as last computed
        self._reads_since_change = 0

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def merged(self) -> bool:
        return self.merge_commit is not None

    @property
    def head_label(self) -> str:
        return f"{self.author if self.from_fork else self.repo.owner}:{self.branch}"

    @property
    def review_comments(self) -> list[ReviewComment]:
        return [comment for review in self.reviews for comment in review.comments]

    @property
    def patches(self) -> dict[str, str]:
        """By file, its hunks."""
        span = f"{self.base_sha}...{self.head_sha}"
        paths = self.repo.store.text("diff", "--name-only", "-z", span).split("\0")
        diffs = {path: self.repo.store.text("diff", span, "--", path) for path in filter(None, paths)}
        return {path: "".join(diff.partition("\n@@")[1:]).strip() for path, diff in diffs.items()}

    def pull_links(self) -> Json:
        return payloads.pull_links(self)

    def announce(self, action: str, by: str, extra: Json | None = None) -> None:
        if action != "opened":
            self.touch()
        if action in ("opened", "synchronize", "reopened"):
            events = ("pull_request", "pull_request_target")
            self.repo.triggers += [(event, self.base, self.head_sha) for event in events]
        fields = {"number": self.number, "pull_request": payloads.pull(self)}
        self.repo.announce("pull_request", action, by, fields | (extra or {}))

    @changes
    def push(self, by: str, files: Files, message: str = "Change files") -> str:
        """One more commit on the head, also where that is in a fork."""
        if not self.from_fork:
            return self.repo.commit(by, self.branch, files, message)
        sha = self.repo.write_commit(by, self.head_sha, files, message)
        self.fork_pushed_at = self.repo.world.now()
        self._synchronize(by, sha)
        return sha

    def branch_moved(self, by: str, branch: str, sha: str) -> None:
        is_head = branch == self.branch and not self.from_fork
        if sha == ZERO and (is_head or branch == self.base):
            self.close(by)
        elif is_head:
            self._synchronize(by, sha)
        elif branch == self.base:
            self.mergeable, self._reads_since_change = None, 0

    def _synchronize(self, by: str, sha: str) -> None:
        if self.group:
            self.group.destroy("dequeued")
        before, self.head_sha = self.head_sha, sha
        self.base_sha = self.repo.commit_at(self.base)
        self.mergeable, self._reads_since_change, self.queued = None, 0, False
        self.repo.set_ref(f"refs/pull/{self.number}/head", sha)
        self.announce("synchronize", by, {"before": before, "after": sha})

    @changes
    def reopen(self, by: str) -> None:
        sha = self.head_sha if self.from_fork else self.repo.branches().get(self.branch)
        if self.merged or not sha:
            raise invalid("PullRequest", "state")
        super().reopen(by)
        if sha != self.head_sha:
            self._synchronize(by, sha)

    @changes
    def retarget(self, by: str, base: str) -> None:
        old = {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}
        self.base, self.base_sha = base, self.repo.commit_at(base)
        self.announce("edited", by, {"changes": {"base": old}})

    @changes
    def mark_ready(self, by: str) -> None:
        if self.draft:
            self.draft = False
            self.record("ready_for_review", by)

    @changes
    def request_review(self, by: str, login: str) -> None:
        if login.lower() == self.author.lower():
            raise Refusal(422, "Review cannot be requested from pull request author.")
        if login.lower() not in (*self.repo.roles, self.repo.owner.lower()):
            raise Refusal(
                422,
                "Reviews may only be requested from collaborators. One or more of the users or teams you "
                f"specified is not a collaborator of the {self.repo.name} repository.",
            )
        if login not in self.requested_reviewers:
            self.requested_reviewers.append(login)
            self.announce(
                "review_requested", by, {"requested_reviewer": payloads.user(self.repo.world, login)}
            )

    @changes
    def review(
        self,
        by: str,
        event: str,
        body: str = "",
        comments: Sequence[tuple[str, int, str]] = (),
        reply_to: ReviewComment | None = None,
    ) -> Review:
        """`event` is APPROVE, REQUEST_CHANGES or COMMENT. Each comment is a path, a line and a text."""
        state = REVIEW_STATES[event.upper()]
        self.refuse_if_locked(by)
        if by == self.author and state != "COMMENTED":
            verb = "approve" if state == "APPROVED" else "request changes on"
            raise Refusal(422, "Unprocessable Entity", [f"Can not {verb} your own pull request"])
        review = Review(self, by, state, body)
        review.comments = [ReviewComment(review, path, line, text, reply_to) for path, line, text in comments]
        self.reviews.append(review)
        self.requested_reviewers = [login for login in self.requested_reviewers if login != by]
        self.touch()
        about = {"pull_request": payloads.pull_in_brief(self)}
        submitted = payloads.review(review) | {"state": state.lower(), "body": body or None}
        self.repo.announce("pull_request_review", "submitted", by, about | {"review": submitted})
        for comment in review.comments:
            fields = about | {"comment": payloads.review_comment(comment)}
            self.repo.announce("pull_request_review_comment", "created", by, fields)
        return review

    def compute_mergeability(self) -> None:
        """Called on each read through the API, since that is what starts GitHub's computation."""
        self._reads_since_change += 1
        due = self._reads_since_change > self.repo.mergeability_delay
        if due and self.mergeable is None and self.state == "open":
            self.mergeable = self._merged_tree() is not None

    def _merged_tree(self) -> str | None:
        return self.repo.store.merged_tree(self.repo.commit_at(self.base), self.head_sha)

    def outcomes(self) -> dict[str, str]:
        """The state of every check and status on the head."""
        statuses = {name: status.state for name, status in self.repo.latest_statuses(self.head_sha).items()}
        runs = [run for run in self.repo.check_runs if run.head_sha == self.head_sha]
        return statuses | {run.name: run.conclusion or "pending" for run in runs}

    def mergeable_state(self) -> str:
        if self.mergeable is None or self.state != "open":
            return "unknown"
        if not self.mergeable:
            return "dirty"
        if self._is_behind():
            return "behind"
        if self.unmet_rule():
            return "blocked"
        return "clean" if all(outcome in PASSING for outcome in self.outcomes().values()) else "unstable"

    def _is_behind(self) -> bool:
        base = self.repo.commit_at(self.base)
        strict = any(rule.strict for rule in self.repo.protections_of(self.base))
        return strict and self.repo.store.merge_base(base, self.head_sha) != base

    def unmet_rule(self) -> str | None:
        if self._is_behind():
            return "Required status checks are expected."
        outcomes = self.outcomes()
        verdicts = {review.author: review.state for review in self.reviews if review.state != "COMMENTED"}
        counted = [v for login, v in verdicts.items() if self.repo.permission(login) in ("write", "admin")]
        for rule in self.repo.protections_of(self.base):
            for name in rule.required_checks:
                if outcomes.get(name) not in PASSING:
                    word = {None: "expected", "pending": "in progress"}.get(outcomes.get(name), "failing")
                    return f'Required status check "{name}" is {word}.'
            if counted.count("APPROVED") < rule.approvals or (
                rule.approvals and "CHANGES_REQUESTED" in counted
            ):
                return (
                    f"At least {rule.approvals} approving review is required by reviewers with write access."
                )
            if rule.signed and unverified(self.repo, [self.head_sha, "--not", f"refs/heads/{self.base}"]):
                return "Commits must have verified signatures."
        return None

    def _tree_to_merge(self, sha: str | None) -> str:
        if self.state != "open":
            raise Refusal(405, "Pull Request is not mergeable")
        if sha and sha != self.head_sha:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if self.draft:
            raise Refusal(405, "Pull Request is still a draft")
        tree = self._merged_tree()
        if not tree:
            raise Refusal(405, "Pull Request is not mergeable")
        if unmet := self.unmet_rule():
            raise Refusal(405, unmet)
        return tree

    def _needs_queue(self) -> bool:
        return any(rule.merge_queue for rule in self.repo.protections_of(self.base))

    @changes
    def merge(self, by: str, method: str = "merge", sha: str | None = None, message: str = "") -> str:
        tree = self._tree_to_merge(sha)
        if self._needs_queue():
            raise Refusal(
                405, "Repository rule violations found\n\nChanges must be made through the merge queue\n\n"
            )
        if method not in self.repo.merge_methods:
            kind = "Merge commits" if method == "merge" else f"{method.capitalize()} merges"
            raise Refusal(405, f"{kind} are not allowed on this repository.")
        return self._land(by, method, tree, message)

    @changes
    def enqueue(self, by: str, sha: str | None = None) -> None:
        if not self._needs_queue():
            raise Refusal(422, f"No merge queue found for branch '{self.base}'")
        if self.queued:
            raise Refusal(422, "Pull request is already in the queue")
        self._tree_to_merge(sha)
        self.queued = True
        self.announce("enqueued", by)

    @changes
    def dequeue(self, by: str) -> None:
        if not self.queued:
            raise Refusal(422, "Pull request is not in the queue")
        self._leave_queue(by)
        self.announce("dequeued", by, {"reason": "MANUAL"})

    @changes
    def build_group(self) -> merge_queue.Group:
        return merge_queue.build(self)

    def _leave_queue(self, by: str, reason: str = "dequeued") -> None:
        self.queued = False
        if self.group:
            self.group.destroy(reason)
        self.events.append(
            IssueEvent(next(self.repo.world.ids), "removed_from_merge_queue", by, self.repo.world.now())
        )

    @changes
    def finish_queue(self, passed: bool = True) -> None:
        """The merge queue merges it, or drops it."""
        if not self.queued:
            raise ValueError(f"#{self.number} is not in the merge queue")
        by, group = merge_queue.QUEUE, self.group
        if passed and group:
            checks = self.repo.checks(group.sha)
            for name in [
                name for rule in self.repo.protections_of(self.base) for name in rule.required_checks
            ]:
                if name not in checks or checks[name].conclusion not in PASSING:
                    raise ValueError(f"The merge queue needs {name} to pass on {group.sha}")
        self._leave_queue(by, "merged" if passed else "dequeued")
        if passed and group:
            self._arrive(by, group.sha, [])
        elif passed:
            self._land(by, self.repo.merge_methods[0], self._tree_to_merge(None), "")
        else:
            self.announce("dequeued", by, {"reason": "CI_FAILURE"})

    def _land(self, by: str, method: str, tree: str, message: str) -> str:
        repo, store, user = self.repo, self.repo.store, self.repo.world.user(by)
        tip = base = repo.commit_at(self.base)
        commits = store.log("--no-merges", f"{base}..{self.head_sha}")
        if method == "rebase":
            for commit in commits:
                step = tree if commit is commits[-1] else store.merged_tree(base, commit.sha)
                if not step:
                    raise Refusal(405, "This branch can't be rebased")
                tip = store.commit_tree(user, step, [tip], commit.message)
        else:
            parents = [base, self.head_sha] if method == "merge" else [base]
            tip = store.commit_tree(user, tree, parents, message or f"{self.title} (#{self.number})")
            repo.signed_by_github.add(tip)
        self._arrive(by, tip, [message, *(c.message for c in commits)])
        return tip

    def _arrive(self, by: str, tip: str, messages: list[str]) -> None:
        self.merge_commit, self.merged_by, self.mergeable = tip, by, None
        self.close(by)
        self.repo.move_ref(by, f"refs/heads/{self.base}", tip)
        if self.base == self.repo.default_branch:
            self._close_issues(by, [NOT_PROSE.sub(" ", self.body), *messages])

    def _close_issues(self, by: str, texts: list[str]) -> None:
        for name, number in CLOSING.findall("\n".join(texts)):
            repo = self.repo.world.find_repository(name) if name else self.repo
            if repo and int(number) in repo.threads:
                repo.threads[int(number)].close(by)
