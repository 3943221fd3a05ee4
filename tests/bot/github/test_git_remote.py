import os

import pytest

from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github.git_remote import MAX_REPLAY_BYTES
from tests.support.git_exchange import clone_and_push, exchange, fetch_request, push_request


def large_push(repo):
    commit = repo.write_commit(
        "maintainer", repo.resolve("main"), {"big": os.urandom(2 * MAX_REPLAY_BYTES).hex()}, "Big"
    )
    pack = repo.store.run("pack-objects", "--revs", "--stdout", stdin=f"{commit}\n".encode())
    return commit, push_request("agent/1", commit, pack)


async def test_a_fetch_gets_a_read_only_token_and_none_of_the_callers_credentials(github, forge, repo):
    headers = {"Authorization": "Bearer runner", "Cookie": "a=b", "Git-Protocol": "version=2"}
    assert b"version 2" in await exchange(forge, "git-upload-pack", None, headers)
    assert b"PACK" in await exchange(forge, "git-upload-pack", fetch_request(repo.resolve("main")))
    [mint] = github.requests
    assert mint.body["permissions"] == {"metadata": "read", "contents": "read"}
    assert "cookie" not in github.git_requests[0].headers


async def test_a_small_request_outlives_its_token_and_a_rename(github, forge, repo):
    await exchange(forge, "git-upload-pack", None)
    github.expire_tokens()
    repo.rename("store")
    assert b"PACK" in await exchange(forge, "git-upload-pack", fetch_request(repo.resolve("main")))


async def test_a_large_push_that_meets_a_dead_token_works_the_next_time(github, forge, repo):
    commit, request = large_push(repo)
    await exchange(forge, "git-receive-pack", None)
    github.expire_tokens()
    with pytest.raises(ForgeUnavailable):
        await exchange(forge, "git-receive-pack", request)
    assert b"ok refs/heads/agent/1" in await exchange(forge, "git-receive-pack", request)
    assert repo.branches()["agent/1"] == commit


async def test_outages_and_refusals_are_told_apart(github, forge, repo):
    github.faults.fail("GET", "/info/refs")
    with pytest.raises(ForgeUnavailable):
        await exchange(forge, "git-upload-pack", None)
    repo.installation.permissions["contents"] = "read"
    with pytest.raises(ForgeRefused, match="contents: write"):
        await exchange(forge, "git-receive-pack", None)
    repo.installation.permissions["contents"] = "write"
    repo.archive()
    with pytest.raises(ForgeRefused, match="Unarchive"):
        await exchange(forge, "git-receive-pack", None)


async def test_the_real_git_clones_and_pushes(forge, repo, tmp_path):
    assert await clone_and_push(forge, tmp_path / "clone", "agent/1") == repo.branches()["agent/1"]
