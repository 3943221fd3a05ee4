"""Who an agent is, what it used, and how its turn ended."""

from enum import StrEnum

from launchrail_protocol.wire import Wire


class Signal(StrEnum):
    """How an agent says its turn ended. It routes the mission and is never evidence."""

    COMPLETE = "COMPLETE"
    QUESTION = "QUESTION"
    NEED_HELP = "NEED_HELP"
    TEST_FAILED = "TEST_FAILED"
    TYPE_ERROR = "TYPE_ERROR"
    DONE = "DONE"


class AgentOffer(Wire):
    """An agent that a runner can run."""

    name: str
    vendor: str
    model: str | None = None
    # Models that can review this agent's work where no other agent exists, best first.
    review_models: list[str] = []


class AgentIdentity(Wire):
    name: str
    vendor: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


class Usage(Wire):
    """What one job used, never a session's running total. `input_tokens` leaves out cached ones."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    subscription: bool = False


class Skill(Wire):
    name: str
    content: str


class Profile(Wire):
    """Goes into the agent's system prompt."""

    name: str
    identity: str
    skills: list[Skill] = []
