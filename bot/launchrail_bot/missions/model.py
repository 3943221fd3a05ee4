"""Everything a mission remembers. It is stored as one document, so a waiting mission is just a row."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from launchrail_bot.missions.commands import Options
from launchrail_bot.missions.config import ConfigSnapshot, RepoConfig
from launchrail_bot.missions.facts import CiCheck, Person, Project, Pull, ReviewComment, Trigger
from launchrail_bot.missions.merge_group import MergeGroup
from launchrail_bot.missions.runs import Reproduced, Run, SeenVerdict
from launchrail_bot.missions.states import (
    ASKING,
    AUTHORS_STEPS,
    ENDED,
    Held,
    Hold,
    Overlap,
    Reason,
    Stage,
    State,
    Waiting,
    Working,
)
from launchrail_protocol.agents import AgentIdentity, Signal, Usage
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import Checkpoint, FailureKind, Problem, Subtask, Suggestion
from launchrail_protocol.wire import Wire

Grant = Literal[
    "open_pr", "run_ci", "checks", "red_checks", "protected_path", "budget", "plan", "merge", "deploy"
]
MAX_COMPARED_FILES = 500
Obstacle = Literal["conflict", "outdated", "refused", "stalled"]


class Stored(BaseModel):
    """A field that moves needs a migration. Were unknown ones ignored, it would vanish in silence."""

    model_config = ConfigDict(extra="forbid")


class Request(Wire):
    """The text that was authorised. Later edits of the issue never reach it."""

    text: str
    title: str
    thread_title: str = ""
    context: str = ""
    withheld: list[str] = []
    images: list[str] = []


class LiveJob(Stored):
    id: str
    step: str
    agent: str | None = None
    runner: str | None = None  # set once it has started
    started_at: float | None = None
    waiting: str | None = None  # why no runner has taken it
    stopping: bool = False
    interrupt: int | None = None  # the number of an interrupt that is not yet acknowledged
    notes: list[int] = []  # those its agent has been given


class BaseMerge(Stored):
    """A commit that only merges the base in."""

    commit: str
    ours: str
    theirs: str


class LinePlace(Stored):
    """In the line for its base."""

    since: float
    ahead: list[int] = []  # the nearest of the missions that it waits for
    onto: tuple[str, ...] = ()  # merged in order, these give the base as it should be at its turn
    config_commit: str = ""  # of the default branch, whose commands may be newer than the mission's
    recipe: Recipe = Recipe()
    obstacle: Obstacle | None = None
    stalls_at: float | None = None  # while it has its turn and none of its jobs is running
    tries: int = 0  # since it stepped aside
    strict: bool = False  # each must be brought up to date at its turn, so none is verified ahead
    updating: bool = False  # the base is being merged in, which does not cost it its place


class Branch(Stored):
    name: str = ""
    own: bool = True  # False on a person's pull request
    base_name: str
    base: str
    removed: str | None = None  # the change builds on this commit, which a force-push took off the base
    since: float = 0  # when its head last moved
    by_person: bool = False  # who moved it
    past_heads: list[str] = []
    overlaps: list[Overlap] = []  # with other missions; these only warn
    shown_in_pull: str | None = None  # the commit that the pull request's text describes
    conflicts_with: str | None = None  # this commit of the base
    update: BaseMerge | None = None  # the last one
    merge_commit: str | None = None
    merged_at: float = 0
    deleted: list[str] = []  # after the merge: this branch, salvage and those of children


class TrackedFinding(Stored):
    id: str
    path: str
    line: int | None
    severity: Literal["blocking", "advisory"]
    message: str
    open: bool = True
    seen_in: str = ""  # the commit whose review last had it
    suggestion: Suggestion | None = None
    thread: str = ""  # marks its conversation on the pull request
    dismissed_by: str = ""


class Work(Stored):
    """What a mission has produced. A race takes over its winner's."""

    head: str | None = None  # where the branch is, unless this commit is in quarantine
    title: str = ""
    summary: str = ""
    description: str = ""  # the pull request's text, where the agent wrote one apart from its summary
    signal: Signal | None = None
    problems: list[Problem] = []
    files: list[str] = []
    left_out: dict[str, str] = {}  # with the reason
    authors: list[AgentIdentity] = []
    findings: list[TrackedFinding] = []
    reproduced: list[Reproduced] = []
    last_reviewed: tuple[str, str] | None = None  # a commit and its base
    threads: Literal["none", "posted", "just read"] = "none"  # the findings' conversations
    advised: dict[str, list[str]] = {}  # by check, the advice that the author has had or is spared
    answers: dict[str, str] = {}  # by check, what the author said to its advice
    uncontained: bool = False  # some job ran where it could read Launchrail's own files
    blocked_hosts: list[str] = []
    first_try: bool | None = None  # whether the first commit was green, once the checks have said

    @property
    def compared_files(self) -> list[str]:
        """Those in which an overlap with another mission is looked for."""
        return self.files[:MAX_COMPARED_FILES]


