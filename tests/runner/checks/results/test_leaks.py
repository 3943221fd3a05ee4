"""Whether the tests in a changed file leave anything behind for the later ones."""

import pytest

SHOP = """\
import weakref
class Till:
    __slots__ = ("fee",)
def counter():
    fee = 1
    def waive():
        nonlocal fee
        fee = 0
    return waive
def total():
    '''
    >>> total()
    '''
FEE, till, waive, cache = 1, Till(), counter(), weakref.WeakKeyDictionary()
"""
TEST = "import sys, unittest, shop\nclass Test(unittest.TestCase):\n    def test(self): {}\n"
DOCTESTS = "import doctest, shop\ndef load_tests(*_): return doctest.DocTestSuite(shop)\n"


@pytest.mark.parametrize(
    ("does", "others", "apart"),
    [
        ("shop.counter()(); shop.Till().fee = 0; shop.cache[sys] = 1; import csv", {}, True),
        ("shop.waive()", {}, False),
        ("shop.till.fee = 0", {}, False),
        ("shop.total.fee = 0", {}, False),
        ("sys.modules['taxes'] = type(sys)('taxes')", {}, False),
        ("open('fee', 'w').close()", {}, False),
        ("import os; os.mkdir(os.path.expanduser('~/fees'))", {}, False),
        (
            "import os; open('fee', 'w').close(); os.remove('fee'); os.makedirs('src', exist_ok=True)",
            {},
            True,
        ),
        ("import tempfile; tempfile.mkdtemp(); open(__file__).close()", {}, True),
        ("shop.FEE = 0", {"tests/test_b.py": DOCTESTS}, False),
        ("shop.FEE = 0", {"lib/site-packages/shop.py": SHOP}, False),
    ],
    ids=[
        *("nothing", "closure", "slot", "on a function", "fake module"),
        *("file", "folder at home", "tidied up", "temporary", "for a doctest", "installed copy"),
    ],
)
async def test_what_is_left_behind_is_seen(run, does, others, apart):
    files = {"src/shop.py": SHOP, "tests/test_a.py": TEST.format(does), "tests/test_b.py": TEST.format("...")}
    env = {"PYTHONPATH": "lib/site-packages" if "lib/site-packages/shop.py" in others else "src"}

    report = await run(
        files | others, "python -S -m unittest discover tests", env=env, watched=["tests/test_a.py"]
    )

    assert (len(report.tests.passed), report.apart) == (2, apart)


@pytest.mark.parametrize(
    ("test", "apart"),
    [
        ("(fees, own, tmp_path): own.append(0); (tmp_path / 'fee').write_text('0')", True),
        ("(fees): fees.append(0)", False),
        ("(taxes): taxes.append(0)", False),
    ],
    ids=["its own", "shared", "shared and first"],
)
async def test_what_is_left_in_a_fixture_is_seen(run, test, apart):
    fixture = "@pytest.fixture(scope='{}')\ndef {}(): return []\n"
    scopes = [("session", "fees"), ("session", "taxes"), ("module", "own")]
    files = {
        "conftest.py": "import pytest\n" + "".join(fixture.format(*each) for each in scopes),
        "test_a.py": "def test(fees): pass",
        "test_b.py": f"def test{test}",
        "test_c.py": "def test(fees, taxes): pass",
    }
    command, env = "python -m pytest -p launchrail_hooks.for_pytest", {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    report = await run(files, command, env=env, watched=["test_b.py"])

    assert (len(report.tests.passed), report.apart) == (3, apart)


RUNNERS = ["python -S -m unittest", "python -m pytest -p launchrail_hooks.for_pytest"]
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
CACHES = "import functools\nFEES = {}\n@functools.cache\ndef fee(): return 1\n"


@pytest.mark.parametrize(
    ("earlier", "apart"), [("shop.FEES[0] = 0", False), ("shop.fee()", False), ("shop.FEES.get(0)", True)]
)
async def test_what_earlier_tests_left_in_a_changed_source_is_seen(run, earlier, apart):
    files = {"shop.py": CACHES, "test_a.py": TEST.format(earlier), "test_b.py": TEST.format("...")}

    report = await run(files, RUNNERS[0], watched=["test_b.py"], sources=["shop.py"])

    assert (len(report.tests.passed), report.apart) == (2, apart)


@pytest.mark.parametrize("command", RUNNERS)
async def test_a_new_test_that_clears_up_after_an_old_one_is_seen(run, command):
    tests = TEST.format("shop.FEES[0] = 0") + "    def test_new(self): shop.FEES.clear()\n"
    chosen = {"watched": ["test_a.py", "test_a.py::Test::test_new"], "sources": ["shop.py"]}

    report = await run({"shop.py": CACHES, "test_a.py": tests}, command, env=NO_PLUGINS, **chosen)

    assert (len(report.tests.passed), report.apart) == (2, False)


@pytest.mark.parametrize("command", RUNNERS)
async def test_a_file_that_the_last_test_leaves_is_seen_without_calling_its_mocks(run, command):
    test = """
        from unittest import mock
        with mock.patch("os.path.isdir", return_value=False) as isdir, mock.patch("os.getcwd") as getcwd:
            open("fee", "w").close()
        assert not (isdir.called or getcwd.called)"""

    report = await run(
        {"shop.py": "", "test_a.py": TEST.format(test)}, command, env=NO_PLUGINS, watched=["test_a.py"]
    )

    assert (len(report.tests.passed), report.apart) == (1, False)
