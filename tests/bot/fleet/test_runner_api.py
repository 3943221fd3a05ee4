"""What the bot allows a runner, whatever the runner tries."""

import random

import pytest
from sqlalchemy import update

from launchrail_bot import scheduling, timers
from launchrail_bot.fleet import leases
from launchrail_bot.store import jobs, tables, timestamps
from launchrail_protocol import fleet
from tests.support.bare_runner import STATUS, BareRunner, result

BRANCH = "agent/1-add-a-discount"


@pytest.fixture
def runner(rail):
    rail.start(runner=False)
    return BareRunner(rail)


def run_out(rail):
    """Ends every lease now, as if its runner had been silent for too long."""
    rail.write(
        lambda tx: tx.execute(
            update(tables.jobs).where(tables.jobs.c.state == "leased").values(lease_until=0)
        )
    )
    for attempt in rail.read(jobs.expired):
        rail.call(leases.expire(rail.bot, attempt))


def test_a_runner_needs_its_own_credential_and_an_intact_message(rail, runner):
    rail.ask()
    lease = runner.claim("once")
    claim = {"id": "x", "status": STATUS}

    assert runner.claim("once") == lease  # the reply may have been lost
    assert runner.post("/enrol", {"token": runner.token, "name": "again"}).status_code == 401
    assert runner.post("/claim", claim, Authorization="Bearer test-operator-token").status_code == 401
    for version, fix in (("1", "Upgrade this runner"), ("99", "Upgrade the bot")):
        assert fix in runner.post("/claim", claim, **{fleet.VERSION_HEADER: version}).text
    assert runner.post(f"{lease}/result", {}, **{fleet.CHECKSUM_HEADER: "0"}).status_code == 400
    assert BareRunner(rail, "other").post(f"{lease}/result", {}).status_code == 404
    assert rail.mission().code_job is not None


def test_a_log_chunk_that_is_sent_twice_is_stored_once(rail, runner):
    rail.ask()
    lease = runner.claim()
    for offset, chunk in ((0, b"one "), (0, b"one two "), (4, b"two "), (8, b"three")):
        runner.post(f"{lease}/log?offset={offset}", chunk).raise_for_status()
    assert rail.log() == "one two three"


def test_the_gateway_admits_only_the_announced_update(rail, runner):
    rail.ask()
    lease, main = runner.claim(), rail.repo.resolve("main")
    other = runner.commit(lease, b"other")
    commit = runner.commit(lease, random.Random(1).randbytes(3_000_000))  # large enough for git's probe

    assert "did not announce" in runner.push(lease, f"{commit}:refs/heads/{BRANCH}").stderr
    assert runner.announce(lease, "main", commit, old=main) == 409
    assert runner.announce(lease, "agent/salvage/1-1", commit) == 409
    assert runner.announce(lease, BRANCH, commit) == 200
    for refspecs in (
        [f"{other}:refs/heads/{BRANCH}"],
        [f"{commit}:refs/heads/main"],
        [f"{commit}:refs/tags/v1"],
        [":refs/heads/main"],
        [f"{commit}:refs/heads/{BRANCH}", f"{commit}:refs/heads/main"],
    ):
        assert "did not announce" in runner.push(lease, *refspecs).stderr
    assert rail.repo.branches() == {"main": main}

    assert runner.push(lease, f"{commit}:refs/heads/{BRANCH}").returncode == 0
    assert "did not announce" in runner.push(lease, f"{other}:refs/heads/{BRANCH}").stderr
    runner.post(f"{lease}/result", result(BRANCH, commit))
    verify = runner.claim()

    assert runner.announce(verify, BRANCH, other, old=commit) == 409
    assert runner.push(verify, f"{other}:refs/heads/{BRANCH}").returncode != 0
    assert runner.git("ls-remote", runner.remote(lease)).returncode != 0
    assert rail.repo.branches() == {"main": main, BRANCH: commit}