class Pending(Stored):
    """What the next code job has to do."""

    turn: bool = False  # run the agent, even with no message for it
    checkpoint: Checkpoint | None = None  # work that is not on the branch yet
    to_merge: list[str] = []
    new_base: str | None = None  # becomes the base once it is merged in
    to_adopt: str | None = None  # a finished commit that the branch should point to
    rebase: bool = False  # the checkpoint goes on top of the base, and replaces the branch's commits
    takeover: bool = False  # save the work for a person who asked for it

    def merge_base_in(self, commit: str) -> None:
        self.to_merge.append(commit)
        self.new_base = commit

    def pushed(self) -> None:
        self.checkpoint, self.to_merge, self.new_base, self.to_adopt = None, [], None, None
        self.rebase = False


class Quarantine(Stored):
    """Commits that are on the forge but out of its CI's reach."""

    outsider_text: bool = False  # its agents were given something from a person without write access
    commits: list[str] = []
    branch_head: str | None = None  # where the branch stays while the head is one of them
    exposed: list[str] = []  # what CI would let the newest one reach


class Checks(Stored):
    runs: list[Run] = Field(default=[], exclude=True)  # rows of their own
    only: list[str] = []  # just run these checks, and change nothing
    unwanted: list[str] = []  # not shown beside `only`, although its runs would give them a verdict
    focus: str = ""  # what a person asked the head's reviewer to look at
    required: list[str] = []  # by the rules of the base branch, when they were last read
    base_failed: bool = False  # the mission has held for that once, before any agent ran
    asked_at: float = 0  # when a person last asked for them, after which no older run will do

    def update(self, run: Run, **changes: object) -> Run:
        changed = run.model_copy(update=changes)
        self.runs = [changed if each.job == run.job else each for each in self.runs]
        return changed


class Ci(Stored):
    """The repository's own, on the head commit."""

    checks: list[CiCheck] = []
    told_author: list[str] = []  # of these failures

    @property
    def failed(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.checks if each.state == "failed"))


class Note(Stored):
    """One message between people, Launchrail and the agent."""

    number: int
    author: str
    text: str
    source: Literal["person", "launchrail", "agent"]
    advice_of: str | None = None  # a check's name
    gist: str = ""  # for people, where the text is laid out for the agent
    taken_at: float | None = None
    handled: bool = False  # a turn that was given it ended normally


class Conversation(Stored):
    thread: int | None = None  # where a person last spoke
    reply_due: int | None = None  # where one waits for the agent's reply
    quiet: bool = False  # no status comment, until there is something that only it can say
    on_pull: bool = False  # work went on after the draft opened, so that has a status comment too
    notes: list[Note] = []
    review_comments: list[ReviewComment] = []  # still to be answered
    session: str | None = None
    runner: int | None = None  # holds the worktree and the session


class Question(Stored):
    """The mission only answers its request."""

    commit: str
    comment: int | None = None  # on a line of the diff, where it was asked there


class Sync(Stored):
    """Keeping in step with the forge."""

    awaited: bool = False  # nothing starts until the branch has been refreshed
    again: bool = False  # once the code job has ended
    retries: int = 0  # while the forge is not sure
    closing: bool = False  # the thread was closed, perhaps by a merge
    refusal: str | None = None  # it becomes a hold once the live jobs have ended


class Cost(Wire):
    step: str
    agent: AgentIdentity | None
    usage: Usage
    usd: float | None  # None is unknown, never zero
    seconds: float = 0


class Spending(Stored):
    costs: list[Cost] = []
    before_publishing: list[Cost] = []  # a local mission's, for the agents' record alone
    extended_usd: float | None = None  # the limits, once a person has raised them
    extended_seconds: float = 0


class AutoChoice(Stored):
    agent: str
    why: str


class Rounds(Stored):
    """Automatic rounds since a person last spoke."""

    total: int = 0
    by_check: dict[str, int] = {}
    fix_base: bool = False  # they said to fix the base's own failure, if a newer base still has it


class Approval(Stored):
    grant: Grant
    commit: str | None
    by: Person
    at: float
    ignored_ci: list[str] = []
    checks: list[SeenVerdict] = []  # required ones that were neutral, and now succeed
    before_update: list[SeenVerdict] = []  # where it was given before the base was merged in
    lapsed: bool = False

    def ignores(self, name: str) -> bool:
        return name.casefold() in [each.casefold() for each in self.ignored_ci]


class Deployment(Stored):
    number: int
    environment: str
    commit: str
    approval: Approval | None  # None: by policy
    requested_at: float
    retry_at: float | None = None  # while it waits for CI
    id: int | None = None
    state: Literal["requested", "running", "succeeded", "failed"] = "requested"
    url: str = ""
    # An outcome can arrive before the reply that tells us the deployment's id.
    early_outcomes: list[tuple[int, bool, str]] = []


