"""What `/api/v1` takes and gives. Times are Unix seconds. Any text may be an agent's or a stranger's."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from launchrail_protocol.agents import AgentOffer, Signal, Usage
from launchrail_protocol.results import Artifact, Checkpoint, ContainmentReport, Problem, StepReport
from launchrail_protocol.wire import Commit, Platform, Weight, Wire

PREFIX = "/api/v1"
MAX_TEXT = 65_536  # as for a comment on GitHub
MAX_NAME = 100
MAX_PATH = 4_096
MAX_LIST = 100
MAX_PAGE = 200
MAX_WAIT_SECONDS = 60

State = Literal["held", "blocked", "queued", "running", "delivered", "ended"]
Group = Literal["held", "live", "ended"]
Need = Literal["answer", "landing", "look", "merging", "waiting", "working", "nothing"]
LogPart = Literal["work", "review", "comparisons"]
Outcome = Literal[
    "COMPLETE", "DONE", "QUESTION", "NEED_HELP", "TEST_FAILED", "TYPE_ERROR", "HELD", "BLOCKED", "STOPPED", "RUNNING"
]  # fmt: skip


class ProjectView(Wire):
    id: int
    name: str
    forge: Literal["github", "local"]
    url: str = ""
    path: str | None = None
    commands: dict[str, str] = Field(
        default={}, description="The operator's setup, format and verify commands."
    )


class HoldView(Wire):
    reason: str
    headline: str
    detail: str
    output: str
    since: float
    ways_out: list[str] = Field(description="One line each, with what to type between backticks.")

    @property
    def is_question(self) -> bool:
        return self.reason in ("question", "need_help")


class Size(Wire):
    files: int
    added: int
    removed: int


class OfferView(Wire):
    """An action, with the commit that it is for and what it would do."""

    id: str = Field(description="Pass it as `offer`. It changes with the commit and the consequence.")
    mission: int = Field(description="Where to send it: this mission, or one of its children.")
    action: str
    argument: str | None
    ignore_ci: list[str] = Field(description="The failed CI checks that it would have to pass over.")
    commit: Commit | None
    label: str
    consequence: str
    risky: bool
    approves_code: bool
    needs_diff: bool = Field(description="No check speaks for what it lets through.")


class MissionSummary(Wire):
    id: int
    name: str | None
    kind: str
    origin: str
    purpose: Literal["change", "question", "checks"] = Field(
        "change", description="Only a change is written."
    )
    automation: str | None = Field(None, description="The one that started it.")
    parent: int | None
    project: ProjectView
    title: str
    requester: str
    state: State
    group: Group = Field(description="`held` where it, or one of its children, needs a person.")
    stage: str
    headline: str
    need: Need = Field(description="What it needs of a person, or else what it is doing.")
    reason: str
    failed_ci: list[str] = Field(description="The repository's own checks that failed on `head`.")
    failed_checks: list[str] = Field([], description="Those of Launchrail's that it finished with.")
    size: Size | None = Field(description="Null until verify has run on `head`.")
    outcome: Outcome = Field(description="The agent's signal, unless the evidence or a hold overrules it.")
    signal: Signal | None = Field(description="How the agent said that its last turn ended. Never evidence.")
    hold: HoldView | None
    agent: str | None
    branch: str
    head: Commit | None
    held_at: str | None = Field(None, description="The ref that holds `head` while it is kept out of CI.")
    pull_url: str | None
    thread_url: str | None
    usd: float | None = Field(description="Null where no cost is known.")
    cost: str
    created_at: float
    url: str

    @property
    def settled(self) -> bool:
        """Nothing more will come of waiting."""
        return self.state not in ("queued", "running")


class JobView(Wire):
    id: str
    step: str
    agent: str | None
    runner: str | None = Field(description="Null while it is queued.")
    waiting: str | None
    stop_requested: bool
    interrupt_requested: bool


class AnnotationView(Wire):
    path: str
    line: int
    on_base: bool = Field(description="The line is counted in the file as it was.")
    level: Literal["notice", "warning", "failure"]
    title: str
    message: str


class CiView(Wire):
    name: str
    state: Literal["running", "failed", "passed"]


class DeploymentView(Wire):
    environment: str
    commit: Commit
    state: Literal["requested", "running", "succeeded", "failed"]
    url: str


class ArtifactView(Wire):
    path: str
    platform: Platform | None
    after: Artifact
    before: Artifact | None = Field(description="What the base made under that path.")


class CheckView(Wire):
    name: str
    commit: Commit
    conclusion: str | None = Field(description="As on a GitHub check run. Null while it runs.")
    title: str
    summary: str = Field(description="Markdown.")
    text: str = Field(description="Markdown, with the details.")
    annotations: list[AnnotationView]


class FindingView(Wire):
    id: str
    path: str
    line: int | None
    severity: Literal["blocking", "advisory"]
    message: str
    open: bool
    seen_in: str = Field(description="The commit whose review last had it.")


class CostView(Wire):
    step: str
    agent: str | None
    usage: Usage
    usd: float | None


class MessageView(Wire):
    author: str
    source: Literal["person", "launchrail", "agent"]
    text: str
    taken_at: float | None


class TimelineEntry(Wire):
    at: float
    text: str
    actor: str | None


class ChildView(Wire):
    """A candidate of a race, or a subtask of a plan."""

    name: str
    instruction: str = ""
    after: list[str] = []
    winner: bool = False
    why: str = Field(default="", description="Why it is the winner.")
    mission: MissionSummary | None = Field(default=None, description="Null until it has started.")
    summary: str = ""
    files: list[str] = []
    evidence: list[CheckView] = []


class MissionDetail(MissionSummary):
    version: str = Field(
        description="Changes whenever the mission does. Pass it as `since` to wait for that."
    )
    request: str
    summary: str
    reply: str = Field(description="What the agent said last.")
    next_step: str
    actions: list[str] = Field(description="What the caller may do with it now.")
    offers: list[OfferView] = Field(
        description="Those actions with their consequences, and its held children's."
    )
    last_read: Commit | None = Field(
        description="The commit that the caller looked at, if there is a newer now."
    )
    base_branch: str
    base: Commit
    files: list[str]
    checkpoint: Checkpoint | None = Field(description="Work that is not on the branch yet.")
    kept: list[Checkpoint]
    problems: list[Problem]
    jobs: list[JobView]
    evidence: list[CheckView]
    ci: list[CiView] = Field(description="The repository's own checks on `head`, as last heard.")
    deployments: list[DeploymentView]
    artifacts: list[ArtifactView]
    steps: list[StepReport] = Field(description="The verify commands that ran on `head`.")
    notes: list[str] = Field(default=[], description="How those runs differed from what the repository asks.")
    findings: list[FindingView]
    costs: list[CostView]
    messages: list[MessageView]
    children: list[ChildView]
    waits_for: list[int]
    delays: list[str] = Field(
        default=[], description="Writes to GitHub that keep failing or wait for a limit."
    )
    timeline: list[TimelineEntry]
    published_as: int | None = Field(description="The mission that takes a local one to GitHub.")
    runner: int | None = Field(description="The runner that holds the worktree and the session.")
    session: str | None
    model: str | None
    why_this_agent: str = Field(default="", description="Empty unless `agent: auto` chose it.")
    log_size: int

    @property
    def newest(self) -> str | None:
        """The commit that its diff shows."""
        return self.checkpoint.commit if self.checkpoint else self.head


class MissionPage(Wire):
    missions: list[MissionSummary]
    next: str | None = Field(description="Pass it as `after` for the next page.")
    delays: list[str] = Field(default=[], description="What waits for GitHub in these projects, and why.")
    version: str


class LogPage(Wire):
    text: str
    start: int
    position: int = Field(description="Where the next read starts, in bytes.")
    size: int


class DiffView(Wire):
    source: Literal["branch", "salvage", "bundle", "none"]
    commit: Commit | None = None
    patch: str = ""
    since: Commit | None = Field(default=None, description="Null where all of the change is shown.")
    after: list[str] = Field(default=[], description="The earlier subtasks, whose work is left out.")


class RunnerView(Wire):
    id: int
    name: str
    online: bool
    draining: bool
    joined_at: float | None = None
    seen_at: float
    repositories: list[str]
    platform: Platform | None = None
    tags: list[str] = []
    agents: list[AgentOffer] = []
    containment: ContainmentReport | None = None
    budget: dict[Weight, int] = {}
    pinned: dict[Weight, int] = Field(default={}, description="The part of `budget` that the operator set.")
    load: dict[Weight, int] = Field(default={}, description="Jobs that it holds now.")
    paused: str | None = None


class QueuedJobView(Wire):
    id: str
    mission: int
    project: str
    weight: Weight
    queued_at: float
    why: str


class Stopping(Wire):
    pid: int


class AutomationView(Wire):
    project: ProjectView
    name: str
    task: str
    schedule: str | None
    when: str | None
    by_hand_only: bool = Field(description="A local project has no CI, and a clone keeps no schedule.")
    next_run: float | None
    last_run: MissionSummary | None
    skipped: str = Field(description="Why its last scheduled time started nothing.")


class AutomationList(Wire):
    automations: list[AutomationView]
    faults: dict[str, str] = Field(description="By project, why its automations cannot be read.")


class Request(BaseModel):
    """A misspelt field is an error, rather than an option that silently does nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class MissionOptions(Request):
    """Written as in a comment: `timeout` is such as `45m`, and `priority` such as `high`."""

    agent: str | None = None
    model: str | None = None
    profile: str | None = None
    on: list[str] = Field(default=[], max_length=MAX_LIST)
    paths: list[str] = Field(default=[], max_length=MAX_LIST)
    priority: str | int | None = None
    base: str | None = None
    timeout: str | None = None
    ignore_overlap: bool = False
    ignore_ci: list[str] = Field(default=[], max_length=MAX_LIST, description="For merge and deploy.")


