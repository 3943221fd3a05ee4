"""A real bot and a stand-in GitHub with no runner: the test ends each job itself, through the store.

That puts a mission in any state for a fraction of the cost of running it. Commits, drafts and merges are real.
"""

import pytest
from pydantic import TypeAdapter
from sqlalchemy import select

from launchrail_bot.missions import events
from launchrail_bot.store import jobs, missions, projects, tables
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import commands, queries
from launchrail_protocol import api, fleet
from launchrail_protocol.agents import AgentIdentity, Usage
from launchrail_protocol.jobs import Job
from launchrail_protocol.results import (
    QUARANTINE,
    ChangeSummary,
    Checkpoint,
    CodeReport,
    Failure,
    FailureKind,
    JobResult,
    PlanReport,
    ReviewReport,
    RunReport,
    Subtask,
)
from tests.support import dashboard, evidence
from tests.support.bare_runner import STATUS, BareRunner
from tests.support.browser import expect, open_browser
from tests.support.rail import Rail, until

JOB = TypeAdapter(Job)


class Stage:
    def __init__(self, rail, config="", **more):
        self.rail, self.repo = rail, dashboard.start(rail, config, runner=False, **more)
        self.runner = BareRunner(rail, "build-1")
        self.runner.post("/claim", {"id": "hello", "status": STATUS, "wait": 0}).raise_for_status()
        self.operator = Viewer.the_operator(rail.bot)

    def start(self, text, kind="change", project="acme/shop", agents=(), **options):
        request = api.StartMission(project=project, text=text, kind=kind, agents=agents, options=options)
        return self.rail.call(commands.start(self.operator, request)).id

    def tell(self, number, action, **fields):
        return self.rail.call(
            commands.command(self.operator, number, api.CommandMission(action=action, **fields))
        )

    def take_offer(self, number, action, **fields):
        offers = self.detail(number).offers
        return self.tell(number, action, offer=next(it.id for it in offers if it.action == action), **fields)

    def detail(self, number):
        return self.rail.call(queries.detail(self.operator, number))

    def head(self, number):
        return self.rail.mission(number).newest_commit

    def children(self, number):
        return {child.name: child.id for child in self.rail.mission(number).family.children}

    # Jobs

    def queued(self, number):
        wanted = (tables.jobs.c.mission_id == number, tables.jobs.c.state == "queued")
        specs = self.rail.read(
            lambda tx: tx.execute(select(tables.jobs.c.spec).where(*wanted)).scalars().all()
        )
        return list(map(JOB.validate_json, specs))

    def job(self, number):
        return until(lambda: self.queued(number), f"a job of mission {number}")[0]

    def begin(self, job):
        """It then runs until the test ends it."""

        def take(tx):
            jobs.finish(tx, job.id)
            self.rail.bot.engine.apply(tx, job.mission, events.JobStarted(job.id, "build-1"))

        self.rail.write(take)
        return job

    def end(self, job, report=None, failure=None, usd=0.4):
        name = None if job.kind == "run" else job.agent.name or "author"
        agent = name and AgentIdentity(name=name, vendor=name)
        result = JobResult(report=report, failure=failure, agent=agent, usage=agent and Usage(usd=usd))
        self.begin(job)
        self.rail.write(self.rail.bot.engine.apply, job.mission, events.JobFinished(job.id, result))

    def code(self, number, files, title="", usd=0.4):
        job = self.job(number)
        start = job.merge[0] if job.merge else job.parent
        commit = self.repo.commit("maintainer", job.branch, files, start=start) if files else start
        if not files:
            self.repo.move_ref("maintainer", f"refs/heads/{job.branch}", commit)
        checkpoint = Checkpoint(kind="result", commit=commit, location=job.branch)
        said = {"signal": "COMPLETE", "title": title, "summary": "I made the change, with a test."}
        report = CodeReport(checkpoint=checkpoint, files=self._changed(job.base, commit).files, **said)
        self.end(job, report, usd=usd)

    def code_out_of_ci(self, number, files):
        """As the gateway diverts a commit that an outsider's text may have steered."""
        job = self.job(number)
        commit = self.repo.write_commit("maintainer", job.parent, files, "Diverted")
        self.repo.set_ref(QUARANTINE + commit, commit)
        kept = Checkpoint(kind="result", commit=commit, location=job.branch, exposed=["secrets in ci.yml"])
        self.end(job, CodeReport(signal="COMPLETE", checkpoint=kept, files=list(files)))
        self.check(number)

    def comment(self, thread, text):
        """Returns the mission that it starts."""
        thread.comment("maintainer", text)
        on_it = tables.missions.c.thread == thread.number
        return until(lambda: self.rail.read(missions.ids, on_it), "its mission")[-1]

    def ask(self, number, question):
        self.end(self.job(number), CodeReport(signal="QUESTION", summary=question))

    def touch_protected(self, number, files):
        job = self.job(number)
        commit = self.repo.write_commit("maintainer", job.parent, files, "Protected")
        patch = self.repo.store.run("diff", job.parent, commit)
        self.rail.write(
            projects.put_artifact, job.project.id, fleet.kept_work(job.id, commit, "patch"), patch
        )
        kept = Checkpoint(kind="bundle", commit=commit, location=fleet.kept_work(job.id, commit, "bundle"))
        failure = Failure(kind=FailureKind.PROTECTED_PATH, message=f"It touches {', '.join(files)}.")
        self.end(job, CodeReport(signal="COMPLETE", checkpoint=kept), failure)

    def plan(self, number, **after):
        subtasks = [
            Subtask(id=name, instruction=f"Write the {name}.", after=it) for name, it in after.items()
        ]
        self.end(self.job(number), PlanReport(subtasks=subtasks))

    def check(self, number, **runs):
        """Ends the checks' jobs as `evidence.check` does, and lets the bot tell GitHub."""
        while job := next((each for each in self.queued(number) if each.kind in ("run", "review")), None):
            given = {**evidence.HONEST, "merge": evidence.HONEST["verify"], **runs}[evidence.step_of(job)]
            if job.kind == "review":
                self.end(job, ReviewReport(commit=job.commit, findings=given), usd=0.1)
                continue
            spec, fields = job.spec, given if isinstance(given, dict) else {"steps": [given]}
            tree = spec.merge_into and self.repo.git("rev-parse", f"{spec.merge_into[-1]}^{{tree}}").strip()
            facts = {"change": self._changed(spec.base, spec.commit), "merged_into": tree or None}
            self.end(
                job, RunReport(commit=spec.commit, platform="linux", source="configured", **facts, **fields)
            )
        self.rail.settle(jobs=False)

    def _changed(self, base, commit):
        rows = [
            row.split("\t") for row in self.repo.git("diff", "--numstat", f"{base}...{commit}").splitlines()
        ]
        added, removed = (sum(int(row[side]) for row in rows if row[side] != "-") for side in (0, 1))
        return ChangeSummary(
            merge_base=self.repo.store.merge_base(base, commit),
            files=[row[2] for row in rows],
            added_lines=added,
            removed_lines=removed,
            test_files=["test_shop.py"],
            base_has_tests=True,
        )

    # Whole missions

    def draft(self, text, files=None, usd=0.4, **runs):
        number = self.start(text)
        self.code(number, files or {f"part_{number}.py": f"NUMBER = {number}\n"}, usd=usd)
        self.check(number, **runs)
        return number

    def pull(self, number):
        return self.repo.threads[self.rail.mission(number).pull.number]

    def push(self, number, files):
        """A person's push, up to the end of its checks."""
        commit = self.pull(number).push("maintainer", files)
        until(lambda: self.head(number) == commit and self.queued(number), "word of the push")
        self.check(number)
        return commit

    def fail_ci(self, number):
        """On a person's commit, which is not handed to the agent."""
        self.repo.finish_ci(self.push(number, {f"by_hand_{number}.py": "x = 1\n"}), "build", "failure")
        until(lambda: self.rail.mission(number).ci.failed, "word of the CI")


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """No turn is spent on advice or on a failure, so a mission rests where its first checks leave it."""
    rail = Rail(tmp_path_factory.mktemp("r"))
    try:
        yield Stage(rail, "fix_rounds: 0\nreview: {rounds: 1}\n")
    finally:
        rail.close(check=False)  # nobody reads the bot's comments here


@pytest.fixture(scope="module")
def chromium(stage):
    with open_browser() as opened:
        opened.tolerated += ["status of 409"]
        yield opened


@pytest.fixture
def visit(stage, chromium):
    """Opens a page as the operator. Those of one test are windows of one browser profile."""
    pages = []

    def open_page(path, **options):
        if pages and not options:
            page = chromium.watch(pages[0].context.new_page())
            page.goto(stage.rail.url + path)
        else:
            page = chromium.new_page(**options)
            page.goto(dashboard.link(stage.rail, path))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    chromium.check()


def confirm(page, *words):
    for each in words:
        expect(page.locator("#confirm")).to_contain_text(each)
    page.get_by_role("button", name="Confirm").click()
