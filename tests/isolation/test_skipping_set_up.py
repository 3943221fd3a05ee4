"""Set-up runs again where something that it read has changed, and only there."""

import re

import pytest

from launchrail_runner.workspace.dependencies import DependencyCache
from tests.support.machines import BRANCH, linux_only, need_sandbox, script
from tests.support.puppets import Turn
from tests.support.shop import BROKEN, GOOD, GOOD_WITH_TEST, TEST, shop_files
from tests.support.tools import program

pytestmark = [linux_only, pytest.mark.long]
SET_UP = f"setup: '{script('prepare.py')}'\nfix_rounds: 0\n"
# As an editable install does, it leads to the checkout by its whole path, and takes a version from git.
INSTALL = """import os
os.makedirs(".venv")
open(".venv/path", "w").write(os.getcwd())
assert not os.system("git describe --always --dirty && git status -s -uno && git log -n 1 --format=%cI")
print("SET", "UP")
"""
USES_IT = "import os\nassert open('.venv/path').read() == os.getcwd()\n"
UNSEEN = {"news/2.md": "Discounts.\n"}
MAKES = "import os\nos.mkdir('.venv')\n"
BUILD = "import os, shutil\nos.mkdir('.venv')\nshutil.copy('shop.py', '.venv/built.py')\n"


@pytest.mark.parametrize("mode", ["auto", "process"])
def test_one_set_up_serves_the_agent_and_every_check_of_two_missions(rail, mode):
    files = shop_files(SET_UP) | {"prepare.py": INSTALL, "tests/__init__.py": USES_IT}
    files |= {"news/1.md": ""}
    rail.start(files=files, settings={"runner": {"containment": {"mode": mode}}})
    for number, turn in enumerate([GOOD_WITH_TEST, GOOD], 1):
        rail.ask("/agent add a discount", Turn(turn.writes | UNSEEN, turn.reply, run=USES_IT))
        rail.draft(number)

    assert set(rail.conclusions(BRANCH).values()) == {"success"}
    assert (rail.log(1) + rail.log(2)).count("SET UP") == 1
    assert "skipped: nothing that it reads has changed" in rail.repo.checks(BRANCH)["agent/verify"].summary


@pytest.mark.parametrize(
    ("prepare", "change"),
    [
        (BUILD, BROKEN.writes),
        (BUILD + "assert not os.path.exists('stop')", {"stop": ""}),
        (BUILD + "assert not os.path.exists('app/README.md')", {"app/README.md": ""}),
        (BUILD + "assert not os.path.exists('stop.py')", {"stop.py": ""}),
        (BUILD + "assert len(os.listdir('tests')) == 2", {"tests/test_more.py": ""}),
        (
            BUILD
            + "assert not os.system('git ls-files tests > list') and len(open('list').readlines()) == 2",
            {"tests/test_more.py": ""},
        ),
        (MAKES + "os.link('shop.py', '.venv/built.py')", BROKEN.writes),
        (MAKES + "os.system('git describe --always; git show HEAD:shop.py > .venv/built.py')", BROKEN.writes),
    ],
    ids=["read", "asked for", "a README", "a source", "listed", "listed by git", "linked", "through git"],
)
def test_a_change_to_what_set_up_goes_by_is_never_judged_by_the_old_result(rail, prepare, change):
    test = TEST.replace("import shop", "import sys\nsys.path.append('.venv')\nimport built as shop")
    rail.start(files=shop_files(SET_UP) | {"prepare.py": prepare, "tests/test_shop.py": test})

    assert re.search("[Vv]erify", rail.reply(rail.ask("/agent add a discount", Turn(change))))
    rail.settle()
    assert rail.conclusions(BRANCH)["agent/verify"] == "failure"


def test_the_set_up_that_a_changes_first_tests_bring_writes_nothing_shared(rail):
    rail.start(files={"README.md": "Nothing yet.\n", ".github/agent.yml": "fix_rounds: 0\n"})
    program("go")
    first = {"go.mod": "module shop\n", "a_test.go": "("}

    assert "go test" in rail.reply(rail.ask("/agent add a discount", Turn(first)))

    rail.settle()
    assert "$ go mod download" in rail.log()
    assert not DependencyCache(rail.home / "runner/p/1/cache", rail.folder).index().keys


def test_a_forks_pull_request_leaves_the_cache_as_it_was(rail):
    need_sandbox(rail)
    repo = rail.start(files=shop_files(SET_UP) | {"prepare.py": INSTALL})
    pull = repo.open_pull("outsider", "patch", fork=GOOD.writes)

    pull.comment("maintainer", "/agent verify")

    rail.status(pull, "finished")
    rail.settle()
    assert rail.conclusions(pull.head_sha)["agent/verify"] == "success"
    written = [path for path in (rail.home / "runner/p/1").glob("[cs]*/**/*") if path.suffix != ".lock"]
    assert written == []
