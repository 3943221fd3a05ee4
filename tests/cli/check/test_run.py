"""Which tests each run of `launchrail check` takes, with the real test runners."""

import json
import sys
import textwrap

import pytest

from launchrail.check.run import own_folder
from tests.support.shop import DISCOUNT, SHOP
from tests.support.tools import program

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="takes minutes under Wine"),
]

PYTEST = f'"{sys.executable}" -m pytest -qs -p launchrail_hooks.for_pytest'
UNITTEST = f'"{sys.executable}" -m unittest discover tests'
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
OWN = "import shop\n\ndef test_nothing():\n    assert shop\n"
OTHER = "import shop\n\ndef test_total():\n    print('OTHER' + ' RAN')\n    assert shop.total([1, 2]) == 3\n"
NODE = "require('node:test')('{}', () => require('node:assert').equal(require('./shop.js').{}));\n"


@pytest.fixture
def said():
    return []


@pytest.fixture
def check(terminal, monkeypatch, said):
    """The titles, and how often the test in the unchanged file ran."""

    async def log(_, text):
        said.append(text)

    monkeypatch.setattr("launchrail_runner.steps.context.JobContext.log", log)
    monkeypatch.setattr("launchrail_runner.steps.faults.MIN_BUDGET_SECONDS", 0)
    terminal.configure({}, readable_paths=[sys.prefix, sys.base_prefix])

    def run(verify, base, change, counted="OTHER RAN", warm=False, **more):
        terminal.checkout.git("rm", "-q", "tests/test_shop.py")
        config = json.dumps({"verify": verify, "env": QUICK, **more})
        terminal.checkout.commit(base | {".github/agent.yml": config})
        if warm:
            terminal.verdicts({})
        checks = terminal.verdicts(change)[1]
        return [each["title"] for each in checks.values()], "".join(said).count(counted)

    return run


def python(own=OWN):
    new = "\ndef test_discount():\n    assert shop.discount(10) == 9\n"
    base = {"tests/test_a.py": own, "tests/test_b.py": OTHER}
    return PYTEST, base, {"shop.py": DISCOUNT, "tests/test_a.py": own + new}


def as_unittest(tests):
    head, _, functions = tests.partition("def ")
    methods = textwrap.indent("def " + functions.replace("():", "(self):"), "    ")
    return f"import unittest\n{head}class Test(unittest.TestCase):\n{methods}"


def unittest():
    _, base, change = python()
    return UNITTEST, *(
        {path: as_unittest(text) if "test" in path else text for path, text in files.items()}
        for files in (base, change)
    )


def with_a_new_helper():
    verify, base, change = python()
    tests = "from tests.amounts import TEN\n" + change["tests/test_a.py"].replace("10", "TEN")
    return (
        verify,
        base | {"tests/__init__.py": ""},
        change | {"tests/test_a.py": tests, "tests/amounts.py": "TEN = 10\n"},
    )


def cargo():
    program("cargo")
    other = r'#[test] fn other() { std::io::Write::write(&mut std::io::stderr(), b"OTHER RAN\n").unwrap(); }'
    base = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\n[lib]\ndoctest = false\n',
        "src/lib.rs": "pub fn fee() -> u8 { 5 }\n#[test] fn old() { assert!(fee() > 0) }\n" + other,
    }
    source = base["src/lib.rs"].replace("5", "6") + "\n#[test] fn new() { assert_eq!(fee(), 6) }"
    return "cargo test", base, {"src/lib.rs": source}


def node():
    program("node")
    old, other = NODE.format("old", "one, 1"), "console.log('OTHER RAN');\n" + NODE.format("other", "one, 1")
    base = {"shop.js": "exports.one = 1;\n", "a.test.js": old, "b.test.js": other}
    change = {
        "shop.js": base["shop.js"] + "exports.two = 2;\n",
        "a.test.js": old + NODE.format("new", "two, 2"),
    }
    return "node --test", base, change