def test_work_that_was_never_delivered_does_not_count(rail, runner):
    issue = rail.ask()
    runner.post(f"{runner.claim()}/result", result(BRANCH, "a" * 40))

    assert "reported work that it had not delivered" in rail.reply(issue)
    assert rail.mission().work.head is None


def test_side_work_that_was_never_delivered_does_not_count(rail, runner):
    issue = rail.ask()
    side_work = {"kind": "salvage", "commit": "a" * 40, "location": "agent/salvage/1-1"}
    runner.post(f"{runner.claim()}/result", {"report": {"kind": "code", "side_work": side_work}})

    assert "reported work that it had not delivered" in rail.reply(issue)
    assert rail.mission().kept == []


def test_a_later_salvage_does_not_take_the_place_of_side_work(rail, runner):
    rail.ask()
    lease = runner.claim()
    name = runner.post(f"{lease}/salvage").json()["name"]
    side, files = ({"kind": "salvage", "commit": each * 40, "location": name} for each in "ab")

    def announce(kept, **report):
        push = {"ref": f"refs/heads/{name}", "old": "0" * 40, "new": kept["commit"]}
        return runner.post(f"{lease}/push", push | {"result": {"report": {"kind": "code", **report}}})

    announce(side, side_work=side).raise_for_status()
    assert announce(files, side_work=side, checkpoint=files).status_code == 409


def test_a_report_on_another_commit_is_no_evidence(rail, runner):
    issue = rail.ask()
    lease = runner.claim()
    commit = runner.commit(lease, b"work")
    runner.announce(lease, BRANCH, commit)
    runner.push(lease, f"{commit}:refs/heads/{BRANCH}")
    runner.post(f"{lease}/result", result(BRANCH, commit))
    step = {"name": "test", "command": "true", "outcome": "passed"}
    report = {
        "kind": "run",
        "commit": "b" * 40,
        "platform": "linux",
        "source": "configured",
        "steps": [step],
    }

    runner.post(f"{runner.claim()}/result", {"report": report})

    assert "the verify step crashed" in rail.reply(issue)
    assert rail.conclusions(BRANCH) == {"agent/verify": "failure"}


def test_a_push_that_landed_is_adopted_when_its_runner_vanishes(rail, runner):
    rail.ask()
    lease = runner.claim()
    commit = runner.commit(lease, b"work")
    runner.announce(lease, BRANCH, commit)
    runner.push(lease, f"{commit}:refs/heads/{BRANCH}")

    run_out(rail)
    runner.post(f"{lease}/result", result(BRANCH, commit))  # it comes back after all

    mission = rail.mission()
    assert (mission.work.head, mission.stage, len(mission.spending.costs)) == (commit, "verifying", 1)


def test_a_push_that_landed_is_adopted_when_its_worker_dies(rail, runner):
    rail.ask()
    lease = runner.claim()
    commit = runner.commit(lease, b"work")
    runner.announce(lease, BRANCH, commit)
    runner.push(lease, f"{commit}:refs/heads/{BRANCH}")

    runner.post(f"{lease}/result", {"failure": {"kind": "crash", "message": "The worker ended."}})

    assert (rail.mission().work.head, rail.mission().hold) == (commit, None)


def test_a_lease_that_is_handed_back_is_no_attempt(rail, runner):
    rail.ask()
    lease = runner.claim()
    runner.post(f"{lease}/decline", {"why": "No room."}).raise_for_status()

    assert rail.mission().code_job.runner is None
    assert BareRunner(rail, "other").claim() == lease
    assert runner.post(f"{lease}/decline", {"why": "No room."}).status_code == 404


