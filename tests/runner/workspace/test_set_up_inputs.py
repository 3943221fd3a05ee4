"""Which new files a set-up could have noticed."""

import pytest

from launchrail_runner.steps.set_up_inputs import unchanged
from launchrail_runner.workspace.set_up_result import SetUpResult

FILES = """setup.py prepare.py Makefile LICENSE tools/link.sh shop/__init__.py shop/till.py tests/test_till.py
    app/a.py backend/a.py web/package.json web/cart.ts web/plugins/a.js"""
LISTED = [".", "shop", "tests", "web"]
EDITABLE = [".venv", "shop.egg-info"]


@pytest.mark.parametrize(
    ("new", "read", "made", "skipped"),
    [
        ("tests/test_fee.py", [], EDITABLE, True),
        ("tests/test_fee.py", ["setup.py", "shop/__init__.py"], [*EDITABLE, "shop/_version.py"], True),
        ("tests/test_fee.py", ["LICENSE"], EDITABLE, True),
        ("tests/test_fee.py", ["Makefile"], EDITABLE, False),
        ("tests/unit/test_fee.py", [], EDITABLE, False),
        ("backend/test_fee.py", ["backend"], ["backend/.venv", "backend/api.egg-info"], False),
        ("web/plugins/b.js", ["web/plugins"], ["node_modules"], False),
        ("web/plugins/b.js", [], ["node_modules"], True),
        ("web/fee.ts", ["tools/link.sh"], ["node_modules"], False),
        ("shop/fee.py", [], EDITABLE, True),
        ("web/fee.ts", [], ["node_modules", "web/node_modules"], True),
        ("shop/fee.py", ["shop/__init__.py"], EDITABLE, False),  # it may have been copied
        ("shop/fee.py", ["setup.py"], EDITABLE, False),
        ("shop/fees/__init__.py", [], EDITABLE, False),
        ("shop/fees.json", [], EDITABLE, False),
        ("test_fee.py", [], EDITABLE, False),
        ("test_fee.py", [], [".venv"], True),
        ("shop/fee.go", [], [], True),
        ("app/fee.py", [], [".venv", "plugins.txt"], False),
        ("app/plugins/fee.py", ["prepare.py"], [".venv"], False),  # a glob lists no folder that is not there
        ("app/test_fee.py", ["prepare.py"], ["build"], True),
        ("app/tests/test_fee.py", ["prepare.py"], ["build"], False),
        ("tests/test_fee.py", ["prepare.py"], EDITABLE, False),
        ("tests/test_fee.py", [], [*EDITABLE, "build"], False),  # such as CMake's list of tests
    ],
)
def test_a_new_file_counts_where_set_up_may_have_looked_for_it(project, new, read, made, skipped):
    base = project.commit(dict.fromkeys(FILES.split(), ""))
    result = SetUpResult("key", base, 0, "", [*LISTED, *read], made, [])

    assert unchanged(result, project.mirror, project.commit({new: ""}, on=base), {}) is skipped
    assert unchanged(result, project.mirror, base, {new: True}) is skipped


def test_a_submodule_counts_once_it_moves(project):
    base = project.commit({"tests/data": ("160000", "1" * 40)})
    result = SetUpResult("key", base, 0, "", [], [".venv"], [])

    for commit, skipped in (("1" * 40, True), ("2" * 40, False)):
        change = project.commit({"tests/data": ("160000", commit), "test_a.py": ""}, on=base)
        assert unchanged(result, project.mirror, change, {}) is skipped
