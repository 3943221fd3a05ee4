"""A mission on a repository of 10,000 files, against the bare git work, and then twenty at once.

Agent, verify and reviewer are instant. With --no-spare, the runner finds no checkout made ahead.
Writes to GitHub are paced as by default.
"""

import itertools
import random
import subprocess
import sys
import time

import psutil

from benchmarks.common import Results, alternately, scratch_rail, spawn_bot, timed
from launchrail_bot.github.settings import GitHubSettings
from launchrail_runner.workspace.files import remove_tree
from tests.support.puppets import Turn
from tests.support.rail import until

FILES = 10_000
ROUNDS = 5
WITH_SPARE = "--no-spare" not in sys.argv
AT_ONCE = 20
BY_HAND = """
set -e
git -C "$1" worktree add -q --detach "$2/work" main
echo change > "$2/work/new.txt"
git -C "$2/work" add -A
git -C "$2/work" -c user.name=A -c user.email=a@example.com commit -qm Change
git -C "$2/work" push -q "$3" "HEAD:refs/heads/by-hand-$4"
head=$(git -C "$2/work" rev-parse HEAD)
git -C "$1" worktree add -q --detach "$2/verify" "$head"
git -C "$1" worktree add -q --detach "$2/review" "$head"
git -C "$1" diff "main...$head" >/dev/null
"""


def large_repository():
    dice = random.Random(1)
    files = {f"src/{number // 100}/{number}.txt": dice.randbytes(1000).hex() for number in range(FILES)}
    return files | {".github/agent.yml": "verify: exit 0\n"}


def wait_until_idle():
    """Each side starts on a quiet machine: clean-up and preparing ahead are not on the clock."""
    until(lambda: psutil.cpu_percent(0.5) < 15, "a quiet machine")


def last_acknowledgement(rail):
    """The seconds until each of many commands has its status comment, while the runner starts on them."""
    repo, drafts = rail.repo, len(rail.repo.pulls)
    issues = [repo.open_issue("reporter", "Change") for _ in range(AT_ONCE)]
    wait_until_idle()
    started = time.perf_counter()
    for issue in issues:
        issue.comment("maintainer", "/agent change it")
    until(lambda: all(issue.app_comments for issue in issues), "the acknowledgements")
    seconds = time.perf_counter() - started
    until(lambda: len(repo.pulls) == drafts + AT_ONCE, "the drafts", patience=1800)
    return seconds, time.perf_counter() - started


def main(rail, results):
    repo = rail.repo = rail.github.create_repository("acme/large", files=large_repository(), private=True)
    repo.grant("maintainer", "write")
    spawn_bot(rail, "up", {"github": {"write_interval": GitHubSettings().write_interval}})
    clone, remote = rail.folder / "clone.git", rail.folder / "remote.git"
    origin = repo.git("rev-parse", "--absolute-git-dir").strip()
    for copy in (clone, remote):
        subprocess.run(["git", "clone", "-q", "--bare", "--no-local", origin, copy], check=True)
    numbers, to_agent, bare_checkouts, requests = itertools.count(), [], [], []

    def agent_started(call):
        if call.role == "code":
            to_agent[-1] += time.perf_counter()
            return Turn({"new.txt": "change\n"})
        return None

    def mission():
        issue, drafts = repo.open_issue("reporter", "Change"), len(repo.pulls)
        if drafts:
            ready = until(lambda: list(rail.home.glob("runner/p/*/spare/ready")), "the spare checkout")[0]
            if not WITH_SPARE:
                remove_tree(ready.parent)
        wait_until_idle()
        first, started = len(rail.github.requests), time.perf_counter()
        to_agent.append(-started)
        issue.comment("maintainer", "/agent change it")
        pull = rail.github.wait_for(lambda: repo.pulls[drafts:])[0]
        seconds = time.perf_counter() - started
        wait_until_idle()
        requests.append(rail.github.requests[first:])
        pull.close("maintainer")
        return seconds

    def by_hand():
        number = str(next(numbers))
        folder = rail.folder / f"by-hand-{number}"
        wait_until_idle()
        add = ["git", "-C", clone, "worktree", "add", "-q", "--detach", folder / "bare", "main"]
        bare_checkouts.append(timed(lambda: subprocess.run(add, check=True)))
        seconds = timed(
            lambda: subprocess.run(["sh", "-c", BY_HAND, "-", clone, folder, remote, number], check=True)
        )
        remove_tree(folder)
        return seconds

    rail.agents.script = agent_started
    ours, reference = alternately(mission, by_hand, ROUNDS)
    start, checkout = (sorted(each[1:])[ROUNDS // 2] for each in (to_agent, bare_checkouts))
    results.at_most(
        "Comment to agent, ratio", start / checkout, 1.5, f"{start:.2f} s against {checkout:.2f} s"
    )
    results.at_most("Whole mission, ratio", ours / reference, 2, f"{ours:.2f} s against {reference:.2f} s")
    results.at_most(
        "GitHub requests", max(map(len, requests)), 25, f"{min(map(len, requests))} with warm caches"
    )
    results.at_most(
        "Of which create content", max(sum(r.creates_content for r in each) for each in requests), 6
    )
    acknowledged, delivered = last_acknowledgement(rail)
    detail = f"the last draft after {delivered:.0f} s"
    results.at_most(f"{AT_ONCE} commands, seconds to the last acknowledgement", acknowledged, 20, detail)


if __name__ == "__main__":
    with scratch_rail() as scratch:
        main(scratch, outcome := Results())
    outcome.exit()
