import sys

import pytest

from launchrail_runner.workspace.checkout import check_out
from launchrail_runner.workspace.files import walk
from launchrail_runner.workspace.spare import Spare
from launchrail_runner.workspace.worktree import Worktree


@pytest.fixture
def spare(project):
    return Spare(project.root / "spare", project.mirror)


def prepared(project, spare, commit, name="mission"):
    worktree = Worktree(project.root / name, project.mirror, spare)
    worktree.prepare(commit, commit, [], "agent/1")
    assert not worktree.dirty()
    return {file.name: file.read_bytes() for file in worktree.path.iterdir() if file.is_file()}


def test_a_spare_is_brought_up_to_date_and_used_once(project, spare):
    old = project.commit({"same": "1", "edited": "1", "gone": "1"})
    new = project.commit({"edited": "2", "gone": None, "added": "2"}, on=old)
    spare.make(old)
    made = (project.root / "spare/ready/work/same").stat()

    first, second = (prepared(project, spare, new, name) for name in ("mission", "other"))

    assert first == second == {"same": b"1", "edited": b"2", "added": b"2"}
    assert (project.work / "same").stat().st_mtime_ns == made.st_mtime_ns
    assert project.git(project.work, "status", "--porcelain") == ""


def test_a_spare_is_not_used_under_other_attributes(project, spare):
    old = project.commit({"run.bat": "echo\n"})
    new = project.commit({".gitattributes": "*.bat eol=crlf\n"}, on=old)
    spare.make(old)

    assert prepared(project, spare, new)["run.bat"] == b"echo\r\n"


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_spare_ends_up_as_a_fresh_checkout_would(project, spare):
    link, module = ("120000", "run.sh"), ("160000", "1" * 40)
    kept = {".gitattributes": "*.bat eol=crlf\n*.bin filter=lfs\n", "same.bat": "1\n", "touched": "1"}
    before = {"run.sh": "1", "a": "1", "b/c": "1", "link": link, "lib": module, "new.bat": "1\n"}
    after = {"run.sh": ("100755", "1"), "a/d": "2", "b": link, "link": "2", "lib": "2", "new.bat": "2\n"}
    old = project.commit(kept | before)
    new = project.commit(kept | after | {"a.bin": "pointer"}, branch="other")
    spare.make(old)
    project.write(project.root / "spare/ready/work", {"touched": "damaged"})

    prepared(project, spare, new)

    def files(root):
        return {path: (info.st_mode, (root / path).read_bytes()) for path, info in walk(root, {".git"})}

    assert files(project.work) == files(check_out(project.mirror, new, project.root / "fresh"))


@pytest.mark.parametrize("damage", [{"HEAD": "1" * 40}, {"HEAD": ""}, {"index": None}], ids=range(3))
def test_a_spare_that_cannot_be_used_costs_only_time(project, spare, damage):
    old = project.commit({"gone": "1"})
    new = project.commit({"gone": None, "added": "2"}, on=old)
    spare.make(old)
    project.write(project.root / "spare/ready/git", damage)

    assert prepared(project, spare, new) == {"added": b"2"}


def test_what_a_kill_left_does_not_get_into_a_spare(project, spare):
    commit = project.commit({"a": "1"})
    project.write(project.root / "spare/partial", {"git/index": "", "work/left": ""})

    spare.make(commit)

    assert (project.root / "spare/ready").exists()
    assert prepared(project, spare, commit) == {"a": b"1"}
