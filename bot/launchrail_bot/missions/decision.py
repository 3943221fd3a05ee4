"""The working copy on which the stages write one decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from launchrail_bot.missions.auto_agent import AgentScore
from launchrail_bot.missions.effects import (
    Announce,
    CallOffMerge,
    Effect,
    Record,
    Refresh,
    Respond,
    SendControl,
)
from launchrail_bot.missions.merge_line import LineEntry
from launchrail_bot.missions.messages import Message, Topic
from launchrail_bot.missions.model import LiveJob, Mission, Note
from launchrail_bot.missions.runs import Run
from launchrail_bot.missions.states import (
    Held,
    Hold,
    Merging,
    Reason,
    Stage,
    State,
    Stopping,
    Working,
    WorkStage,
)
from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.fleet import Control
from launchrail_protocol.results import FailureKind
from launchrail_protocol.wire import Wire

# Of what Launchrail has told the agent. Each can hold pages of output, which the log has too.
KEPT_FEEDBACK = 5


class Price(Wire):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None


@dataclass(frozen=True)
class Spent:
    billed: float = 0
    estimated: float = 0  # on subscriptions


@dataclass(frozen=True)
class Neighbour:
    """Another live mission of the project."""

    id: int
    named: Sequence[str]
    changed: Sequence[str]


@dataclass(frozen=True)
class World:
    now: float
    agents: Sequence[AgentOffer] = ()  # on the runners that may serve this project
    scores: Sequence[AgentScore] = ()  # only where `agent: auto` has yet to choose
    prices: Mapping[str, Price] = field(default_factory=dict)
    spent_by_family: Spent = Spent()  # the mission with its parent and children
    spent_today: Spent = Spent()  # by the project
    neighbours: Sequence[Neighbour] = ()
    line: Sequence[LineEntry] = ()  # for its base
    base_runs: Sequence[Run] | None = None  # the project's last, where a mission is about to begin
    parent: Mission | None = None
    ci_start: float = 0  # the seconds that the repository's CI may take to show that it has started


@dataclass
class Decision:
    mission: Mission
    world: World
    effects: list[Effect] = field(default_factory=list)

    def enter(self, state: State) -> None:
        """The one place where a mission's state changes."""
        mission, left = self.mission, self.mission.state
        mission.state = state
        if state.kind != left.kind:
            mission.wake_at = None
        if isinstance(left, Merging) and not isinstance(state, Merging):
            merged = isinstance(state, Stopping) and state.ending is Stage.MERGED
            # A request to queue may have arrived although its reply has not.
            if not merged and (left.queued or not isinstance(state, Held)):
                self.emit(CallOffMerge())

    def go_to(self, stage: WorkStage) -> None:
        self.enter(Working(stage=stage))

    def release(self) -> None:
        """Lets the mission start on whatever is due."""
        self.go_to(Stage.STARTING)

    def hold(
        self,
        reason: Reason | FailureKind,
        detail: str = "",
        *,
        step: str | None = None,
        output: str = "",
        until: float | None = None,
    ) -> None:
        hold = Hold(reason=reason, detail=detail, output=output, step=step, since=self.world.now)
        self.enter(Held.model_validate({"stage": self.mission.stage, "hold": hold}))
        self.mission.wake_at = until
        self.say(Topic.HELD)

    def emit(self, effect: Effect) -> None:
        self.effects.append(effect)

    def record(self, text: str, actor: str | None = None) -> None:
        self.emit(Record(text, actor))

    def say(self, topic: Topic, text: str = "", commit: str | None = None, names: Sequence[str] = ()) -> None:
        """A new comment. It notifies people, so it is for when one must act or asked to be told."""
        self.emit(Announce(Message(topic, text, commit, names)))

    def refuse(
        self, topic: Topic, text: str = "", commit: str | None = None, names: Sequence[str] = ()
    ) -> None:
        self.emit(Respond(Message(topic, text, commit, names), refused=True))

    @property
    def refused(self) -> bool:
        return any(isinstance(effect, Respond) and effect.refused for effect in self.effects)

    def next_number(self) -> int:
        self.mission.counter += 1
        return self.mission.counter

    def tell_agent(self, text: str, advice_of: str | None = None) -> None:
        note = Note(
            number=self.next_number(),
            author="Launchrail",
            text=text,
            source="launchrail",
            advice_of=advice_of,
        )
        notes = self.mission.conversation.notes
        outdated = [each for each in notes if each.source == "launchrail" and each.handled][:-KEPT_FEEDBACK]
        self.mission.conversation.notes = [*(each for each in notes if each not in outdated), note]

    def note_reply(self, text: str) -> None:
        note = Note(number=self.next_number(), author="agent", text=text, source="agent", handled=True)
        self.mission.conversation.notes.append(note)

    def spend_round(self, purpose: str, step: str | None = None) -> bool:
        """Every automatic round draws on one budget. Holds when that is used up."""
        if self.mission.rounds.total >= self.mission.config.auto_rounds:
            self.hold(Reason.OUT_OF_ROUNDS, purpose, step=step)
            return False
        self.mission.rounds.total += 1
        return True

    def stop_job(self, job: LiveJob) -> None:
        if not job.stopping:
            job.stopping = True
            self.emit(SendControl(job.id, Control(number=self.next_number(), action="stop")))

    def stop_jobs(self) -> None:
        for job in self.mission.jobs:
            self.stop_job(job)

    def refresh(self, *, first: bool = False) -> None:
        """Asks the forge where the branch stands. With `first`, nothing starts until it has answered."""
        self.mission.sync.awaited |= first
        self.emit(Refresh())

    def wake_in(self, seconds: float) -> None:
        self.mission.wake_at = self.world.now + seconds
