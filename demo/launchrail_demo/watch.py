"""Reads a mission's progress off the stand-in GitHub, as a maintainer would. Nothing here is scripted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from launchrail_demo.github import CheckRun, Comment, Issue, Pull

Tone = Literal["news", "good", "bad", "neutral"]

NEEDED_CHECKS = ("agent/verify", "agent/review")
SHOWN_ANNOTATIONS = 3
_TONES: dict[str | None, Tone] = {"success": "good", "neutral": "neutral", "skipped": "neutral"}
_HEADLINE = re.compile(r"\*\*Mission 1: (.+?)\*\*")
_DEAD_ENDS = ("on hold", "stopped", "closed", "answered")


@dataclass(frozen=True)
class Happening:
    tone: Tone
    subject: str
    text: str
    details: tuple[str, ...] = ()


class Watch:
    """Use with the stand-in locked."""

    def __init__(self, issue: Issue) -> None:
        self._issue, self._repo = issue, issue.repo
        self._seen: set[object] = set()

    def news(self) -> list[Happening]:
        """What has happened since the last call."""
        return [*self._reactions(), *self._commits_and_checks(), *self._pulls()]

    @property
    def status(self) -> Comment | None:
        return next((each for each in self._issue.app_comments if _HEADLINE.match(each.body)), None)

    @property
    def headline(self) -> str:
        found = _HEADLINE.match(self.status.body) if self.status else None
        return found[1] if found else "waiting for the bot"

    @property
    def dead_end(self) -> Comment | None:
        """The bot's last word, where no draft will come without a person."""
        if self.status is None:
            return next(iter(self._issue.app_comments), None)  # it refused the command
        return self.status if self.headline.startswith(_DEAD_ENDS) else None

    @property
    def green_draft(self) -> Pull | None:
        for pull in self._repo.pulls:
            checks = self._repo.checks(pull.head_sha)
            earned = all(name in checks and checks[name].conclusion == "success" for name in NEEDED_CHECKS)
            if pull.draft and earned and all(tone_of(check) != "bad" for check in checks.values()):
                return pull
        return None

    def _is_new(self, *key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _reactions(self) -> Iterator[Happening]:
        for comment in self._issue.comments:
            if self._is_new("comment", comment.id) and comment not in self._issue.app_comments:
                yield Happening("news", comment.author, comment.body)
            if comment.reactions and self._is_new("reaction", comment.id):
                yield Happening("news", "bot", f"reacted with {', '.join(comment.reactions)}")

    def _commits_and_checks(self) -> Iterator[Happening]:
        """Each commit comes before its checks, and those before the commit that answers them."""
        yield from self._checks()
        for branch, head in self._repo.branches().items():
            if branch.startswith("agent/") and self._is_new("head", branch, head):
                log = self._repo.git("log", "--reverse", "--format=%H %s", f"main..{head}")
                for sha, _, subject in (line.partition(" ") for line in log.splitlines()):
                    if self._is_new("commit", sha):
                        yield Happening("news", "commit", f"{sha[:7]} {subject}", (f"on {branch}",))
                        yield from self._checks()

    def _checks(self) -> Iterator[Happening]:
        for check in self._repo.check_runs:
            due = check.conclusion and ("commit", check.head_sha) in self._seen
            if due and self._is_new("check", check.name, check.head_sha, check.conclusion):
                text = f"{check.head_sha[:7]} {check.conclusion}: {check.title}"
                yield Happening(tone_of(check), check.name, text, _annotations(check))

    def _pulls(self) -> Iterator[Happening]:
        for pull in self._repo.pulls:
            if self._is_new("pull", pull.number):
                kind = "draft" if pull.draft else "ready for review"
                yield Happening("good", "pull request", f"#{pull.number} {pull.title} ({kind})")


def tone_of(check: CheckRun) -> Tone:
    return _TONES.get(check.conclusion, "bad")


def _annotations(check: CheckRun) -> tuple[str, ...]:
    return tuple(
        f"{each['path']}:{each['start_line']} " + each["message"].strip().partition("\n")[0]
        for each in check.annotations[:SHOWN_ANNOTATIONS]
    )
