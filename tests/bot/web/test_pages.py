"""What the pages show, and what their forms do where no script runs."""

import re
from html import unescape

import pytest
from typer.testing import CliRunner

from launchrail.main import app
from launchrail_bot.web.views import board
from tests.support import dashboard
from tests.support.dashboard import Visitor
from tests.support.puppets import Turn, plan, verdict
from tests.support.rail import until
from tests.support.shop import DISCOUNT, GOOD

HOSTILE = "<img src=x onerror=alert(1)> [link](javascript:alert(1)) \x1b[31mred\x07\u202e"


def listed(page):
    return [int(number) for number in re.findall(r'<li id="mission-(\d+)"', page.text)]


@pytest.mark.long
def test_missions_that_need_a_person_come_first_and_filters_last_through_the_pages(rail, monkeypatch):
    monkeypatch.setattr(board, "PAGE_SIZE", 2)
    dashboard.start(rail)
    operator = Visitor(rail).as_operator()
    rail.agents.will_code(Turn(reply="Which one?\n[QUESTION]"))
    operator.submit("/missions", project="acme/shop", text="Tea & cake")
    for text in ("Tea & milk", "Coffee", "Tea & lemon"):
        operator.submit("/missions", project="acme/shop", text=text, on="nowhere")
    dashboard.held(rail)

    first = operator.get("/", params={"search": "tea &", "project": "", "group": ""})
    second = operator.get(unescape(re.search(r'href="([^"]+)" rel="next"', first.text)[1]))

    assert (listed(first), listed(second)) == ([1, 4], [2])
    assert 'rel="next"' not in second.text
    assert "<strong>2</strong> Waiting" in first.text and "<title>(1) Missions" in second.text
    operator.submit("/missions/2/commands", action="stop")
    assert "<strong>2</strong> Waiting" in operator.get("/").text
    assert listed(operator.get("/?group=held&project=acme/shop")) == [1]
    assert "No mission matches" in operator.get("/?search=juice").text
    assert "No online runner has the tag nowhere." in operator.get("/runners").text


def test_the_queue_shows_what_came_of_a_pull_requests_checks(rail):
    repo = dashboard.start(rail, "check_pull_requests: review")
    rail.agents.will_review(verdict(("blocking", "shop.py", 6, "A float.")))
    repo.commit("maintainer", "feature", GOOD.writes)
    repo.open_pull("maintainer", "feature")
    rail.settle()

    assert 'title="1 blocking finding"' in Visitor(rail).as_operator().get("/").text


@pytest.mark.long
def test_text_stays_text_and_a_button_works_only_for_the_commit_that_it_showed(rail):
    repo = dashboard.start(rail, "policy: {open_pr: ask}")
    maintainer = Visitor(rail).as_member("maintainer")
    reply = f'Title: {HOSTILE}\n\n{HOSTILE}\n[USAGE] {{"output_tokens": 1200, "usd": 0.42}}\n[COMPLETE]'
    rail.agents.will_code(Turn({"shop.py": f"{DISCOUNT}# {HOSTILE}\n"}, reply), GOOD)
    rail.agents.will_review(verdict(("advisory", "shop.py", 1, HOSTILE)))
    maintainer.submit("/missions", project="acme/shop", text=HOSTILE)
    first = dashboard.held(rail).work.head

    for path in ("/", "/missions/1", "/missions/1/diff"):
        html = maintainer.get(path).text
        assert "&lt;img src=x" in html
        assert not re.search('<img src=x|href="javascript|[\x1b\x07\u202e]| style=', html), path
    assert "red&lt;U+0007&gt;&lt;U+202E&gt;" in html
    assert re.search(r"1,200</td>\s*<td[^>]*>\$0.42", maintainer.get("/missions/1").text)
    log = maintainer.get("/missions/1/log")
    assert log.headers["content-type"].startswith("text/plain") and "(1)) red\n" in log.text
    assert "+def discount" in maintainer.get("/missions/1/patch").text

    stale = maintainer.commands("/missions/1/diff")["approve"]
    maintainer.submit("/missions/1/commands", action="follow-up", text="Drop the comment")
    until(lambda: (mission := rail.mission()).hold and mission.work.head != first, "the next commit")
    assert "approve" not in maintainer.commands("/missions/1")
    current = maintainer.commands("/missions/1/diff")["approve"]
    assert maintainer.post("/missions/1/commands", data=stale).status_code == 409
    assert repo.pulls == []
    maintainer.post("/missions/1/commands", data=current).raise_for_status()
    assert rail.draft().draft