class StartMission(Request):
    project: str = Field(max_length=MAX_PATH, description="A name, `owner/repo`, or for the operator a path.")
    text: str = Field(max_length=MAX_TEXT)
    kind: Literal["change", "race", "plan"] = "change"
    agents: list[str] = Field(default=[], max_length=MAX_LIST, description="Those of a race.")
    name: str | None = Field(default=None, max_length=MAX_NAME)
    origin: Literal["api", "mcp"] = "api"
    options: MissionOptions = MissionOptions()


class CommandMission(Request):
    action: str = Field(max_length=MAX_NAME, description="One of a mission's `actions`.")
    text: str = Field(default="", max_length=MAX_TEXT)
    argument: str | None = Field(
        default=None, max_length=MAX_NAME, description="A candidate, or an environment."
    )
    commit: Commit | None = Field(
        default=None, description="The one you looked at. It is refused if there is a newer."
    )
    offer: str | None = Field(
        default=None,
        max_length=MAX_NAME,
        description="The `id` of one of its `offers`. `approve`, `merge`, `deploy` and `pick` need this or `commit`.",
    )
    options: MissionOptions = MissionOptions()


class RunAutomation(Request):
    project: str = Field(max_length=MAX_PATH)
    name: str = Field(max_length=MAX_NAME)


class AddProject(Request):
    """A command that is left out stays as it was. An empty one means that there is none."""

    path: str = Field(max_length=MAX_PATH)
    name: str | None = Field(default=None, max_length=MAX_NAME)
    setup: str | None = Field(default=None, max_length=MAX_TEXT)
    format: str | None = Field(default=None, max_length=MAX_TEXT)
    verify: str | None = Field(default=None, max_length=MAX_TEXT)
