from launchrail_bot.github.branch_rules import bar_pushes


async def test_only_rules_that_forbid_a_push_close_a_branch(github, forge, repo):
    names = ["mild", "reviewed", "checked", "queued", "classic"]
    for name in names:
        repo.move_ref("maintainer", f"refs/heads/team/{name}", repo.resolve("main"))
    repo.protect("team/*", pull_required=False, signed=True)
    repo.protect("team/reviewed")
    repo.protect("team/checked", pull_required=False, required_checks=["build"])
    repo.protect("team/queued", pull_required=False, merge_queue=True)
    repo.protect("team/classic", classic=True)
    branches = [await forge.branch(f"team/{name}") for name in names]

    assert all(branch.protected for branch in branches)
    assert [await bar_pushes(forge.session, branch) for branch in branches] == [False, True, True, True, True]
    assert not await bar_pushes(forge.session, await forge.branch("main"))

    github.faults.fail("GET", "/rules/branches/", 403)
    assert await bar_pushes(forge.session, branches[0])
