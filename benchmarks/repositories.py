"""Replays a real fix from each clone as a mission, against the repository's bare test command.

    python -m benchmarks.repositories ../click@07c909f2 ../pflag@298bcdf

The default branch is the fix's parent, the agent writes the fix at once, and the reviewer approves at once.
Set-up and verify are detected, so the packages' registries must be in reach. The clones are only read.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
from sqlalchemy import select

from benchmarks.common import Results, query, scratch_rail, spawn_bot, timed
from launchrail_bot.store import missions, tables
from launchrail_protocol.recipe import Recipe
from launchrail_runner.checks.detect import resolve
from launchrail_runner.settings import BudgetSettings
from launchrail_runner.workspace.git import Git
from launchrail_runner.workspace.mirror import Tree
from tests.support.puppets import Turn
from tests.support.rail import until

LONG_SUITE_SECONDS = 20
PATIENCE = 1800
CHECKS = ("agent/verify", "agent/proof", "agent/review")


def git(folder, *arguments):
    return subprocess.check_output(
        ["git", "-C", folder, *arguments], text=True, stderr=subprocess.PIPE
    ).strip()


def rest():
    """Clean-up and preparing ahead are not on the clock. On a busy machine it goes on all the same."""
    started = time.monotonic()
    until(lambda: psutil.cpu_percent(0.5) < 15 or time.monotonic() - started > 10)


class ByHand:
    """The reference: a checkout of the fix that is set up, with caches of its own that are warm."""

    def __init__(self, folder, clone, fix):
        self.folder, self._numbers = folder / "by-hand", itertools.count()
        git(folder, "clone", "--quiet", "--no-checkout", "--no-local", clone, self.folder)
        git(self.folder, "checkout", "--quiet", "--detach", fix)
        self.base, self.fix = (Tree(Git(self.folder / ".git"), it) for it in (f"{fix}^", fix))
        self.tags = git(self.folder, "tag", "--merged", f"{fix}^", "--sort=creatordate").split()
        self.toolchain = resolve(Recipe(), self.base, "linux")
        self._env = os.environ | self.toolchain.environment(self.folder) | {"HOME": str(folder)}
        self._run(self.toolchain.setup or "true")
        self.test()

    def test(self):
        return timed(lambda: [self._run(step.run) for step in self.toolchain.steps])

    def add_worktree(self):
        target = self.folder.with_name(f"worktree-{next(self._numbers)}")
        return timed(lambda: git(self.folder, "worktree", "add", "--detach", target))

    def _run(self, command):
        done = subprocess.run(["bash", "-c", command], cwd=self.folder, env=self._env, capture_output=True)
        if done.returncode:
            raise SystemExit(f"`{command}` fails here:\n{(done.stdout + done.stderr).decode()[-3000:]}")


class Replay:
    def __init__(self, rail, by_hand, containment):
        base, fix, self._commands = by_hand.base, by_hand.fix, [it.run for it in by_hand.toolchain.steps]
        self._rail, self._numbers, self._agent_at, self._works_for = rail, itertools.count(2), [], 0
        # The stand-in's workflows would only add approvals, and a submodule is out of its reach.
        files = {path: base.read(path) for path in base.files if not path.startswith(".github/")}
        changed = {path for path, _ in base.blob_ids.items() ^ fix.blob_ids.items()}
        self._writes = {path: (text := fix.read(path)) and text.decode() for path in changed}
        rail.repo = rail.github.create_repository(
            "acme/replay", files=files | {".github/agent.yml": "fix_rounds: 0\n"}, private=True
        )
        self._keep_modes({path: base.entry(path) for path in files})
        for tag in by_hand.tags[-1:]:  # a project may take its version from it
            rail.repo.git("tag", tag, "main")
        rail.repo.grant("maintainer", "write")
        rail.agents.script = self._agent
        spawn_bot(rail, "up", {"runner": {"budget": BudgetSettings().limits(), "containment": containment}})

    def _keep_modes(self, entries):
        """Tests may need their programs and links."""
        repo, author = self._rail.repo, self._rail.github.user("maintainer")
        repo.git("read-tree", "main")
        for path, entry in entries.items():
            if entry.mode != "100644":
                repo.git(
                    "update-index", "--cacheinfo", entry.mode, repo.git("rev-parse", f"main:{path}"), path
                )
        repo.git(
            "update-ref",
            "refs/heads/main",
            repo.store.commit_tree(author, repo.git("write-tree"), [], "Start"),
        )

    def _agent(self, call):
        if call.role == "code":
            self._agent_at.append(time.time())
            time.sleep(self._works_for)
            return Turn(self._writes if call.mission > 1 else {})
        return None

    def warm_up(self):
        """A mission that changes nothing. Seconds to its agent, which waits for set-up and the base's tests."""
        issue, started = self._rail.repo.open_issue("maintainer", "Look"), time.time()
        issue.comment("maintainer", "/agent look at it")
        self._wait_for(lambda: self._agent_at, issue)
        return self._agent_at[0] - started

    def mission(self, *, new_base=False, works_for=0):
        """Seconds from the comment to the agent, and from its end to verify and to all three checks."""
        repo, number, self._works_for = self._rail.repo, next(self._numbers), works_for
        if new_base:
            repo.commit("maintainer", "main", {})
        issue, known = repo.open_issue("maintainer", "Fix"), len(repo.check_runs)
        until(lambda: list(self._rail.home.glob("runner/p/*/spare/ready")), "the spare checkout")
        rest()
        started = time.time()
        issue.comment("maintainer", "/agent fix it")
        concluded = [
            self._wait_for(partial(self._concluded, names, known), issue) for names in (CHECKS[:1], CHECKS)
        ]
        until(lambda: len(repo.pulls) == number - 1, "the draft")
        self.titles = [each.title for each in repo.checks(repo.pulls[-1].head_sha).values()]
        self.runs = query(self._rail, missions.find, number).checks.runs
        repo.pulls[-1].close("maintainer")
        return self._agent_at[-1] - started, *(at - self._agent_at[-1] - works_for for at in concluded)

    def _concluded(self, names, known):
        return set(names) <= {each.name for each in self._rail.repo.check_runs[known:] if each.conclusion}

    def _wait_for(self, condition, issue):
        def unless_held():
            if held := [each.body for each in issue.app_comments if "on hold" in each.body]:
                raise SystemExit(held[-1])
            return condition()

        self._rail.github.wait_for(unless_held, PATIENCE)
        return time.time()

    def steps_seconds(self):
        """Of the last mission's verify: the same commands as the bare tests."""
        steps = [it for run in self.runs if run.spec.step == "verify" for it in run.report.steps]
        if (ran := [it.command for it in steps]) != self._commands:
            raise SystemExit(f"Without its workflows it runs {ran}, and the reference {self._commands}.")
        return sum(it.seconds for it in steps)

    def profile(self):
        """When each run of the last mission was queued and ended, in seconds after the agent."""
        jobs = select(tables.jobs.c.id, tables.jobs.c.queued_at)
        queued_at = dict(query(self._rail, lambda tx: tx.execute(jobs).all()))
        zero = self._agent_at[-1] + self._works_for
        for run in sorted(self.runs, key=lambda each: each.ran_at):
            if run.ran_at < zero:
                continue  # an earlier run of the base
            report, detail = run.report, ""
            if report and report.steps:
                setup = f"{report.setup.seconds:.1f} s" if report.setup and report.setup.seconds else "none"
                seconds = sum(step.seconds for step in report.steps)
                detail = f"set-up {setup}, {len(report.tests.names)} tests in {seconds:.1f} s"
            elif report:
                detail = f"{sum(each.outcome != 'not tried' for each in report.faults)} faults tried"
            print(
                f"    {queued_at[run.job] - zero:5.1f} to {run.ran_at - zero:5.1f}  {run.spec.step:10} {detail}"
            )