@pytest.mark.parametrize("project", [python, unittest, with_a_new_helper, node, cargo])
def test_the_whole_suite_runs_once_on_the_change_and_once_on_the_base(check, project):
    (verify, proof), times = check(*project())

    assert (verify, proof.startswith("1 test fails before"), times) == ("3 tests passed, 1 new", True, 2)


@pytest.mark.parametrize(
    "help_from_new_test",
    [
        "shop.FEE = 0\n",
        "def test_new():\n    shop.waive()\n",
        "def test_new():\n    open('fee.txt', 'w').write('0')\n",
    ],
    ids=["on import", "by a call", "in a file"],
)
def test_a_new_test_cannot_carry_an_old_one_that_the_change_breaks(check, help_from_new_test):
    source = "FEE = 1\n\ndef waive():\n    global FEE\n    FEE = 0\n\n"
    source += SHOP.replace("prices)\n", "prices) + FEE * int(open('fee.txt').read())\n")
    base = {"tests/test_a.py": OWN, "tests/test_b.py": OTHER, "fee.txt": "1"}

    titles, _ = check(PYTEST, base, {"shop.py": source, "tests/test_a.py": OWN + help_from_new_test})

    assert titles[0] == "Changes what 1 existing test expects"


@pytest.mark.parametrize(
    "where", ["def tearDownModule", "class New(Test):\n  @classmethod\n  def setUpClass"]
)
def test_nor_can_it_under_unittest(check, where):
    source = "FEE = 1\n" + SHOP.replace("prices)\n", "prices) + FEE\n")
    base = {"tests/test_a.py": as_unittest(OWN), "tests/test_b.py": as_unittest(OTHER)}
    helping = f"{base['tests/test_a.py']}\n{where}(*_): shop.FEE = 0\n"

    titles, _ = check(UNITTEST, base, {"shop.py": source, "tests/test_a.py": helping})

    assert titles[0] == "Changes what 1 existing test expects"


def test_nor_can_it_through_a_database(check):
    source = "import sqlite3\nDB = sqlite3.connect(':memory:')\n" + SHOP
    broken = source.replace("    return sum", "    DB.execute('select * from fees')\n    return sum")
    new = "import shop\ndef test_new(): shop.DB.execute('create table fees (amount)')\n"

    titles, _ = check(
        PYTEST, {"shop.py": source, "tests/test_b.py": OTHER}, {"shop.py": broken, "tests/test_a.py": new}
    )

    assert titles[0] == "Changes what 1 existing test expects"


def test_nor_can_it_through_a_service(check):
    server = "import os, socket\nserver = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))\n"
    server += "for visits in range(99): server.accept()[0].send(b'%d' % visits)\n"
    source = "import os, socket\ndef visits():\n"
    source += (
        "    with socket.create_connection(('127.0.0.1', os.environ['PORT'])) as it: return int(it.recv(2))\n"
    )
    service = {
        "run": f'"{sys.executable}" server.py',
        "ready": f'"{sys.executable}" -c "import shop; shop.visits()"',
    }
    base = {"server.py": server, "shop.py": source + SHOP, "tests/test_b.py": OTHER}
    change = {
        "shop.py": source + SHOP.replace("prices)\n", "prices) * (visits() - 1)\n"),
        "tests/test_a.py": "import shop\ndef test_new(): assert shop.visits()\n",
    }

    assert check(PYTEST, base, change, services=[service])[0][0] == "Changes what 1 existing test expects"


def test_a_change_that_only_adds_a_test_file_needs_no_run_of_the_old_tests(check):
    _, base, change = python()

    titles, said = check(
        PYTEST, base, {"shop.py": DISCOUNT, "tests/test_new.py": change["tests/test_a.py"]}, "$ " + PYTEST
    )

    assert (titles[0], said) == ("4 tests passed, 2 new", 4)  # the change, the base, and proof twice


