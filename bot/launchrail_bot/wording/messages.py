"""The words for what the rules have to say. The engine puts them in on the way out."""

from collections.abc import Iterator
from typing import assert_never

from launchrail_bot.layout import bullets, code_list, paragraphs
from launchrail_bot.markdown import code, line, quote
from launchrail_bot.missions import effects
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.messages import Message, Topic
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.policy import checks_to_approve
from launchrail_bot.missions.states import Stage
from launchrail_bot.wording import holds, phrases, replies, status
from launchrail_bot.wording.phrases import command, mention


def worded(decision: Decision) -> Iterator[effects.Effect]:
    """The decision's effects, with text in place of each message."""
    mission = decision.mission
    home = mission.pull.number if mission.pull else mission.conversation.thread or mission.thread
    for effect in decision.effects:
        match effect:
            case effects.Respond(message, refused):
                yield effects.Reply(text_of(mission, message), refused)
            case effects.Announce(Message(Topic.HELD)) if mission.hold is None:
                pass  # lifted again by the same event
            case effects.Announce(message, int(pull), int(comment)):
                yield effects.AnswerReview(pull=pull, comment=comment, body=text_of(mission, message))
            case effects.Announce(message, asked_on):
                if message.topic is Topic.HELD and mission.hold:
                    yield effects.Record(f"Held: {holds.headline(mission.hold)}")
                if (thread := asked_on or home) and mission.kind != "candidate":
                    yield effects.Say(thread=thread, body=text_of(mission, message))
            case _:
                yield effect


def text_of(mission: Mission, message: Message) -> str:
    text, commit, number = message.text, (message.commit or "")[:7], mission.pull and mission.pull.number
    match message.topic:
        case Topic.HELD:
            return holds.call_for_action(mission)
        case Topic.STATUS:
            return status.status_comment(mission)
        case Topic.ANSWERED:
            said = (
                quote(text)
                if text.strip()
                else "It left no answer. `/agent TEXT` asks again, in more detail."
            )
            opening = (
                "The agent answers:" if mission.question else "The agent changed nothing. In its own words:"
            )
            return paragraphs(mention(mission) + opening, said)
        case Topic.REPLIED:
            return _reply(mission, text, message.commit)
        case Topic.NOT_ANSWERED:
            return f"{mention(mission)}The agent could not answer. {line(text, 1000)} {command(mission, 'retry')} asks again."
        case Topic.BRANCH_READY:
            return (
                f"{mention(mission)}Mission {mission.id} is ready on {phrases.changes(mission, mission.branch.name)}. "
                "Policy here is never to open a pull request, so open one yourself if you want it."
            )
        case Topic.APPROVAL_LAPSED:
            return (
                f"The approval by {code(text)} to merge {commit} has lapsed, because the branch is changing. "
                f"{command(mission, 'merge')} approves the new commit once its checks are green."
            )
        case Topic.LEFT_THE_LINE:
            found = [f"verify says “{line(text)}”" if text else "these fail", code_list(message.names)]
            return (
                f"{mention(mission)}Mission {mission.id} has left the line. {commit} passes alone, but together with "
                f"{code(mission.branch.base_name)} {': '.join(filter(None, found))}. "
                "The base is merged into the branch, and what fails goes to the author."
            )
        case Topic.CANNOT_GO_ON:
            gone = f"#{number} is closed. Reopen it" if number else "its branch is gone. Restore it"
            return f"Mission {mission.id} cannot go on: {gone}, then {command(mission, 'retry')}."
        case Topic.BASE_GONE:
            elsewhere = command(mission, "retry", "--base BRANCH")
            return (
                f"Mission {mission.id} cannot go on: its base branch is gone. {elsewhere} opens a new draft."
            )
        case Topic.MAY_STILL_MERGE:
            return (
                f"GitHub may still merge #{number} as it is, because I could not call that off. "
                f"{line(text, 1000)} On its page, remove it from the merge queue and disable auto-merge."
            )
        case Topic.DEPLOYED | Topic.NOT_DEPLOYED:
            return _deployed(mission, message)
        case Topic.DOES_NOT_FIT:
            return _does_not_fit(mission, Verb(text))
        case Topic.EARLIER_COMMIT:
            now = (mission.work.head or "")[:7]
            return f"That check is about an earlier commit. Mission {mission.id} is now at {now}; use the checks there."
        case Topic.NEWER_COMMIT:
            now = f" It is now at {commit}." if commit else ""
            again = "Look again, then repeat it."
            return f"Mission {mission.id} has moved on since you gave that command, so nothing was approved.{now} {again}"
        case Topic.OFFER_CHANGED:
            now = f" It is now at {commit}." if commit else ""
            moved = (
                f"Mission {mission.id} has moved on, and {code(text)} would no longer do what you were shown."
            )
            return f"{moved}{now} Nothing was done. Look again, then repeat it."
        case Topic.RACE_IS_OVER:
            return f"The race is decided, so no more is spent on this candidate. Pick it or ask for changes in mission {mission.parent}."
        case Topic.NOT_AN_APPROVER:
            return f"Only {holds.approvers(mission)} can approve here. Ask them to give the same command."
        case Topic.POLICY_FORBIDS:
            return f"Policy for {text} is `never` here, by `.github/agent.yml` or by the operator. You can still {text} by hand."
        case Topic.NOT_CHECKED_YET:
            way = f"Run {_both_checks(mission)}" if mission.ended else "Wait for its checks"
            now = f"{commit}, going into {code(text)}"
            return (
                f"The pull request has changed since it was checked, and is now {now}. {way}, then ask again."
            )
        case Topic.NOT_GREEN:
            return _not_green(mission, text)
        case Topic.CI_FAILED:
            verb, _, argument = text.partition(" ")
            override = command(
                mission, verb, " ".join([argument, *map(_ignoring, message.names[:20])]).strip()
            )
            return (
                f"{mention(mission)}The repository's CI failed on {commit} ({code_list(message.names, 20)}), so I will not "
                f"{verb} it. Re-run or fix that, and ask again. To go ahead all the same: {override}"
            )
        case Topic.CANNOT_PICK:
            ready = [
                code(child.name) for child in mission.family.children if child.work.head and not child.busy
            ]
            choices = f"Choose from {', '.join(ready)}." if ready else "No candidate has one yet."
            return f"{code(text)} is not a candidate with a finished change. {choices}"
        case Topic.TOO_LATE_TO_PICK:
            return (
                "The branch has newer work on top of the chosen candidate, which switching would drop. "
                "`/agent TEXT` asks for changes instead."
            )
        case Topic.PLANS_ENDED:
            return "Policy for plans is now `never` here. `/agent stop`, then `/agent TEXT`, starts an ordinary mission."
        case Topic.NOT_ON_FORKS:
            return replies.NOT_ON_FORKS
        case Topic.ONLY_A_MERGE_GROUP:
            return (
                f"Mission {mission.id} only checks a commit of GitHub's merge queue. "
                "Give that command on the pull request, or queue it again."
            )
        case Topic.NEW_NEEDS_TEXT:
            return "`--new` does not go with `retry`. `/agent --new TEXT` starts another mission."
        case Topic.RACE_KEEPS_ITS_AGENTS:
            return "The candidates of a race stay the agents that they are. Leave out `--agent`."
        case Topic.BASE_IS_THE_PULLS:
            return replies.base_is_the_pulls(number or 0)
        case Topic.BASE_IS_SHARED:
            return (
                "The candidates or subtasks share one base, so it can change only once their work is put together. "
                "Leave out `--base` until then."
            )
        case Topic.BASE_IS_IN_USE:
            return (
                f"The base cannot change in the middle of a step. {command(mission, 'stop')} keeps the work, "
                f"and {command(mission, 'retry', '--base BRANCH')} then goes on with it."
            )
        case _:
            assert_never(message.topic)


