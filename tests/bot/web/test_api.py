"""`/api/v1` itself: who gets in, its limits, its pages and its streams."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from fastapi import HTTPException
from sqlalchemy import insert, text

from launchrail.client import Client
from launchrail_bot.store import logs, mission_list, tables
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import changes, commands, fleet, projects, queries
from launchrail_protocol import api
from tests.support.desk import TOKEN, Desk, new_checkout
from tests.support.rail import Rail

TASK = {"project": "acme/shop", "text": "Add a discount"}


def with_a_queued_mission(rail):
    """Mission 1, for which there is no runner."""
    rail.start(runner=False)
    desk = Desk(rail)
    assert desk.api("POST", "/missions", json=TASK).status_code == 201
    return desk


@pytest.fixture
def queued(rail):
    return with_a_queued_mission(rail)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One bot for the tests that neither add a mission nor need this one to stay queued."""
    with closing(Rail(tmp_path_factory.mktemp("r"))) as rail:
        yield with_a_queued_mission(rail)


def writer(rail):
    row = {"job_id": "j", "number": 1, "mission_id": 1, "runner_id": 1, "claim": "c"}
    rail.write(lambda tx: tx.execute(insert(tables.attempts), row))
    return lambda data: rail.write(lambda tx: logs.append(tx, 1, "j", 1, logs.size(tx, 1), data))


def test_every_documented_route_needs_the_token(shared):
    paths = shared.api("GET", "/openapi.json").json()["paths"]
    routes = [(method, path) for path, item in paths.items() for method in item]
    assert ("post", "/api/v1/missions/{mission}/commands") in routes
    for method, path in [*routes, ("get", "/api/v1/openapi.json")]:
        for token in (None, TOKEN[:-1]):
            reply = shared.api(method, re.sub(r"\{\w+\}", "1", path.removeprefix(api.PREFIX)), token, json={})
            assert reply.status_code == 401, (method, path)


def test_a_bad_request_gets_one_sentence_and_starts_nothing(shared):
    as_json = {"Content-Type": "application/json"}
    for sent, status, cause in [
        ({"content": b"{", "headers": as_json}, 422, "not a JSON object"),
        ({"json": {**TASK, "options": {"agnet": "a"}}}, 422, "`options.agnet`"),
        ({"json": {**TASK, "text": "x" * (api.MAX_TEXT + 1)}}, 422, "at most 65536"),
        ({"content": b'{"project": "acme/shop", "text": "\\ud800"}', "headers": as_json}, 422, "`text`"),
    ]:
        reply = shared.api("POST", "/missions", **sent)
        assert reply.status_code == status and cause in reply.json()["detail"], reply.text
    assert shared.api("POST", "/missions", content=b" " * (2**20 + 1)).status_code == 413
    assert shared.api("GET", f"/missions/{10**30}").status_code == 404
    assert shared.api("GET", "/missions", params={"after": "x"}).status_code == 422
    assert shared.api("GET", "/missions", params={"search": "%\0"}).json()["missions"] == []
    assert len(shared.api("GET", "/missions").json()["missions"]) == 1


def test_team_members_see_what_they_can_read_and_act_where_they_can_write(queued, rail):
    checkout = new_checkout(rail.folder / "private")
    queued.api("POST", "/missions", json={**TASK, "project": str(checkout.path)})
    rail.repo.grant("reader", "read")
    rail.github.user("outsider")
    maintainer, reader, outsider = (Viewer(rail.bot, login) for login in ("maintainer", "reader", "outsider"))
    stop = api.CommandMission(action="stop")

    def refusal(action):
        with pytest.raises(HTTPException) as refused:
            rail.call(action)
        return refused.value.status_code

    assert [each.id for each in rail.call(queries.list_missions(reader, queries.Listing(), 50)).missions] == [
        1
    ]
    assert [each.mission for each in rail.call(fleet.list_queue(reader))] == [1]
    assert (
        rail.call(queries.list_missions(outsider, queries.Listing(), 50)).missions
        == rail.call(projects.list_projects(outsider))
        == []
    )
    for read in (queries.detail, changes.diff, queries.log):
        assert refusal(read(outsider, 1)) == refusal(read(maintainer, 2)) == 404
    assert rail.call(queries.detail(reader, 1)).actions == []
    assert (
        refusal(commands.command(reader, 1, stop))
        == refusal(commands.start(reader, api.StartMission(**TASK)))
        == 403
    )
    assert refusal(commands.start(outsider, api.StartMission(**TASK))) == 404
    assert refusal(commands.start(maintainer, api.StartMission(project=str(checkout.path), text="Go"))) == 403
    assert refusal(commands.start(maintainer, api.StartMission(**TASK, name="the-operators"))) == 403
    assert refusal(projects.add_project(maintainer, api.AddProject(path=str(checkout.path)))) == 403
    assert rail.call(queries.detail(maintainer, 1)).actions == ["follow-up", "stop", "take"]
    rail.repo.grant("maintainer", "read")
    assert refusal(commands.command(maintainer, 1, stop)) == 403  # though the cache still says write