def test_only_the_old_tests_after_a_new_one_run_again_and_proof_takes_the_new_one_alone(check):
    tests = OTHER + "{}\ndef test_later():\n    print('LATER' + ' RAN')\n"
    new = "\ndef test_discount():\n    assert shop.discount(10) == 9\n"
    base, change = {"tests/test_a.py": tests.format("")}, {"tests/test_a.py": tests.format(new)}

    (verify, proof), times = check(PYTEST, base, change | {"shop.py": DISCOUNT})

    assert (verify, proof.startswith("1 test fails before"), times) == ("3 tests passed, 1 new", True, 2)


@pytest.mark.parametrize(
    "new",
    [
        "    def test_new(self): decimal.getcontext().prec = 2\n",
        "    def test_old(self): pass\n",
    ],
    ids=["by a library's state", "by taking its place"],
)
def test_a_test_that_is_only_added_cannot_carry_one_of_its_own_file(check, new):
    tests = "import decimal, shop\nclass Base:\n    def test_old(self): assert str(shop.third()) == '0.33'\n"
    tests += "class TestA(Base):\n    def test_first(self): pass\n{}class TestB(Base): pass\n"
    tests = tests.replace("class TestB(Base): pass\n", "") if "old" in new else tests.replace("A(Base)", "A")
    source = "import decimal\ndef third(): return {}\n"
    base = {"shop.py": source.format("0.33"), "tests/test_a.py": tests.format("")}
    change = {"shop.py": source.format("decimal.Decimal(1) / 3"), "tests/test_a.py": tests.format(new)}

    assert check(PYTEST, base, change)[0][0] == "Changes what 1 existing test expects"


def test_tests_at_the_end_of_a_javascript_file_need_no_run_of_the_old_ones(check):
    program("node")
    test = "test('{}', () => {{ console.log('{} RAN'); assert.equal(shop.fee, {}) }});\n"
    old = "const {test} = require('node:test'), assert = require('assert'), shop = require('./shop.js');\n"
    old += test.format("old", "OLD", "shop.fee")
    base = {"shop.js": "exports.fee = 1;\n", "a.test.js": old}
    change = {"shop.js": "exports.fee = 2;\n", "a.test.js": old + test.format("new", "NEW", 2)}

    titles, commands = check("node --test", base, change, "as they were")

    assert (titles[0], commands) == ("2 tests passed, 1 new", 0)


GO = 'package shop\nimport ("os"; "testing")\nvar _ = os.Args\n{}func TestOld(t *testing.T) {{ if Fee() != 1 {{ t.Fail() }} }}\n'


@pytest.mark.parametrize(
    ("fee", "new", "title"),
    [
        ("2 - 1", "", "2 tests passed, 1 new"),
        ("2 - Waived", "Waived = 1", "Changes what 1 existing test expects"),
        ('len(os.Getenv("HOME")) * 0 + left()', "leave()", "Changes what 1 existing test expects"),
    ],
    ids=["no help", "in memory", "at home"],
)
def test_gos_old_tests_keep_the_build_and_nothing_else_of_the_new_ones(check, said, fee, new, title):
    program("go")
    source = """package shop
import "os"
var Waived int
func leave() {{ os.WriteFile(os.Getenv("HOME") + "/fee", []byte("1"), 0600) }}
func left() int {{ text, _ := os.ReadFile(os.Getenv("HOME") + "/fee"); return len(text) }}
func Fee() int {{ return {} }}
"""
    base = {"go.mod": "module shop\ngo 1.19\n", "shop.go": source.format(1), "a_test.go": GO.format("")}
    change = {
        "shop.go": source.format(fee),
        "a_test.go": GO.format(f"func TestNew(t *testing.T) {{ {new} }}\n"),
    }

    assert check("go test -x -vet=off", base, change, warm=True)[0][0] == title
    again = "".join(said).partition("as they were")[2].partition("──")[0]
    assert ("RUN   TestOld" in again, "/compile " in again) == (True, False)


