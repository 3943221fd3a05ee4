import pytest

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