class Upstream(Stored):
    """A local project's GitHub repository, where the App is installed."""

    name: str
    mission: int | Literal["on its way"] | None = None  # the one there that carries this one's commit


class Child(Stored):
    """A candidate of a race or a subtask of a plan, as it last reported."""

    name: str
    subtask: Subtask | None = None
    spawned: bool = False
    id: int | None = None
    stage: Stage = Stage.STARTING
    hold: Hold | None = None
    branch: str = ""
    work: Work = Work()
    runs: list[Run] = Field(default=[], exclude=True)  # read from its own rows
    spending: Spending = Spending()
    waiting: str | None = None  # why no runner has taken its job
    gave_out: Hold | None = None  # the hold that it was in when it was stopped
    checkpoint: Checkpoint | None = None  # work that is not on its branch
    base: str | None = None  # newer than its parent's where it had to merge the base in
    config_commit: str = ""  # newer than its parent's once a person has had it go on
    recipe: Recipe = Recipe()
    outsider_text: bool = False
    heard: dict[str, float] = {}  # people's messages that its agent has dealt with, and when it took them in

    @property
    def busy(self) -> bool:
        return self.spawned and self.stage not in ENDED and self.hold is None

    @property
    def stuck(self) -> bool:
        return self.hold is not None or self.stage is Stage.STOPPED


class Family(Stored):
    children: list[Child] = []
    assembled: bool = False  # the children's work has become this mission's own
    winner: str | None = None
    revisions: int = 0  # of a plan

    @property
    def begun(self) -> bool:
        return any(child.spawned for child in self.children)

    def held_for(self, *reasons: Reason | FailureKind) -> list[Child]:
        return [child for child in self.children if child.hold and child.hold.reason in reasons]


