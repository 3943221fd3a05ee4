"""What policy and approvals allow. The rules ask when they decide, and the outbox again when it sends."""

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.facts import Person, Pull
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import Deployment, Mission
from launchrail_bot.missions.runs import SeenVerdict
from launchrail_bot.missions.states import UNAPPROVED, Merging, Stage, Stopping


def may_approve(config: RepoConfig, person: Person) -> bool:
    named = person.login.casefold() in [login.casefold() for login in config.approvers]
    return named or person.team in config.approvers or person.operator or not config.approvers


def may_run_any_ci(mission: Mission, commit: str | None) -> bool:
    """If not, the workflows that the commit would start have to be read first."""
    return not mission.quarantine.outsider_text or mission.approval("run_ci", commit) is not None


def takes_requested_changes(mission: Mission) -> bool:
    """With no command: on its own pull request, or on a person's that it wrote on last."""
    wrote_it = mission.branch.own or mission.code_job is not None or not mission.branch.by_person
    return wrote_it and not (mission.ended or mission.question or mission.checks.only)


def may_open_pull(mission: Mission) -> bool:
    policy = mission.config.policy.open_pr
    return policy == "auto" or (
        policy == "ask" and mission.approval("open_pr", mission.work.head) is not None
    )


def wants_pull(mission: Mission) -> bool:
    ready = mission.stage is Stage.DELIVERING and mission.hold is None and mission.pull is None
    return ready and may_open_pull(mission)


def merges_unasked(mission: Mission) -> bool:
    return mission.config.policy.merge == "auto" and mission.branch.own


def is_as_checked(mission: Mission, pull: Pull) -> bool:
    """A mission that has ended follows no push."""
    return (pull.head, pull.base_branch) == (mission.work.head, mission.branch.base_name)


def may_merge(mission: Mission) -> bool:
    approval = mission.approval("merge", mission.work.head)
    allowed = mission.config.policy.merge != "never" and (approval is not None or merges_unasked(mission))
    return allowed and not gate(mission, approval).refuses


def wants_merge(mission: Mission, commit: str | None) -> bool:
    ready = isinstance(mission.state, Merging) and not mission.sync.refusal
    return ready and commit == mission.work.head and may_merge(mission)


def deploys_unasked(mission: Mission) -> bool:
    """Only what has reached the default branch: a merge into any other is not a release."""
    released = mission.branch.own and mission.branch.base_name == mission.snapshot.default_branch
    return (
        mission.config.policy.deploy == "auto" and released and not (mission.local or gate(mission).refuses)
    )


def wants_deployment(mission: Mission, deployment: Deployment) -> bool:
    policy = mission.config.policy.deploy
    allowed = policy == "auto" or (policy == "ask" and deployment.approval is not None)
    current = deployment.commit in (mission.branch.merge_commit, mission.work.head)
    ending = mission.state.ending if isinstance(mission.state, Stopping) else mission.stage
    called_off = ending in (Stage.STOPPED, Stage.CLOSED)
    return allowed and current and not called_off and not gate(mission, deployment.approval, ci=[]).refuses


def awaiting_approval(mission: Mission) -> list[SeenVerdict]:
    """The required check runs on the head that are neither red nor green."""
    if mission.parent is not None or mission.group or mission.stage is Stage.MERGED:
        return []
    return [verdict.seen for verdict in checks.shown(Change.of(mission)) if verdict.awaits_approval]


def checks_to_approve(mission: Mission) -> list[str]:
    return [each.name for each in awaiting_approval(mission)]


def accepts_red_checks(mission: Mission) -> bool:
    """Whether `approve` takes the commit with its checks as they are."""
    hold = mission.hold
    if hold is None or hold.reason in UNAPPROVED:
        return False
    return hold.judges_commit and not mission.checks.only and mission.kind != "candidate"


def asks_about_ci(mission: Mission) -> bool:
    """A child's commit never reaches a branch. Its parent asks about the whole."""
    return mission.quarantined and mission.parent is None
