"""Each hold has a name, a cause, and something to type next."""

import re

from launchrail_bot.layout import blocked_hosts, bullets, clock, code_list, paragraphs
from launchrail_bot.markdown import block, code, line, quote
from launchrail_bot.missions.model import Child, Mission
from launchrail_bot.missions.policy import accepts_red_checks, asks_about_ci
from launchrail_bot.missions.states import ASKING, Hold, Reason, Stage
from launchrail_bot.wording import phrases
from launchrail_bot.wording.phrases import command
from launchrail_bot.wording.races_and_plans import family
from launchrail_protocol.results import MAY_PASS, FailureKind

HEADLINES: dict[Reason | FailureKind, str] = {
    Reason.QUESTION: "the agent has a question",
    Reason.NEED_HELP: "the agent needs help",
    Reason.AGENT_GAVE_UP: "the agent says that checks still fail",
    Reason.VERIFY_FAILED: "verify failed",
    Reason.BASE_FAILS: "the detected commands already fail on the base",
    Reason.BASE_BROKEN: "verify fails the same way without this change",
    Reason.REVIEW_BLOCKED: "the review has blocking findings",
    Reason.NO_REVIEWER: "no other agent or model is there to review",
    Reason.CHECK_REQUIRED: "a check that this repository requires did not succeed",
    Reason.BUDGET: "the budget is used up",
    Reason.OUT_OF_ROUNDS: "the automatic rounds are used up",
    Reason.APPROVE_PULL: "opening the pull request needs approval",
    Reason.APPROVE_CI: "running the change in your CI needs approval",
    Reason.APPROVE_PLAN: "the plan needs approval",
    Reason.NO_WINNER: "no candidate passed",
    Reason.BAD_CONFIG: "the repository's configuration cannot be used",
    Reason.BASE_GONE: "its base branch is gone",
    Reason.FORGE_REFUSED: "GitHub refused a request",
    Reason.MERGE_REFUSED: "the merge did not go ahead",
    Reason.PUBLISH_REFUSED: "the change could not be taken to GitHub",
    Reason.DEQUEUED: "the merge queue dropped the pull request",
    Reason.TAKEN: "a person has taken over",
    FailureKind.AUTH: "the agent's key or login was refused",
    FailureKind.QUOTA: "the model's quota is used up",
    FailureKind.MODEL_ERROR: "the model's service failed",
    FailureKind.CRASH: "the {step} step crashed",
    FailureKind.TIMEOUT: "the {step} step ran out of time",
    FailureKind.SILENCE: "the agent went silent",
    FailureKind.OUT_OF_MEMORY: "the {step} step ran out of memory",
    FailureKind.OUT_OF_DISK: "the {step} step filled the runner's disk",
    FailureKind.STOPPED: "the runner was shut down",
    FailureKind.INTERRUPTED: "the agent was interrupted",
    FailureKind.RUNNER_LOST: "the runner was lost",
    FailureKind.SETUP: "set-up failed",
    FailureKind.UNSUPPORTED: "the work needs something that Launchrail does not support",
    FailureKind.SNAPSHOT: "the agent's files could not be committed",
    FailureKind.SECRET: "the change contains a secret",
    FailureKind.PROTECTED_PATH: "the change touches a protected path",
    FailureKind.CONFLICT: "a merge conflict is unresolved",
    FailureKind.BRANCH_MOVED: "the branch keeps moving",
    FailureKind.PUSH_REFUSED: "the push was refused",
    FailureKind.BAD_REPLY: "the {step} step gave no valid answer",
    FailureKind.TOO_LARGE: "the change is too large",
}