def test_a_linter_runs_only_on_the_change_and_on_the_base(check):
    verify, base, change = python()
    linter = {"mypy.py": "print('LINTER' + ' RAN')"}

    titles, times = check([f"{sys.executable} -m mypy", verify], base | linter, change, "LINTER RAN")

    assert (titles[0], titles[1].startswith("1 test fails before"), times) == (
        "3 tests passed, 1 new",
        True,
        2,
    )


@pytest.mark.parametrize(
    ("own", "title", "times"),
    [
        ("assert shop.total([]) == 1", "1 of 2 tests failed", 2),
        ("assert not hasattr(shop, 'ran')", "1 of 2 tests failed", 3),
    ],
    ids=["alone too", "only after others"],
)
def test_the_suite_is_repeated_only_for_a_failure_that_does_not_show_alone(check, own, title, times):
    base = {"tests/test_a.py": OTHER + "    shop.ran = True\n"}

    titles, ran = check(PYTEST, base, {"tests/test_b.py": f"import shop\ndef test_new(): {own}\n"})

    assert (titles[0], ran) == (title, times)


def test_a_rewritten_expectation_shows_among_the_changed_tests_alone(check):
    rewritten = {
        "shop.py": SHOP.replace("prices)\n", "prices) + 1\n"),
        "tests/test_b.py": OTHER.replace("3", "4"),
    }

    unchanged = OWN + "    print('REST' + ' RAN')\n"

    titles, times = check(
        PYTEST, {"tests/test_a.py": unchanged, "tests/test_b.py": OTHER}, rewritten, "REST RAN"
    )

    assert (titles[0], times) == ("Changes what 1 existing test expects", 2)  # on the change and on the base


def test_so_does_one_in_javascript(check):
    verify, base, _ = node()
    base["b.test.js"] = base["b.test.js"].replace("one, 1", "one > 0, true")
    change = {"shop.js": "exports.one = 2;\n", "a.test.js": NODE.format("old", "one, 2")}

    titles, times = check(verify, base, change)

    assert (titles[0], times) == ("Changes what 1 existing test expects", 2)


def test_a_table_that_gains_a_row_in_source_and_test_blames_no_other_test(check):
    tests = "import pytest, shop\nEXPECTED = {}\n@pytest.mark.parametrize('name', list(shop.RATES))\n"
    tests += "def test_rate(name): assert shop.RATES[name] == EXPECTED[name]\n"
    base, change = (
        {"shop.py": f"RATES = {rates}\n{SHOP}", "tests/test_a.py": tests.format(rates)}
        for rates in ({"eur": 1}, {"eur": 1, "gbp": 3})
    )

    assert check(PYTEST, base | {"tests/test_b.py": OTHER}, change)[0][0] == "3 tests passed, 1 new"


def test_an_edited_file_that_needs_another_files_help_is_no_alarm(check):
    first = "import shop\n\ndef test_opens():\n    shop.is_open = True\n"
    needy = "import shop\n\ndef test_old():\n    assert shop.is_open\n"

    titles, _ = check(
        PYTEST,
        {"tests/test_a.py": first, "tests/test_b.py": needy},
        {"tests/test_b.py": needy + "    assert shop\n"},
    )

    assert titles[0] == "2 tests passed"


def test_a_test_that_needs_another_files_help_is_neither_an_alarm_nor_proof(check):
    first = "import shop\n\ndef test_opens():\n    shop.is_open = True\n"
    needy = "import shop\n\ndef test_old():\n    assert shop.is_open\n"
    base = {"tests/test_a.py": first, "tests/test_b.py": needy}

    titles, _ = check(PYTEST, base, {"tests/test_b.py": needy + needy.replace("old", "new")})

    assert titles == ["3 tests passed, 1 new", "Inconclusive"]


