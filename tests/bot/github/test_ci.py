"""Reading where the repository's own CI stands."""

import pytest

from launchrail_bot.github.checks import show_run
from launchrail_bot.missions.facts import CheckRun


@pytest.fixture
def states(forge, repo):
    async def read():
        return sorted((each.name, each.state) for each in await forge.ci(repo.resolve("main")))

    return read


async def test_jobs_and_statuses_count_and_our_own_checks_do_not(forge, repo, states):
    assert await states() == []
    ours = CheckRun(
        name="agent/verify", commit=repo.resolve("main"), conclusion="failure", title="F", summary="F"
    )
    await show_run(forge.session, ours, "marker", None, None, again=False)
    for conclusion in (
        "success",
        "neutral",
        "skipped",
        "failure",
        "cancelled",
        "timed_out",
        "action_required",
    ):
        repo.finish_ci("main", conclusion, conclusion)
    repo.start_ci("main", "slow")
    for state in ("pending", "error"):
        repo.set_status("main", state, state)

    assert await states() == sorted(
        [(name, "passed") for name in ("success", "neutral", "skipped")]
        + [(name, "failed") for name in ("failure", "cancelled", "timed_out", "action_required", "error")]
        + [(name, "running") for name in ("slow", "pending")]
    )


async def test_a_workflow_counts_before_it_has_a_job_and_replaces_its_earlier_run(repo, states):
    repo.finish_workflow(repo.start_workflow("main", "CI"), "skipped", job="tests")
    again = repo.start_workflow("main", "CI")
    assert await states() == [("CI", "running")]

    repo.finish_workflow(again, "failure", job="tests")
    assert await states() == [("tests", "failed")]


@pytest.mark.parametrize("job", ["tests", "tests (3.11)"])
async def test_a_run_that_was_skipped_does_not_hide_an_earlier_failure(repo, states, job):
    repo.finish_workflow(repo.start_workflow("main", "CI"), "failure", job=job)
    repo.finish_workflow(repo.start_workflow("main", "CI"), "skipped", job="tests")

    assert await states() == [(job, "failed")]


async def test_a_job_that_a_later_run_skips_stays_red_until_it_passes(repo, states):
    repo.finish_workflow(repo.start_workflow("main", "CI"), "failure", job="e2e")
    labelled = repo.start_workflow("main", "CI")
    repo.finish_workflow(labelled, "skipped", job="e2e")
    repo.finish_workflow(labelled, "success", job="plan")
    assert await states() == [("e2e", "failed"), ("plan", "passed")]

    repo.finish_workflow(repo.start_workflow("main", "CI"), "success", job="e2e")
    assert await states() == [("e2e", "passed")]


async def test_one_workflows_job_does_not_hide_anothers_of_the_same_name(repo, states):
    repo.finish_workflow(repo.start_workflow("main", "API"), "failure", job="build")
    repo.finish_workflow(repo.start_workflow("main", "Web"), "success", job="build")
    repo.finish_workflow(repo.start_workflow("main", "Broken YAML"), "startup_failure")

    assert await states() == [("Broken YAML", "failed"), ("build", "failed"), ("build", "passed")]


@pytest.mark.parametrize("event", ["deployment", "schedule", "issue_comment"])
async def test_a_workflow_that_does_not_test_the_commit_is_left_out(repo, states, event):
    repo.finish_workflow(repo.start_workflow("main", "Other", event), "failure", job="deploy")

    assert await states() == []


async def test_a_server_without_actions_still_has_statuses(github, repo, states):
    repo.set_status("main", "jenkins", "failure")
    github.faults.fail("GET", "/actions/runs", 404)

    assert await states() == [("jenkins", "failed")]