# What `retry` will do, where that is not simply "try again".
RETRY: dict[Reason | FailureKind, str] = {
    Reason.QUESTION: "let the agent decide",
    Reason.NEED_HELP: "go on once you have dealt with it",
    Reason.VERIFY_FAILED: "have the agent try to fix it",
    Reason.BASE_FAILS: "start the agent, also where it is meant to fix this",
    Reason.BASE_BROKEN: "verify with the newest base, and have the agent fix what still fails",
    Reason.REVIEW_BLOCKED: "have the agent work on the findings",
    Reason.NO_REVIEWER: "review, once a runner has a second agent or `review_models`",
    Reason.OUT_OF_ROUNDS: "go on",
    Reason.BAD_CONFIG: "start once that is fixed",
    Reason.FORGE_REFUSED: "go on once that is fixed",
    Reason.DEQUEUED: "queue it again",
    Reason.TAKEN: "hand it back, with your commits",
    FailureKind.AUTH: "go on once the runner's key or login is fixed (`launchrail doctor` shows how)",
    FailureKind.TIMEOUT: "go on; add `--timeout 1h` for longer",
    FailureKind.OUT_OF_DISK: "go on without what was deleted",
    FailureKind.INTERRUPTED: "go on",
    FailureKind.SECRET: "have the agent remove it",
    FailureKind.PROTECTED_PATH: "have the agent do without it",
}
NAME_IN_THE_WAY = re.compile(r"'refs/heads/agent' exists|directory file conflict")
COMMAND_FAILED = (FailureKind.SETUP, Reason.BASE_FAILS, Reason.BASE_BROKEN, Reason.VERIFY_FAILED)
AGENTS_OWN_WORDS = (*ASKING, Reason.AGENT_GAVE_UP)


def headline(hold: Hold) -> str:
    return HEADLINES[hold.reason].format(step=hold.step or "current")


def call_for_action(mission: Mission) -> str:
    assert mission.hold
    subtask = f" (subtask {code(mission.name or '')})" if mission.parent is not None else ""
    opening = f"{phrases.mention(mission)}Mission {mission.id}{subtask} is on hold: {headline(mission.hold)}."
    shows_family = mission.hold_reason in (Reason.APPROVE_PLAN, Reason.NO_WINNER)
    return paragraphs(
        opening,
        family(mission) if shows_family else "",
        cause(mission),
        blocked(mission),
        bullets(ways_out(mission)),
    )


def cause(mission: Mission, *, repeated: bool = False) -> str:
    hold = mission.hold
    assert hold
    if hold.reason in AGENTS_OWN_WORDS and repeated:
        detail = (
            f"Its words are in a comment on #{mission.pull.number}."
            if mission.pull
            else "Its words are in a comment below."
        )
    elif hold.reason in AGENTS_OWN_WORDS:
        detail = quote(hold.detail, keep_end=True)  # a long reply ends with its question
    elif hold.reason is Reason.BAD_CONFIG:
        detail = hold.detail  # one of our own replies, and so Markdown already
    elif hold.reason is Reason.OUT_OF_ROUNDS:
        detail = f"The next one would be for {hold.detail}."
    else:
        rows = detail_of(mission, hold).splitlines()
        detail = bullets([line(row, 400) for row in rows]) if len(rows) > 1 else line("".join(rows), 1000)
    if mission.pending.checkpoint:
        where = phrases.kept(mission, mission.pending.checkpoint)
    elif mission.off_branch:
        where = phrases.in_quarantine(mission, mission.location)
    elif mission.work.head and mission.pull is None:
        where = f"The work is on {phrases.changes(mission, mission.branch.name, commit=mission.work.head)}."
    else:
        where = ""
    return paragraphs(detail, block(hold.output, limit=3000) if hold.output else "", where)


def blocked(mission: Mission) -> str:
    """A command that the proxy refused prints little more than "tunnel error"."""
    by_command = mission.hold_reason in (*COMMAND_FAILED, *AGENTS_OWN_WORDS)
    return blocked_hosts(mission.work.blocked_hosts) if by_command else ""


def detail_of(mission: Mission, hold: Hold) -> str:
    """A candidate posts no comment of its own, so its race's hold is where it is heard."""
    return (
        "\n".join(map(_setback, mission.family.children)) if hold.reason is Reason.NO_WINNER else hold.detail
    )


def _setback(candidate: Child) -> str:
    if hold := candidate.hold:
        said = f"{headline(hold)}. {hold.detail}"
    elif candidate.stage is not Stage.FINISHED:
        said = f"{candidate.stage}."
    elif candidate.work.head is None:
        said = f"it changed nothing. {candidate.work.summary}"
    else:
        said = f"{HEADLINES[Reason.CHECK_REQUIRED]}."
    return " ".join(f"{candidate.name}: {said}".split())


