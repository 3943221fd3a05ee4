"""A repository's settings: the shape of `.github/agent.yml`, its JSON Schema, and what a mission stores."""

from typing import Annotated, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from launchrail_bot.missions import config_values as forms
from launchrail_bot.missions.auto_agent import AUTO
from launchrail_protocol.agents import Profile
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.validation import shown
from launchrail_protocol.wire import Wire

Authority = Literal["auto", "ask", "never"]
RequiredCheck = Literal["verify", "proof"]
CheckName = Literal["verify", "proof", "review"]

DEFAULT_MISSION_USD = 10.0
DEFAULT_DAILY_USD = 100.0
MAX_STEPS = 50
MAX_SERVICES = 10
MAX_AUTOMATIONS = 20
MAX_TASK_LENGTH = 8_000
MAX_STEP_NAME_LENGTH = 80


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Step(Section):
    name: Annotated[str, Field(max_length=MAX_STEP_NAME_LENGTH)] = ""
    run: forms.Shell
    runs_on: forms.Platforms = []
    """The step must pass on each of these. Without it, on any one runner."""
    paths: forms.Patterns = []
    """Run the step only when the change touches these."""
    weight: Annotated[Literal["full", "light"], forms.any_case] = "full"
    junit: forms.Pattern | None = None
    """The JUnit XML that the command writes."""
    artifacts: forms.Patterns = []
    """Files that the command writes, to be kept and shown."""

    @model_validator(mode="after")
    def _has_a_command_wherever_it_runs(self) -> Self:
        for platform in self.runs_on:
            if isinstance(self.run, dict) and platform not in self.run:
                raise ValueError(f"`runs_on` has `{platform}`, but `run` has no command for it. Add one")
        return self


class Service(Section):
    run: forms.Shell
    ready: forms.Shell | None = None
    """A command that succeeds once the service can be used."""


class Network(Section):
    allow: forms.Hosts = []


class ReviewConfig(Section):
    agent: forms.Agent | None = None
    model: forms.Model | None = None
    profile: forms.ProfileName = "reviewer"
    rounds: forms.Rounds = 3


class Policy(Section):
    open_pr: Annotated[Authority, forms.any_case] = "auto"
    merge: Annotated[Authority, forms.any_case] = "ask"
    deploy: Annotated[Authority, forms.any_case] = "ask"
    plan: Annotated[Authority, forms.any_case] = "ask"


class Budget(Section):
    # `None` is the default, under which a subscription's steps count by their time instead.
    mission_usd: forms.Dollars | None = None
    daily_usd: forms.Dollars | None = None
    mission_time: forms.Timeout = 7200
    """Agent time for the steps whose cost `mission_usd` cannot count."""

    @property
    def mission_limit(self) -> float:
        return DEFAULT_MISSION_USD if self.mission_usd is None else self.mission_usd

    @property
    def daily_limit(self) -> float:
        return DEFAULT_DAILY_USD if self.daily_usd is None else self.daily_usd


class PullChecks(Section):
    """Each filter lists what to take. An entry that starts with `!` names what to leave out."""

    checks: Annotated[list[Annotated[CheckName, forms.any_case]], forms.one_or_many(CheckName)] = list(
        get_args(CheckName)
    )
    authors: forms.Words = []
    labels: forms.Words = []
    paths: forms.Filter = []

    @field_validator("checks")
    @classmethod
    def _proof_builds_on_verify(cls, names: list[CheckName]) -> list[CheckName]:
        return list(dict.fromkeys(["verify", *names] if "proof" in names else names))


class LabelRule(Section):
    agent: forms.Agent | None = None
    model: forms.Model | None = None
    profile: forms.ProfileName | None = None
    runs_on: forms.Tags = []
    priority: forms.Priority = 0


class Automation(LabelRule):
    name: forms.AutomationName
    task: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TASK_LENGTH)]
    schedule: forms.Schedule | None = None
    """Minute, hour, day, month and weekday, as for cron, in UTC."""
    when: Annotated[Literal["ci_failed", "dependency_update_failed"], forms.any_case] | None = None

    @model_validator(mode="after")
    def _starts_in_one_way(self) -> Self:
        if (self.schedule is None) == (self.when is None):
            raise ValueError(
                f"give {shown(self.name)} either a `schedule` or a `when`, such as `when: ci_failed`"
            )
        return self


_Automations = Annotated[
    list[Automation], Field(max_length=MAX_AUTOMATIONS), forms.one_or_many(Automation, commas=False)
]
_Steps = Annotated[
    list[Annotated[Step, forms.shorthand("run")]],
    Field(max_length=MAX_STEPS),
    forms.one_or_many(Step | forms.Shell | forms.NoneWord, commas=False),
]
_Services = Annotated[
    list[Annotated[Service, forms.shorthand("run")]],
    Field(max_length=MAX_SERVICES),
    forms.one_or_many(Service | forms.Shell, commas=False),
]
_Label = Annotated[LabelRule, forms.as_written(lambda rule: {} if rule is None else rule, LabelRule | None)]