def test_a_wait_ends_when_the_mission_changes(shared):
    before = shared.api("GET", "/missions/1").json()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            shared.api, "GET", "/missions/1", params={"since": before["version"], "wait": 60}
        )
        shared.api("POST", "/missions/1/commands", json={"action": "stop"})
        assert waiting.result(45).json()["version"] != before["version"]


def test_the_log_resumes_without_loss_repeats_or_split_characters(shared):
    write, whole = writer(shared.rail), "añ€😀\r\n\u2028\n\ndata: x".encode()
    heard, last = "", {}
    for start in range(0, len(whole), 5):  # a new connection for each piece, which ends anywhere
        write(whole[start : start + 5])
        headers = {"Authorization": f"Bearer {TOKEN}", **last}
        with httpx.stream(
            "GET", f"{shared.rail.url}/api/v1/missions/1/events", headers=headers, verify=False
        ) as stream:
            data = b""
            for chunk in stream.iter_bytes():
                if b"event: mission" in (data := data + chunk):
                    break
        for position, page in re.findall(rb"event: log\nid: (\d+)\ndata: (.*)\n\n", data):
            heard, last = heard + json.loads(page)["text"], {"Last-Event-ID": position.decode()}
    assert heard.encode() == whole
    tail = shared.api("GET", "/missions/1/log", params={"position": 4 - len(whole)}).json()
    assert tail["text"].startswith("😀")


def test_the_client_follows_across_a_restart_of_the_bot(queued, rail):
    write = writer(rail)
    write(b"before ")
    with closing(Client(rail.url, TOKEN)) as client:
        pages = (item.text for item in client.follow(1) if isinstance(item, api.LogPage))
        assert next(pages) == "before "
        rail.stop_bot()
        rail.start_bot()
        write(b"after")
        assert next(pages) == "after"
        pages.close()


def test_pages_put_held_missions_first_and_do_not_scan_a_long_history(queued, rail):
    for number in range(2, 6):
        queued.api("POST", "/missions", json={**TASK, "text": f"Task {number}"})
    queued.api("POST", "/missions/2/commands", json={"action": "take"})
    queued.api("POST", "/missions/4/commands", json={"action": "stop"})
    seen, query = [], {"limit": 2}
    while query.get("after", "") is not None:
        page = queued.api("GET", "/missions", params=query).json()
        seen, query["after"] = seen + [each["id"] for each in page["missions"]], page["next"]
    assert seen == [2, 5, 3, 1, 4]
    if rail.bot.db.shared:
        return  # the rest counts SQLite's steps
    history = text(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) "
        "INSERT INTO missions (project_id, branch, base_branch, stage, live, deploying, title, created_at, "
        "updated_at, document) SELECT 1, '', '', 'merged', 0, 0, '', 0, 0, '' FROM n"
    )
    rail.write(lambda tx: tx.execute(history))

    def thousands_of_steps(tx, wanted, after):
        ticks, driver = [], tx.connection.connection.driver_connection
        driver.set_progress_handler(lambda: ticks.append(1), 1000)
        mission_list.places(tx, wanted, after, 50)
        driver.set_progress_handler(None, 0)
        return len(ticks)

    for wanted in (mission_list.Filter(), mission_list.Filter(projects=[1]), mission_list.Filter(named=True)):
        for after in (None, ("ended", 500)):
            assert rail.read(thousands_of_steps, wanted, after) < 20, (wanted, after)
