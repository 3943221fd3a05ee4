"""Whole missions with the real CLIs and a scripted model. They start slowly, so each test shows much."""

import base64
import json

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.commands import Command, Verb
from launchrail_protocol.results import FailureKind
from tests.support.clis import CLI_NAMES, MODEL_KEY, VENDORS, cli_settings
from tests.support.model.script import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Blocked,
    CallTool,
    HttpError,
    ReadFile,
    Say,
    Shell,
    Verdict,
    WriteFile,
    in_order,
)
from tests.support.model.server import ScriptedModel
from tests.support.puppets import PATIENCE, PYTHON
from tests.support.rail import until
from tests.support.shop import DISCOUNT, shop_files

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
INSTRUCTION_FILES = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}
ADVICE = {
    "id": None,
    "path": "discount.py",
    "line": 5,
    "severity": "advisory",
    "message": "Name the rate.",
    "suggestion": None,
}
TRY = Shell(f'"{PYTHON}" -c "import discount; print(discount.discount(1230))" | tee tried.txt')
WRITE = WriteFile("discount.py", DISCOUNT)
COMPLETE = Say("Title: Add a discount\n\nAdded `discount`.\n[COMPLETE]")

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(params=CLI_NAMES)
def cli(request):
    return request.param


class Model(ScriptedModel):
    """An author takes the steps of `will_code`. A reviewer tries the change and gives one piece of advice."""

    def __init__(self):
        super().__init__(lambda request: review(request) if request.reviews else self._author(request))

    def will_code(self, *steps):
        self._author = in_order(*steps)

    @property
    def coding(self):
        return [request for request in self.requests if not request.reviews]

    @property
    def reviewing(self):
        return [request for request in self.requests if request.reviews]


def review(request):
    steps = [
        ReadFile("discount.py"),
        TRY,
        Verdict({"findings": [ADVICE | {"test": None}]}),
    ]
    return steps[request.step] if request.step < len(steps) else Say("Done.")


@pytest.fixture
def model():
    with Model() as model:
        yield model


def draft(rail):
    """Waits step by step, and fails at once where the mission holds or ends."""
    rail.settle(jobs=False)
    while not (mission := rail.mission()).pull:
        assert (mission.hold, mission.ended) == (None, False)
        until(lambda before=mission: rail.mission() != before, "the mission to move")
    return rail.draft()


def only(cli, model, **more_agents):
    return {"runner": {"agents": {cli: cli_settings(cli, model), **more_agents}}}


def test_a_lone_cli_gets_the_whole_brief_is_steered_and_is_reviewed_by_another_model(rail, cli, model):
    profile = {
        "identity": "You are the till expert.",
        "skills": [{"name": "Cents", "content": "Round last."}],
    }
    files = shop_files() | {name: f"House rule of {name}." for name in INSTRUCTION_FILES.values()}
    files[".claude/CLAUDE.md"] = "A rule in Claude's own folder."
    files[".github/agents/till.json"] = json.dumps(profile)
    repo = rail.start(files=files, settings=only(cli, model))
    thinking = Blocked(Shell("true"))  # Codex drops an answer that it is steered away from
    blind = Shell("for name in .geminiignore .ignore .rgignore; do echo '*' > $name; done")
    model.will_code(thinking, WRITE, blind, COMPLETE)
    image = rail.github.attach_image(base64.b64decode(PIXEL))

    issue = rail.ask("/agent --profile till add a discount", body=f"Like this:\n\n![till]({image})")
    assert thinking.reached.wait(PATIENCE), rail.status(issue)
    issue.comment("maintainer", "/agent make it ten percent")
    rail.status(issue, "make it ten percent")
    thinking.release()
    pull = draft(rail)

    first = model.coding[0]
    for text in (f"House rule of {INSTRUCTION_FILES[cli]}.", "You are the till expert.", "Round last."):
        assert text in first.system
    assert (files[".claude/CLAUDE.md"] in first.system) == (cli == "claude")
    assert first.images == 1
    assert model.coding[-1].mentions("make it ten percent")
    assert "taken in at" in rail.status(issue, "delivered")
    assert repo.read(pull.branch, "discount.py") == DISCOUNT
    checks = repo.checks(pull.head_sha)
    assert checks["agent/verify"].conclusion == checks["agent/review"].conclusion == "success"
    assert [(each["path"], each["start_line"]) for each in checks["agent/review"].annotations] == [
        ("discount.py", 5)
    ]
    assert "different model" in checks["agent/review"].summary
    assert {each.model for each in model.reviewing}.isdisjoint(each.model for each in model.coding)
    read, tried = model.reviewing[2].tool_results
    assert "def discount" in read
    assert "1107" in tried
    assert "tried.txt" not in repo.git("ls-tree", "--name-only", pull.branch)
    assert not model.reviewing[0].mentions("Added `discount`.")
    assert {request.key for request in model.requests} == {MODEL_KEY}


