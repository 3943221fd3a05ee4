"""What a person can ask for, however it was typed."""

from enum import StrEnum

from launchrail_protocol.wire import Wire


class Verb(StrEnum):
    WORK = "work"  # plain text: start, steer, answer or follow up
    RACE = "race"
    PLAN = "plan"
    STOP = "stop"
    RETRY = "retry"
    STATUS = "status"
    HELP = "help"
    APPROVE = "approve"
    VERIFY = "verify"
    REVIEW = "review"
    MERGE = "merge"
    DEPLOY = "deploy"
    PICK = "pick"
    # These come from buttons and the API, never from a comment.
    FIX = "fix"
    INTERRUPT = "interrupt"
    TAKE = "take"


# A fork's mission can only ever review, so these run none of its code.
ON_FORKS = (Verb.REVIEW, Verb.RETRY, Verb.APPROVE, Verb.STOP)
# The argument with which a check's button approves: it must not grant what the check did not show.
ONLY_THE_CHECKS = "checks"


class Options(Wire):
    agent: str | None = None
    model: str | None = None
    profile: str | None = None
    on: list[str] = []
    paths: list[str] = []
    priority: int = 0  # from -2 to 2; higher goes first
    base: str | None = None
    timeout: float | None = None
    new: bool = False
    ignore_overlap: bool = False


class Command(Wire):
    verb: Verb
    text: str = ""
    options: Options = Options()
    mission: int | None = None
    agents: list[str] = []  # race
    argument: str | None = None  # deploy's environment, pick's candidate
