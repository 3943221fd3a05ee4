"""Opens the mission that answers `/agent ask`, or a reply to a finding."""

from launchrail_bot.inputs.comment_text import without_quotes
from launchrail_bot.intake.context import Context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.missions import prompts
from launchrail_bot.missions.model import Branch, Conversation, Mission, Question
from launchrail_bot.missions.states import Stage

EARLIER_EXCHANGES = 5


def answered(on_thread: list[Mission]) -> list[Mission]:
    return [each for each in on_thread if each.question and each.stage is Stage.ANSWERED][-EARLIER_EXCHANGES:]


def new_question(invocation: Invocation, context: Context, on_thread: list[Mission]) -> Mission:
    """It is about the pull request, or else the work of the thread's mission, or else the default branch."""
    assert context.snapshot and context.base and invocation.thread
    text, pull = invocation.command.text, context.pull
    worked = next((each for each in reversed(on_thread) if each.work.head and not each.ended), None)
    branch, commit = Branch(base_name=context.base.name, base=context.base.commit), context.base.commit
    if pull:
        branch, commit = Branch(base_name=pull.base_branch, base=pull.base), pull.head
    elif worked and worked.work.head:
        branch, commit = Branch(base_name=worked.branch.base_name, base=worked.branch.base), worked.work.head
    earlier = [each for each in on_thread if not each.checks.only][-EARLIER_EXCHANGES:]
    inline = next(iter(invocation.review_comments), None)
    own_words = without_quotes(inline.text if inline else text).strip()
    if inline:
        text = f"About {inline.path}, line {inline.line or 'unknown'}:\n\n{inline.text}"
    return Mission(
        origin=invocation.origin,
        project=invocation.project,
        thread=invocation.thread.number,
        requester=invocation.by,
        request=context.request(text, own_words.partition("\n")[0] or invocation.thread.title),
        options=invocation.command.options,
        snapshot=context.snapshot,
        branch=branch,
        question=Question(commit=commit, comment=inline.id if inline else None),
        conversation=Conversation(
            quiet=True,
            notes=[note for each in earlier for note in prompts.earlier_exchange(each)],
        ),
    )