def test_a_replaced_attempt_can_only_salvage_and_its_cost_counts(rail, runner):
    rail.ask()
    old = runner.claim()
    commit = runner.commit(old, b"work")
    runner.announce(old, BRANCH, commit)
    run_out(rail)
    assert runner.post(f"{old}/heartbeat", {}).json()["superseded"] is False  # nobody else has it yet
    run_out(rail)
    BareRunner(rail, "other").claim()

    assert runner.post(f"{old}/heartbeat", {}).json()["superseded"] is True
    assert "did not announce" in runner.push(old, f"{commit}:refs/heads/{BRANCH}").stderr
    salvage = runner.post(f"{old}/salvage").json()["name"]
    runner.announce(old, salvage, commit, kind="salvage")
    assert runner.push(old, f"{commit}:refs/heads/{salvage}").returncode == 0
    runner.post(f"{old}/result", result(salvage, commit, "salvage"))

    mission = rail.mission()
    assert mission.code_job and mission.work.head is None
    assert ([each.location for each in mission.kept], mission.spending.costs[0].usd) == (
        ["agent/salvage/1-1"],
        0.5,
    )


def test_a_job_that_keeps_losing_its_runner_holds(rail, runner):
    issue = rail.ask()
    for _ in range(leases.MAX_ATTEMPTS):
        runner.claim()
        run_out(rail)
    assert "the runner was lost" in rail.reply(issue)


def test_no_lease_expires_for_one_period_after_the_bots_own_outage(rail, runner):
    rail.ask()
    runner.claim()

    def expired_if_the_bot_was_away_for(tx, seconds):
        tx.execute(update(tables.jobs).values(lease_until=0))
        timestamps.put(tx, timers.GRACE, 0)
        timestamps.put(tx, timers.ALIVE, tx.now - seconds)
        return len(timers._expired(tx, lease=60))

    assert rail.write(expired_if_the_bot_was_away_for, 5) == 1
    assert rail.write(expired_if_the_bot_was_away_for, 45) == 0


@pytest.mark.long
def test_a_check_whose_job_is_back_in_the_queue_does_not_read_as_running(rail, runner):
    rail.ask()
    lease = runner.claim()
    commit = runner.commit(lease, b"work")
    runner.announce(lease, BRANCH, commit)
    runner.push(lease, f"{commit}:refs/heads/{BRANCH}")
    runner.post(f"{lease}/result", result(BRANCH, commit))
    step = {"name": "test", "command": "true", "outcome": "passed"}
    change = {"merge_base": rail.repo.resolve("main"), "test_files": ["test_new.py"]}
    report = {"kind": "run", "commit": commit, "platform": "linux", "source": "configured"}

    def unfinished():
        rail.settle(jobs=False)
        return {name: each.title for name, each in rail.repo.checks(BRANCH).items() if not each.conclusion}

    runner.claim()
    assert unfinished() == {"agent/verify": "Running"}
    run_out(rail)
    assert unfinished() == {"agent/verify": "Queued"}
    lease = runner.claim()
    assert unfinished() == {"agent/verify": "Running"}

    runner.post(f"{lease}/result", {"report": report | {"steps": [step], "change": change}})
    runner.claim()
    assert unfinished() == {"agent/review": "Running"}
    run_out(rail)
    assert unfinished() == {"agent/review": "Queued"}


@pytest.mark.long
def test_a_reason_for_waiting_that_lasts_one_tick_edits_no_comment(rail, monkeypatch):
    reasons, lasting = iter(()), "It is the first."
    monkeypatch.setattr(scheduling, "why_waiting", lambda *_: next(reasons, lasting))
    monkeypatch.setattr(timers, "QUIET_WAIT_SECONDS", 0)
    monkeypatch.setattr(timers, "TICK_SECONDS", 0.2)
    rail.start(runner=False)
    issue = rail.ask()
    rail.status(issue, lasting)
    told, explain = [], timers._explain
    monkeypatch.setattr(timers, "_explain", lambda *args: (told.append(args[-1].why), explain(*args)))

    reasons, lasting = iter(["It passes."]), "It lasts."

    rail.status(issue, lasting)
    assert told == ["It lasts."]