class RepoConfig(Section):
    """How Launchrail works on this repository. Every key is optional."""

    setup: forms.OptionalShell = None
    """Installs dependencies. Detected if left out; `none` runs nothing."""
    format: forms.OptionalShell = None
    """Runs before each commit. Detected if left out; `none` runs nothing."""
    verify: _Steps | None = None
    """Runs on a clean checkout of each commit. Detected if left out; `none` skips the check."""
    services: _Services = []
    """Started afresh beside the agent and beside verify."""
    env: dict[forms.Variable, forms.VariableValue] = {}
    network: Network = Network()
    require: Annotated[list[Annotated[RequiredCheck, forms.any_case]], forms.one_or_many(RequiredCheck)] = []
    """Holds the mission where one of these checks would be skipped or neutral."""
    check_pull_requests: Annotated[
        PullChecks, forms.as_written(forms.checks_or_section, PullChecks | list[CheckName] | CheckName | bool)
    ] = PullChecks(checks=[])
    """Checks every pull request from a branch of the repository, when it opens or gets a push."""
    overlap: Annotated[Literal["wait", "warn"], forms.any_case] = "wait"
    """What a mission does when an earlier one names the same paths."""
    agent: forms.Agent | None = None
    model: forms.Model | None = None
    profile: forms.ProfileName | None = None
    review: Annotated[ReviewConfig, forms.shorthand("agent", ReviewConfig | str)] = ReviewConfig()
    fix_rounds: forms.Rounds = 2
    """Rounds after a failed verify; 0 holds at once."""
    auto_rounds: Annotated[int, Field(ge=0, le=50)] = 6
    """All rounds that no person asked for, together."""
    timeout: forms.Timeout = 1800
    policy: Policy = Policy()
    approvers: forms.Approvers = []
    """Who may approve: logins, and teams as `org/team`. Empty means everyone with write access."""
    environment: forms.Name = "production"
    """Where `deploy: auto` goes after a merge."""
    protected_paths: forms.ProtectedPaths = []
    """A change to these needs approval. They add to `.github/**`; `"!.github/**"` lifts that."""
    budget: Budget = Budget()
    labels: dict[str, _Label] = {}
    """Labels that start a mission, in any letter case."""
    automations: _Automations = []
    """Missions that start on a schedule, or when CI fails."""

    @property
    def recipe(self) -> Recipe:
        """The part that a runner needs."""
        commands = self.model_dump(include=set(Recipe.model_fields))
        return Recipe(**commands, allowed_hosts=self.network.allow)

    @property
    def approver_teams(self) -> list[str]:
        return [name for name in self.approvers if "/" in name]

    def with_recipe(self, recipe: Recipe) -> Self:
        commands = recipe.model_dump(exclude={"allowed_hosts"})
        return self.model_validate(
            self.model_dump() | commands | {"network": {"allow": recipe.allowed_hosts}}
        )

    @field_validator("verify")
    @classmethod
    def _give_steps_names_and_platforms(cls, steps: list[Step] | None) -> list[Step] | None:
        if not steps:
            return steps
        taken = _distinct([step.name for step in steps if step.name], "steps are named")
        completed = []
        for step in steps:
            name = step.name or ("verify" if len(steps) == 1 else _name_from_command(step, taken))
            taken.add(name.casefold())
            runs_on = step.run if isinstance(step.run, dict) and len(step.run) == 1 else step.runs_on
            completed.append(step.model_copy(update={"name": name, "runs_on": list(dict.fromkeys(runs_on))}))
        return completed

    @field_validator("model")
    @classmethod
    def _belongs_to_one_agent(cls, model: str | None, info: ValidationInfo) -> str | None:
        if model and info.data.get("agent") == AUTO:
            raise ValueError(
                "a model belongs to one agent. Name that agent instead of `auto`, or remove this"
            )
        return model

    @field_validator("automations")
    @classmethod
    def _name_each_once(cls, automations: list[Automation]) -> list[Automation]:
        _distinct([each.name for each in automations], "automations are named")
        return automations

    @field_validator("labels")
    @classmethod
    def _casefold_labels(cls, labels: dict[str, LabelRule]) -> dict[str, LabelRule]:
        _distinct(list(labels), "labels, whatever their letter case, are")
        return {name.strip().casefold(): rule for name, rule in labels.items()}


class ConfigSnapshot(Wire):
    """What the default branch and the operator say, read when a command arrives or a wait ends."""

    config: RepoConfig
    commit: str
    default_branch: str
    profile: Profile | None = None
    review_profile: Profile | None = None
    pull_template: str = ""

    def with_commands(self, commit: str, recipe: Recipe) -> Self:
        """Those of another commit of the default branch. With none, it stays as it is."""
        if not commit:
            return self
        config = self.config if recipe == self.config.recipe else self.config.with_recipe(recipe)
        return self.model_copy(update={"config": config, "commit": commit})


def _distinct(names: list[str], what: str) -> set[str]:
    seen: set[str] = set()
    for name in names:
        if name.strip().casefold() in seen:
            raise ValueError(f"two {what} {shown(name)}. Rename or remove one")
        seen.add(name.strip().casefold())
    return seen


def _name_from_command(step: Step, taken: set[str]) -> str:
    command = step.run if isinstance(step.run, str) else next(iter(step.run.values()))
    name = command.splitlines()[0][: MAX_STEP_NAME_LENGTH - 5].strip()
    candidates = (name, *(f"{name} ({number})" for number in range(2, MAX_STEPS + 2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)