def ways_out(mission: Mission) -> list[str]:
    hold = mission.hold
    assert hold
    approve, retry, say = command(mission, "approve"), command(mission, "retry"), command(mission, "", "TEXT")
    who = f" ({approvers(mission)})"
    match hold.reason:
        case Reason.APPROVE_PULL:
            ways = [
                f"{approve} to open it for {(mission.work.head or '')[:7]}{who}",
                f"{say} to ask for changes",
            ]
        case Reason.APPROVE_CI:
            ways = [f"{approve} to {_let_ci_run(mission)}{who}", f"{say} to ask for changes"]
        case Reason.APPROVE_PLAN:
            ways = [f"{approve} to run it{who}", f"{say} to revise it"]
        case Reason.BUDGET:
            ways = [f"{approve} to extend it{who}"]
        case Reason.MERGE_REFUSED | Reason.PUBLISH_REFUSED:
            again = command(mission, "merge") if hold.reason is Reason.MERGE_REFUSED else approve
            ways = [f"{again} to try again once that is dealt with{who}", f"{say} to ask for changes"]
        case Reason.BASE_GONE:
            default = mission.snapshot.default_branch
            elsewhere = command(mission, "retry", f"--base {default.replace('`', '')}")
            ways = [f"{elsewhere} to go on there, or name another branch", f"{retry} once it is restored"]
        case Reason.NO_WINNER:
            ways = [f"{retry} to give them another try", f"{say} to answer them or tell them what to do"]
            if mission.family.held_for(Reason.BUDGET):
                ways = [f"{approve} to extend their budget{who}"]
            if any(child.work.head for child in mission.family.children):
                ways.insert(0, f"{command(mission, 'pick', 'NAME')} to go on with one")
        case Reason.QUESTION | Reason.NEED_HELP:
            ways = [f"{say} to answer{_or_plainly(mission)}", f"{retry} to {RETRY[hold.reason]}"]
        case FailureKind.PUSH_REFUSED if mission.local and "checked out" in hold.output:
            ways = [f"Switch to another branch in your checkout, then {retry} to push it"]
        case FailureKind.PUSH_REFUSED if NAME_IN_THE_WAY.search(hold.output):
            ways = [f"Rename the branch `agent`, which keeps git from creating `agent/...`, then {retry}"]
        case _:
            ways = [f"{retry} to {RETRY.get(hold.reason, 'try again')}"]
            if not mission.checks.only:
                ways.append(f"{say} to tell the agent what to do")
    if hold.reason is FailureKind.PROTECTED_PATH and mission.pending.checkpoint:
        ways.insert(0, f"{approve} to allow {mission.pending.checkpoint.commit[:7]}{who}")
    elif accepts_red_checks(mission):
        no_draft = mission.pull or mission.local or mission.parent or mission.config.policy.open_pr == "never"
        outcome = "accept it" if no_draft else "open the draft"
        also = f", and {_let_ci_run(mission)}" if asks_about_ci(mission) else ""
        ways.append(f"{approve} to {outcome} with its checks as they are{also}{who}")
    if mission.wake_at is not None and hold.reason in MAY_PASS:
        ways.insert(0, f"Do nothing: it goes on by itself at {clock(mission.wake_at)}")
    return [*ways, f"{command(mission, 'stop')} to end it"]


def _or_plainly(mission: Mission) -> str:
    on_github = mission.thread or mission.pull or mission.conversation.thread
    return (
        f", or just a comment by {code(mission.asker)}"
        if on_github and not mission.requester.operator
        else ""
    )


def _let_ci_run(mission: Mission) -> str:
    exposed = code_list(mission.quarantine.exposed, 3)
    return (
        f"let CI run {mission.location[:7]}. Read its diff first: the agent was given text from "
        f"someone without write access, and CI offers {exposed}"
    )


def approvers(mission: Mission) -> str:
    names = [f"a member of {code(name)}" if "/" in name else code(name) for name in mission.config.approvers]
    return " or ".join(names) or "anyone with write access"