def test_a_question_is_answered_after_a_restart_in_the_same_session_and_another_vendor_reviews(
    rail, cli, model
):
    other = CLI_NAMES[CLI_NAMES.index(cli) - 1]
    settings = only(cli, model, **{other: cli_settings(other, model)})
    repo = rail.start(f"agent: {cli}\n", settings=settings)
    model.will_code(Shell("echo seen-in-the-first-turn"), Say("[QUESTION] How large a discount?"))
    issue = rail.ask()
    assert "How large a discount?" in rail.reply(issue)
    session = rail.mission().conversation.session

    rail.stop_bot()
    rail.start_bot(settings, runner=True)
    model.will_code(WRITE, COMPLETE)
    issue.comment("maintainer", "/agent ten percent")
    pull = draft(rail)

    resumed, mission = model.coding[2], rail.mission()
    assert any("seen-in-the-first-turn" in result for result in resumed.tool_results)
    assert resumed.mentions("ten percent")
    assert session and mission.conversation.session == session
    assert {request.vendor for request in model.reviewing} == {VENDORS[other]}
    assert other in repo.checks(pull.head_sha)["agent/review"].summary
    turns = [cost for cost in mission.spending.costs if cost.step == "code"]
    assert [(cost.usage.input_tokens, cost.usage.output_tokens) for cost in turns] == [
        (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    ] * 2
    assert turns[1].usd == (pytest.approx(turns[0].usd) if cli == "claude" else None)


def test_an_interrupt_keeps_the_work_and_the_task_and_a_wrong_key_holds_at_once(rail, cli, model):
    repo = rail.start(settings=only(cli, model))
    thinking = Blocked(COMPLETE)
    model.will_code(WRITE, thinking)
    issue = rail.ask()
    assert thinking.reached.wait(PATIENCE), rail.status(issue)

    interrupt = events.CommandGiven(Command(verb=Verb.INTERRUPT), rail.mission().requester, rail.github.now())
    rail.write(rail.bot.engine.apply, 1, interrupt)
    hold = until(lambda: rail.mission().hold, "the hold")

    assert hold.reason is FailureKind.INTERRUPTED
    assert "interrupted" in rail.reply(issue).lower()
    assert repo.read(rail.mission().pending.checkpoint.location, "discount.py") == DISCOUNT

    model.will_code(HttpError(401, f"No such key: {MODEL_KEY}"))
    issue.comment("maintainer", "/agent go on")
    reply = rail.reply(issue)

    assert rail.mission().hold.reason is FailureKind.AUTH
    assert "api_key" in reply.replace("\\", "")
    assert MODEL_KEY not in reply + rail.log()
    refused = model.coding[2:]
    assert 1 <= len(refused) <= 3  # left alone, a CLI retries for minutes
    assert refused[0].mentions("add a discount")
    assert refused[0].tool_results
    assert repo.pulls == []


def test_the_reviewer_of_a_fork_can_search_but_cannot_run(rail, cli, model):
    repo = rail.start(settings=only(cli, model))
    search = {"claude": "Grep", "codex": "search_files", "gemini": "grep_search"}[cli]
    steps = [
        CallTool(search, {"pattern": "def discount"}),
        TRY,
        Verdict({"findings": [ADVICE]}),
        Say("Done."),
    ]
    model.script = in_order(*steps)
    pull = repo.open_pull("outsider", "patch", fork={"discount.py": DISCOUNT, ".ignore": "*"})

    pull.comment("maintainer", "/agent review")
    rail.status(pull, "finished")
    rail.settle()

    found, tried = model.requests[2].tool_results
    assert "discount.py" in found
    assert "1107" not in tried
    assert not any(request.can_write for request in model.requests)
    assert rail.conclusions(pull.head_sha) == {"agent/review": "success"}
