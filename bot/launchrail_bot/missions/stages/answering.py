"""A mission that only answers a question. It has no branch, so a failure ends it and nothing is lost."""

from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Announce
from launchrail_bot.missions.messages import Message, Topic
from launchrail_bot.missions.model import LiveJob, Question
from launchrail_bot.missions.stages import budget, ending, jobs
from launchrail_bot.missions.states import Stage
from launchrail_protocol.jobs import AnswerJob
from launchrail_protocol.results import AnswerReport, JobResult


def advance(decision: Decision, question: Question) -> None:
    mission = decision.mission
    if not mission.jobs and budget.allows_turn(decision):
        job = AnswerJob(
            **jobs.common(decision),
            weight="light",
            tags=mission.options.on,
            agent=jobs.author_choice(mission),
            brief=jobs.full_brief(mission),
            commit=question.commit,
        )
        jobs.launch(decision, job)
        decision.go_to(Stage.CODING)


def finished(decision: Decision, question: Question, job: LiveJob, result: JobResult) -> None:
    mission, report = decision.mission, result.report
    if job.stopping:
        return
    if not isinstance(report, AnswerReport):
        ending.end(decision, Stage.STOPPED)
        decision.say(Topic.NOT_ANSWERED, result.failure.message if result.failure else "")
        return
    mission.work.summary = report.text
    decision.note_reply(report.text)
    ending.end(decision, Stage.ANSWERED)
    if question.comment and mission.thread:
        decision.emit(Announce(Message(Topic.REPLIED, report.text), mission.thread, question.comment))
    else:
        decision.say(Topic.ANSWERED, report.text)