def measure(results, clone, fix, options):
    with scratch_rail() as rail:
        by_hand = ByHand(rail.folder, clone, fix)
        replay = Replay(rail, by_hand, options.containment)
        cold = replay.warm_up()
        rows = []
        for _ in range(options.rounds):
            ours = replay.mission()
            rest()
            rows.append((*ours, replay.steps_seconds(), by_hand.add_worktree(), by_hand.test()))
        start, verify, checks, steps, worktree, bare = map(statistics.median, zip(*rows, strict=True))
        print(f"\n{clone.name}@{fix}, {by_hand.toolchain.source}: {'; '.join(replay.titles)}")
        print(f"  Bare tests {bare:.1f} s, git worktree add {worktree:.2f} s, load {os.getloadavg()[0]:.1f}")
        results.at_most("  Comment to agent, seconds", start, round(2 * worktree + 2, 1))
        results.at_most("  Agent to verify, seconds", verify, round(1.2 * bare + 3, 1), f"steps {steps:.1f}")
        if bare >= LONG_SUITE_SECONDS:
            results.at_most("  Agent to all checks, seconds", checks, round(2.5 * bare, 1))
        else:
            print(f"  Agent to all checks, seconds: {checks:.1f}")
        replay.profile()
        print(f"  Comment to agent on a cold runner, seconds: {cold:.1f}")
        if options.new_base:
            times = replay.mission(new_base=True, works_for=verify)
            print("  The first on a new base: {:.1f}, {:.1f} and {:.1f} s".format(*times))
            replay.profile()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fixes", nargs="+", metavar="CLONE@COMMIT")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--new-base",
        action="store_true",
        help="one more mission, after the base has moved, with an agent that takes as long as verify",
    )
    parser.add_argument("--containment", type=json.loads, default={}, help="runner.containment, as JSON")
    options, results = parser.parse_args(), Results()
    for each in options.fixes:
        clone, _, fix = each.rpartition("@")
        if not (clone and Path(clone).is_dir()) or options.rounds < 1:
            parser.error(f"{each} must be a clone's folder, an @ and a commit, and --rounds at least 1")
        measure(results, Path(clone).resolve(), fix, options)
    results.exit()


if __name__ == "__main__":
    main()
