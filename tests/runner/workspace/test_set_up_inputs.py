"""Which new files count for a set-up that listed their folder."""

import pytest

from launchrail_runner.steps.set_up_inputs import unchanged
from launchrail_runner.workspace.set_up_result import SetUpResult

FILES = ["setup.py", "prepare.py", "shop/__init__.py", "shop/till.py", "tests/test_till.py", "web/cart.ts"]
LISTED = [".", "shop", "tests", "web"]
EDITABLE = [".venv", "shop.egg-info"]


@pytest.mark.parametrize(
    ("new", "read", "made", "skipped"),
    [
        ("tests/test_fee.py", [], EDITABLE, True),
        ("tests/unit/test_fee.py", ["setup.py", "shop/__init__.py"], [*EDITABLE, "shop/_version.py"], True),
        ("shop/fee.py", [], EDITABLE, True),
        ("web/fee.ts", [], ["node_modules", "web/node_modules"], True),
        ("shop/fee.py", ["shop/__init__.py"], EDITABLE, False),  # it may have been copied
        ("shop/fee.py", ["setup.py"], EDITABLE, False),
        ("shop/fees/__init__.py", [], EDITABLE, False),
        ("shop/fees.json", [], EDITABLE, False),
        ("fee.py", [], EDITABLE, False),
        ("tests/test_fee.py", ["prepare.py"], EDITABLE, False),
        ("tests/test_fee.py", [], [*EDITABLE, "build"], False),  # such as CMake's list of tests
        ("tests/test_fee.py", [], [], False),
    ],
)
def test_a_new_source_counts_unless_packages_were_only_installed_in_place(project, new, read, made, skipped):
    base = project.commit(dict.fromkeys(FILES, ""))
    result = SetUpResult("key", base, 0, "", [*LISTED, *read], made, [])

    assert unchanged(result, project.mirror, project.commit({new: ""}, on=base), {}) is skipped
    assert unchanged(result, project.mirror, base, {new: True}) is skipped