def _reply(mission: Mission, text: str, commit: str | None) -> str:
    done = (
        f"{'Committed' if mission.off_branch else 'Pushed'} {commit[:7]}."
        if commit
        else "Nothing was changed."
    )
    if not text.strip():
        return done
    return paragraphs("The agent answers:" if mission.question else f"{done} The agent says:", quote(text))


def _does_not_fit(mission: Mission, verb: Verb) -> str:
    what = "That" if verb is Verb.WORK else code(verb)
    opening = f"{what} does not apply to mission {mission.id} now ({status.headline(mission)})."
    if mission.hold:
        return paragraphs(opening, bullets(holds.ways_out(mission)))
    if verb is Verb.MERGE and mission.local and mission.stage is Stage.DELIVERED and not mission.published_as:
        return f"Launchrail never touches your checkout. Merge it there: {code(f'git merge {mission.branch.name}')}"
    if mission.stage is Stage.STOPPING:
        return f"{opening} Give the command again once it shows as stopped."
    return f"{opening} {status.next_step(mission) or '`/agent --new TEXT` starts a new mission.'}"


def _not_green(mission: Mission, action: str) -> str:
    unmet = gate(mission).unmet
    found = ", ".join(f"{verdict.check.name}: {verdict.outcome}" for verdict in unmet)
    required = " and ".join(verdict.check.name for verdict in unmet if verdict.required)
    way = (
        f"It is merged already, so {action} it by hand if you trust it."
        if mission.stage is Stage.MERGED
        else f"{_both_checks(mission)} run the checks; {command(mission, '', 'TEXT')} asks for a fix."
    )
    if awaiting := checks_to_approve(mission):
        way = f"{command(mission, 'approve')} accepts {code_list(awaiting)} for this commit. {way}"
    also = f" This repository requires {required}." if required else ""
    return f"To {action}, {(mission.work.head or '')[:7]} needs green evidence ({found}).{also} {way}"


def _both_checks(mission: Mission) -> str:
    return f"{command(mission, 'verify')} and {command(mission, 'review')}"


def _ignoring(name: str) -> str:
    return f"--ignore-ci '{name}'" if '"' in name else f'--ignore-ci "{name}"'


def _deployed(mission: Mission, message: Message) -> str:
    [environment], failed = message.names, message.topic is Topic.NOT_DEPLOYED
    what = f"The deployment of {(message.commit or '')[:7]} to {code(environment)} {'failed' if failed else 'succeeded'}."
    again = f"{code('/agent deploy ' + environment)} tries again." if failed else ""
    return " ".join(filter(None, [mention(mission) + what, line(message.text, 500), again]))