@pytest.mark.long
def test_a_race_shows_its_candidates_with_their_evidence_and_takes_a_pick(rail):
    dashboard.start(rail, "policy: {open_pr: ask}")
    operator = Visitor(rail).as_operator()
    rail.agents.will_code(GOOD, Turn({"shop.py": DISCOUNT + "# Ten percent.\n"}, GOOD.reply))
    operator.submit("/missions", project="acme/shop", text="Discounts", kind="race", agent="author, critic")
    winner = dashboard.held(rail).family.winner

    cards = re.findall(
        r'<article id="candidate-(\w+)"(.*?)</article>', operator.get("/missions/1").text, re.DOTALL
    )
    pick = operator.commands("/missions/1")["pick"]

    assert [(name, "Winner" in card, "agent/verify" in card) for name, card in cards] == [
        (name, name == winner, True) for name in ("author", "critic")
    ]
    operator.post("/missions/1/commands", data=pick).raise_for_status()
    assert rail.mission().family.winner == pick["argument"] != winner


@pytest.mark.long
def test_a_plan_is_drawn_and_an_approval_counts_only_for_the_plan_that_was_shown(rail):
    dashboard.start(rail)
    operator = Visitor(rail).as_operator()
    table, page = ("table", "Add a table", []), ("page", "Add a page", ["table"])
    rail.agents.will_plan(plan(table, page), plan(table, page, ("help", "Explain it", ["page"])))
    rail.agents.will_code(Turn(reply="Which columns?\n[QUESTION]"))
    operator.submit("/missions", project="acme/shop", text="Coupons", kind="plan")
    dashboard.held(rail)
    stale = operator.commands("/missions/1")["approve"]
    operator.submit("/missions/1/commands", action="follow-up", text="Also explain it")
    until(lambda: (mission := rail.mission()).hold and len(mission.family.children) == 3, "the revised plan")

    html = operator.get("/missions/1").text

    assert (html.count("<rect"), html.count('class="edge"')) == (3, 2)
    assert operator.post("/missions/1/commands", data=stale).status_code == 409
    operator.post("/missions/1/commands", data=operator.commands("/missions/1")["approve"]).raise_for_status()
    until(lambda: "Which columns?" in operator.get("/missions/1").text, "the subtask's question")


def test_a_mistake_gets_a_page_that_names_it(rail):
    dashboard.start(rail, runner=False)
    operator = Visitor(rail).as_operator()
    shop = {"project": "acme/shop", "text": "Work"}
    mistakes = [
        (operator.get("/missions/seven"), 404, "no page at this address"),
        (operator.get(f"/missions/{10**30}"), 404, "There is no mission"),
        (operator.get("/nowhere", headers={"Accept": "text/html"}), 404, "no page at this address"),
        (operator.submit("/missions", **shop | {"text": " "}), 422, "has no text"),
        (operator.submit("/missions", **shop | {"text": "x" * 70_000}), 422, "at most 65536 characters"),
        (operator.submit("/missions", **shop | {"text": "x" * 2**20}), 413, "over the limit"),
        (operator.submit("/missions", **shop, timeout="soon"), 422, "<code>timeout</code>"),
        (operator.submit("/missions/1/commands", action="explode"), 422, "<code>action</code>"),
        (operator.submit("/runners/1/budget", coding="many"), 422, "A budget is a number"),
        (operator.submit("/runners/9/drain"), 422, "There is no runner 9"),
    ]

    for answer, status, words in mistakes:
        assert (answer.status_code, words in answer.text, "<h1>" in answer.text) == (status, True, True), (
            words
        )


def test_launchrail_open_prints_a_link_that_signs_in(rail):
    dashboard.start(rail, runner=False)
    environment = {"LAUNCHRAIL_HOME": str(rail.home), "LAUNCHRAIL_URL": rail.url}

    printed = CliRunner().invoke(app, ["open"], env=environment, catch_exceptions=False).stdout

    assert "No missions yet" in Visitor(rail).get(printed.splitlines()[-1]).text
