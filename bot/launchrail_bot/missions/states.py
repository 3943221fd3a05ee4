"""Where a mission stands. It is in exactly one of these states, and each holds only what is true in it."""

from enum import StrEnum
from typing import Annotated, Literal, get_args

from pydantic import Field

from launchrail_protocol.results import FailureKind
from launchrail_protocol.wire import Wire


class Stage(StrEnum):
    STARTING = "starting"
    WAITING = "waiting"  # for an earlier mission that names the same paths
    PLANNING = "planning"
    DELEGATING = "delegating"  # its candidates or subtasks are at work
    CODING = "coding"
    VERIFYING = "verifying"
    REVIEWING = "reviewing"
    DELIVERING = "delivering"
    DELIVERED = "delivered"
    MERGING = "merging"
    STOPPING = "stopping"
    MERGED = "merged"
    ANSWERED = "answered"  # the request needed no change
    FINISHED = "finished"  # a child that did its part, or checks on a person's pull request
    STOPPED = "stopped"
    CLOSED = "closed"


WorkStage = Literal[
    Stage.STARTING,
    Stage.PLANNING,
    Stage.DELEGATING,
    Stage.CODING,
    Stage.VERIFYING,
    Stage.REVIEWING,
    Stage.DELIVERING,
    Stage.DELIVERED,
]
EndStage = Literal[Stage.MERGED, Stage.ANSWERED, Stage.FINISHED, Stage.STOPPED, Stage.CLOSED]
ENDED = frozenset(get_args(EndStage))


class Reason(StrEnum):
    """Why a mission holds, where the cause is not a job's own `FailureKind`."""

    QUESTION = "question"
    NEED_HELP = "need_help"
    AGENT_GAVE_UP = "agent_gave_up"
    VERIFY_FAILED = "verify_failed"
    BASE_FAILS = "base_fails"  # found before any agent ran
    BASE_BROKEN = "base_broken"
    REVIEW_BLOCKED = "review_blocked"
    NO_REVIEWER = "no_reviewer"
    CHECK_REQUIRED = "check_required"
    BUDGET = "budget"
    OUT_OF_ROUNDS = "out_of_rounds"
    APPROVE_PULL = "approve_pull"
    APPROVE_CI = "approve_ci"
    APPROVE_PLAN = "approve_plan"
    NO_WINNER = "no_winner"
    BAD_CONFIG = "bad_config"
    BASE_GONE = "base_gone"
    FORGE_REFUSED = "forge_refused"
    MERGE_REFUSED = "merge_refused"
    PUBLISH_REFUSED = "publish_refused"
    DEQUEUED = "dequeued"
    TAKEN = "taken"


# The evidence is green, but the merge did not happen.
UNMERGED = (Reason.MERGE_REFUSED, Reason.DEQUEUED)
# The checks are done, and a person must let the commit go further.
UNAPPROVED = (Reason.APPROVE_PULL, Reason.APPROVE_CI)
ASKING = (Reason.QUESTION, Reason.NEED_HELP)
AUTHORS_STEPS = ("code", "integrate")


class Hold(Wire):
    reason: Reason | FailureKind
    detail: str = ""  # untrusted text
    output: str = ""
    step: str | None = None  # a job's kind, or a check's name
    since: float

    @property
    def judges_commit(self) -> bool:
        """It is about the head commit, so a new commit or an approval lifts it."""
        return self.reason in UNAPPROVED or self.step not in (None, "plan", *AUTHORS_STEPS)


class Overlap(Wire):
    mission: int
    paths: list[str]


class Working(Wire):
    kind: Literal["working"] = "working"
    stage: WorkStage = Stage.STARTING


class Waiting(Wire):
    kind: Literal["waiting"] = "waiting"
    stage: Literal[Stage.WAITING] = Stage.WAITING
    blockers: list[Overlap] = Field(min_length=1)


class Merging(Wire):
    """The draft is marked ready, CI gets time to start, and then the merge is tried until it goes through."""

    kind: Literal["merging"] = "merging"
    stage: Literal[Stage.MERGING] = Stage.MERGING
    step: Literal["draft", "ready", "trying", "queued", "left_queue"] = "draft"
    waits_for: str | None = None

    @property
    def queued(self) -> bool:
        """Until a refresh tells whether the queue merged it or dropped it."""
        return self.step in ("queued", "left_queue")


class Held(Wire):
    kind: Literal["held"] = "held"
    stage: WorkStage | Literal[Stage.MERGING]  # where it had got to
    hold: Hold


class Stopping(Wire):
    kind: Literal["stopping"] = "stopping"
    stage: Literal[Stage.STOPPING] = Stage.STOPPING
    ending: EndStage  # once its jobs and children have stopped


class Ended(Wire):
    kind: Literal["ended"] = "ended"
    stage: EndStage


State = Annotated[Working | Waiting | Merging | Held | Stopping | Ended, Field(discriminator="kind")]