class Mission(Stored):
    # What was asked for, by whom and where
    id: int = 0
    kind: Literal["change", "race", "plan", "candidate", "subtask"] = "change"
    origin: Literal["comment", "label", "api", "mcp", "parent", "merge_queue", "automation", "pull_request"]
    trigger: Trigger | None = None
    parent: int | None = None
    name: str | None = None
    project: Project
    thread: int | None = None
    requester: Person
    request: Request
    options: Options = Options()
    auto_choice: AutoChoice | None = None
    snapshot: ConfigSnapshot
    created_at: float = 0

    # Where it stands. Only `Decision.enter` changes the state.
    state: State = Working()
    wake_at: float | None = None
    jobs: list[LiveJob] = []
    counter: int = 0  # numbers jobs, notes and controls
    rounds: Rounds = Rounds()

    # The code
    branch: Branch
    work: Work = Work()
    pending: Pending = Pending()
    kept: list[Checkpoint] = []  # every salvage branch and bundle
    quarantine: Quarantine = Quarantine()
    pull: Pull | None = None

    # The evidence, and what was allowed on it
    checks: Checks = Checks()
    ci: Ci = Ci()
    approvals: list[Approval] = []
    place: LinePlace | None = None
    deployments: list[Deployment] = []

    conversation: Conversation = Conversation()
    sync: Sync = Sync()
    family: Family = Family()
    spending: Spending = Spending()
    upstream: Upstream | None = None
    group: MergeGroup | None = None
    question: Question | None = None

    @property
    def config(self) -> RepoConfig:
        return self.snapshot.config

    @property
    def stage(self) -> Stage:
        return self.state.stage

    @property
    def hold(self) -> Hold | None:
        return self.state.hold if isinstance(self.state, Held) else None

    @property
    def hold_reason(self) -> Reason | FailureKind | None:
        return self.hold.reason if self.hold else None

    @property
    def blockers(self) -> list[Overlap]:
        return self.state.blockers if isinstance(self.state, Waiting) else []

    @property
    def ended(self) -> bool:
        return self.stage in ENDED

    @property
    def winding_up(self) -> bool:
        return self.ended or self.stage is Stage.STOPPING

    @property
    def next_wake(self) -> float | None:
        stalls_at = self.place.stalls_at if self.place else None
        times = [self.wake_at, stalls_at, *(each.retry_at for each in self.deployments)]
        return min((at for at in times if at is not None), default=None)

    @property
    def newest_commit(self) -> str | None:
        """The one that its diff shows, on the branch or not."""
        return self.pending.checkpoint.commit if self.pending.checkpoint else self.work.head

    @property
    def plan_id(self) -> str:
        """Stands for a commit where a plan is approved: the base, and another id with each revision."""
        base, revisions = self.branch.base, self.family.revisions
        return hashlib.sha256(f"{base} {revisions}".encode()).hexdigest()[:40] if revisions else base

    @property
    def failed_deployment(self) -> Deployment | None:
        """Of the present commit. Only a later one to the same environment makes up for it."""
        commit = self.branch.merge_commit or self.work.head
        latest = {each.environment: each for each in self.deployments if each.commit == commit}
        return next((each for each in latest.values() if each.state == "failed"), None)

    @property
    def local(self) -> bool:
        return self.project.forge == "local"

    @property
    def from_fork(self) -> bool:
        return self.pull is not None and self.pull.fork

    @property
    def hands_off(self) -> bool:
        """No check sets the agent to work on a person's commit, or on their branch once they asked for checks."""
        return self.branch.by_person or (not self.branch.own and self.checks.asked_at > self.branch.since)

    @property
    def status_threads(self) -> list[int]:
        pull = self.pull.number if self.pull and self.conversation.on_pull else None
        return [] if self.conversation.quiet else list(dict.fromkeys(filter(None, [self.thread, pull])))

    @property
    def published_as(self) -> int | None:
        return self.upstream.mission if self.upstream and isinstance(self.upstream.mission, int) else None

    @property
    def delegates(self) -> bool:
        return self.kind in ("race", "plan") and not self.family.assembled

    @property
    def can_start_afresh(self) -> bool:
        """Nothing builds on its base or its configuration yet. A child's are its parent's."""
        begun = self.work.head or self.pending.checkpoint or self.jobs or self.conversation.runner is not None
        return self.parent is None and not begun and not self.family.begun

    @property
    def quarantined(self) -> bool:
        return self.work.head in self.quarantine.commits

    @property
    def branch_head(self) -> str | None:
        return self.quarantine.branch_head if self.quarantined else self.work.head

    @property
    def off_branch(self) -> bool:
        """Not so where the quarantine began after the push, and holds back only the draft."""
        return self.branch_head != self.work.head

    @property
    def location(self) -> str:
        """The name by which the forge knows the head."""
        return (self.quarantined and self.work.head) or self.branch.name

    @property
    def has_merge_commit(self) -> bool:
        """A fast-forward makes none."""
        return self.branch.merge_commit not in (None, self.work.head)

    @property
    def title(self) -> str:
        return self.work.title or self.request.title

    @property
    def why_this_agent(self) -> str:
        """Empty unless `agent: auto` chose it."""
        choice = self.auto_choice
        chosen = choice and choice.agent == self.options.agent
        return f"Auto chose {choice.agent}: {choice.why}." if choice and chosen else ""

    @property
    def queued(self) -> bool:
        """It has jobs, and no runner has taken one."""
        return bool(self.jobs) and all(job.runner is None for job in self.jobs)

    @property
    def code_job(self) -> LiveJob | None:
        return next((job for job in self.jobs if job.step in AUTHORS_STEPS), None)

    @property
    def peoples_notes(self) -> list[Note]:
        return [note for note in self.conversation.notes if note.source == "person"]

    @property
    def last_reply(self) -> str:
        replies = [note.text for note in self.conversation.notes if note.source == "agent"]
        return replies[-1] if replies else self.work.summary

    @property
    def asking(self) -> dict[int, Hold]:
        """By id, itself or those of its subtasks whose agent waits for an answer."""
        subtasks = self.family.children if self.kind == "plan" else []
        holds = {self.id: self.hold} | {each.id or 0: each.hold for each in subtasks}
        return {number: hold for number, hold in holds.items() if hold and hold.reason in ASKING}

    @property
    def asker(self) -> str:
        """Who last told the agent what to do."""
        return self.peoples_notes[-1].author if self.peoples_notes else self.requester.login

    @property
    def open_notes(self) -> list[Note]:
        return [note for note in self.conversation.notes if not note.handled]

    @property
    def has_work_due(self) -> bool:
        due = self.pending
        return bool(due.turn or self.open_notes or due.checkpoint or due.to_merge or due.to_adopt)

    @property
    def all_costs(self) -> list[Cost]:
        return self.spending.costs + [cost for child in self.family.children for cost in child.spending.costs]

    def job(self, job_id: str) -> LiveJob | None:
        return next((job for job in self.jobs if job.id == job_id), None)

    def approval(self, grant: Grant, commit: str | None) -> Approval | None:
        standing = (each for each in reversed(self.approvals) if not each.lapsed)
        return next((each for each in standing if (each.grant, each.commit) == (grant, commit)), None)

    def lapse(self, *grants: Grant) -> None:
        for approval in self.approvals:
            approval.lapsed |= approval.grant in grants

    def working_copy(self) -> "Mission":
        """A copy to change. Going by way of its stored form is several times quicker than a deep copy."""
        copy = Mission.model_validate_json(self.model_dump_json())
        copy.checks.runs = list(self.checks.runs)
        for child, original in zip(copy.family.children, self.family.children, strict=True):
            child.runs = original.runs
        return copy