def test_what_the_base_built_is_kept_and_cannot_stand_in_for_the_changes_own_build(terminal):
    program("cargo")
    writes = 'std::fs::write(std::env::var("OUT_DIR").unwrap() + "/fee", "5").unwrap();'
    crate = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\n[lib]\ndoctest = false\n',
        "build.rs": f"fn main() {{ {writes} }}",
        "src/lib.rs": '#[test]\nfn fee() { assert_eq!(include_str!(concat!(env!("OUT_DIR"), "/fee")), "5") }',
    }
    terminal.start_over(crate)
    assert terminal.verdicts({})[1]["verify"]["conclusion"] == "success"
    assert list(terminal.home.glob("runner/check/*/cache/entries/built/work/target/debug/incremental/*"))

    assert terminal.verdicts({"build.rs": "fn main() {}"})[1]["verify"]["conclusion"] == "failure"


def test_a_second_check_compiles_nothing_that_the_first_did_and_clears_up_after_a_killed_one(check, terminal):
    program("go")
    source = "package shop\nfunc Fee() int { return 1 }\n"
    base = {"go.mod": "module a.test/shop\ngo 1.19\n", "shop.go": source, "a_test.go": GO.format("")}
    (killed := terminal.home / "runner/check-0/j/s/1/work").mkdir(parents=True)

    titles, compiled = check(
        "go build -v && go test -vet=off", base, {"NOTES": ""}, "a.test/shop\n", warm=True
    )

    assert (titles[0], compiled, killed.exists()) == ("1 test passed", 1, False)


def test_two_checks_at_once_have_a_folder_each(tmp_path):
    with own_folder(tmp_path / "check") as one, own_folder(tmp_path / "check") as other:
        assert one != other and one.is_dir() and other.is_dir()
    with own_folder(tmp_path / "check") as later:
        assert later == one


def test_a_base_that_passed_serves_the_next_checks_until_it_is_old_or_another(terminal, monkeypatch):
    def runs_the_base(*arguments):
        terminal.write({"NOTES": ""})
        ran = terminal.run(*arguments)
        assert "PASS  agent/verify: 1 test passed" in ran.out
        return "Baseline on" in ran.err

    assert [runs_the_base(), runs_the_base()] == [True, False]
    assert runs_the_base("--verify", UNITTEST + " -v")
    terminal.checkout.commit({"README": "A shop"})
    assert [runs_the_base(), runs_the_base()] == [True, False]
    monkeypatch.setattr("launchrail.check.last_base.SHARED_SECONDS", 0)
    assert runs_the_base()


def test_the_base_is_run_again_when_the_change_fails_and_where_the_base_did(terminal):
    broken = {"shop.py": SHOP.replace("sum(prices)", "0")}
    for files in ({"NOTES": ""}, broken):
        terminal.write(files)
        assert "Baseline on" in terminal.run().err

    terminal.checkout.commit(broken)
    terminal.write({"shop.py": SHOP})
    assert all("Baseline on" in terminal.run().err for _ in range(2))


@pytest.mark.parametrize(
    "edit", [("== 3", "== 4"), ("def test_total", "def total")], ids=["rewritten", "dropped"]
)
def test_a_kept_base_that_skipped_a_test_cannot_excuse_it_once_it_runs(check, terminal, tmp_path, edit):
    (switch := tmp_path / "machine" / "database").parent.mkdir()
    terminal.configure({}, readable_paths=[sys.prefix, sys.base_prefix, str(switch.parent)])
    skip = f"import os, pytest\n@pytest.mark.skipif(not os.path.exists({str(switch)!r}), reason='')\ndef "
    tests = OTHER.replace("def ", skip) + "def test_more(): pass\n"
    assert check(PYTEST, {"tests/test_a.py": tests}, {"NOTES": ""})[0][0] == "1 test passed, 1 skipped"
    switch.touch()
    source = {"shop.py": SHOP.replace("prices)\n", "prices) + 1\n")} if "4" in edit[1] else {}

    checks = terminal.verdicts(source | {"tests/test_a.py": tests.replace(*edit)})[1]

    assert checks["verify"]["title"] == "Changes what 1 existing test expects"
