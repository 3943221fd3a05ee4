"""What a check is: the runs that it wants, its verdict on them, and the words for that verdict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from launchrail_bot.layout import paragraphs
from launchrail_bot.markdown import block, line
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.facts import Annotation
from launchrail_bot.missions.runs import NEUTRAL, RED, UNFINISHED, Outcome, Run, SeenVerdict, Spec
from launchrail_bot.missions.states import Reason, Stage, WorkStage
from launchrail_protocol.wire import Platform

PREFIX = "agent/"


@dataclass(frozen=True)
class Verdict:
    """The one source of a check's conclusion, its fix round, its rank in a race and its say in a merge."""

    check: "Check"
    change: Change = field(compare=False)
    outcome: Outcome
    cause: str = ""  # the check's own reason for that outcome
    hold: Reason = Reason.CHECK_REQUIRED  # where it has failed
    fixable: bool = True  # by the author
    may_fail: bool = True  # by what is still to run
    failures: Sequence[Run] = field(default=(), compare=False)  # those that the author must hear of
    advice: Sequence[str] = ()  # what the author gets one round for, and no hold
    doubts: Sequence[str] = ()  # why a person, and not policy, must decide on a merge
    rank: tuple[int, ...] = ()  # among a race's candidates; lower is better
    parts: Sequence["Verdict"] = ()  # each is a check run of its own
    platform: Platform | None = None  # of a part

    @property
    def name(self) -> str:
        """Of its check run."""
        return PREFIX + self.check.name + (f" ({self.platform})" if self.platform else "")

    @property
    def runs(self) -> list[Run]:
        found = filter(None, map(self.change.run, self.check.wants(self.change)))
        return [run for run in found if self.platform in (None, getattr(run.spec, "platform", None))]

    @property
    def begun(self) -> bool:
        return self.outcome is not Outcome.ABSENT or bool(self.runs)

    @property
    def crash(self) -> Run | None:
        crashed = (run for run in self.runs if run.outcome is Outcome.CRASHED)
        return next(crashed, None) if self.outcome is Outcome.CRASHED else None

    @property
    def holds_draft(self) -> bool:
        """It is under `require`. A change may well touch no path of one platform's steps."""
        excused = self.platform is not None and self.outcome is Outcome.SKIPPED
        return self.check.name in self.change.snapshot.config.require and not excused

    @property
    def required(self) -> bool:
        return self.holds_draft or self.name in self.change.required_by_branch

    @property
    def seen(self) -> SeenVerdict:
        return SeenVerdict(name=self.name, outcome=self.outcome, cause=self.cause, advice=list(self.advice))

    def goes_beyond(self, seen: SeenVerdict) -> bool:
        """It raises a doubt that whoever saw the earlier verdict cannot have weighed."""
        return self.outcome is Outcome.INCONCLUSIVE and not seen.covers(self.seen)

    @property
    def approved_by(self) -> str | None:
        """An approval outlasts a clean merge of the base, but covers only the doubt that the person saw."""
        for approval in reversed(self.change.approvals):
            if any(each.covers(self.seen) for each in approval.checks):
                return approval.by.login
        return None

    @property
    def awaits_approval(self) -> bool:
        """GitHub would let it pass as it is."""
        return self.required and self.outcome in NEUTRAL and not self.approved_by

    @property
    def acceptable(self) -> bool:
        """Enough for a person to merge or deploy."""
        return self.outcome not in (*UNFINISHED, *RED) and not self.awaits_approval


@dataclass(frozen=True)
class Explanation:
    """A finished verdict in Markdown."""

    title: str
    summary: str
    brief: str  # for a table's cell
    text: str = ""
    annotations: Sequence[Annotation] = ()
    behaviour: Sequence[str] = ()  # what the change does differently, as tests show it
    for_pull: str = ""  # a sentence for the pull request's text


class Check(ABC):
    name: str
    at_work: str  # what it says while it runs
    stage: WorkStage = Stage.REVIEWING  # it starts once the checks of earlier stages are acceptable
    command: Verb = Verb.VERIFY  # runs it again
    optional = False  # the draft opens although it could not run
    runs_on_merges = False  # in the train and in a merge group; else its conclusion on the head counts
    if_absent = ""  # for the pull request's text
    if_required = ""  # what `retry` tells the author where it fell short; without this, it runs again

    @abstractmethod
    def wants(self, change: Change) -> Sequence[Spec]:
        """Asked again after every result, so one run can lead to another."""

    @abstractmethod
    def judge(self, change: Change) -> Verdict: ...

    @abstractmethod
    def explain(self, verdict: Verdict) -> Explanation:
        """For people. The rules never call it."""

    def detail(self, verdict: Verdict) -> str:
        """Plain text for the hold that it causes."""
        return f"{self.name.capitalize()}: {verdict.outcome}. {verdict.cause}".strip()

    def feedback(self, verdict: Verdict, failure: Run) -> str:
        """What the author is told of one of the verdict's `failures`."""
        return self.detail(verdict)

    def advise(self, verdict: Verdict) -> str:
        """What the author is told of the verdict's `advice`."""
        return "\n".join(verdict.advice)

    def fix_rounds(self, config: RepoConfig) -> int:
        return config.fix_rounds


def why_it_crashed(run: Run | None) -> str:
    failure = run.failure if run else None
    return (
        paragraphs(line(failure.message, 1000), failure.output and block(failure.output)) if failure else ""
    )
