"""`launchrail check`: real runs of a small project's real tests, with no bot."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters

from tests.support.machines import Site, serving
from tests.support.puppets import PYTHON, Puppets, Turn
from tests.support.sandboxes import contain, linux_only, put_on_path, script
from tests.support.shop import DISCOUNT, DISCOUNT_TEST, SHOP, TEST, VERIFY
from tests.support.tools import program

HONEST = {"shop.py": DISCOUNT, "tests/test_shop.py": DISCOUNT_TEST}
FEE = "\n\ndef fee(order):\n    return 5\n"


def case(body):
    return f"{TEST}\n    def test_new(self):\n        {body}\n"


def test_commits_and_loose_files_get_their_verdicts_and_the_repository_stays_as_it_was(terminal):
    checkout = terminal.checkout
    checkout.git("switch", "-qc", "discount")
    checkout.commit({"shop.py": DISCOUNT})
    (checkout.path / ".venv").mkdir()
    terminal.write({"tests/test_more.py": case("self.assertEqual(shop.discount(10), 9)"), ".venv/x.py": "("})

    def everything():
        return {each: each.read_bytes() for each in checkout.path.rglob("*") if each.is_file()}

    before = everything()
    ran = terminal.run()

    assert (ran.code, ran.out.splitlines()) == (
        0,
        [
            "PASS  agent/verify: 3 tests passed, 2 new",
            "PASS  agent/proof: 1 test fails before; it notices 1 of 1 deliberate fault",
        ],
    )
    assert "Checking your files against main." in ran.err and "Faults on your files" in ran.err
    assert everything() == before
    assert not list(terminal.home.glob("runner/check-*"))


@pytest.mark.parametrize(
    ("files", "code", "conclusion", "title"),
    [
        (
            {
                "shop.py": SHOP.replace("prices)\n", "prices) + 1\n"),
                "tests/test_shop.py": TEST.replace("3", "4"),
            },
            3,
            "neutral",
            "Changes what 1 existing test expects",
        ),
        ({"tests/test_shop.py": None}, 3, "neutral", "Changes what 1 existing test expects"),
        ({"shop.py": "import os\n\nos._exit(0)\n"}, 1, "failure", None),
        (
            {"unittest.py": "", "shop.py": "("},
            1,
            "failure",
            "A test runner ended without the results that it gives on the base",
        ),
        (
            {"tests/test_shop.py": None, "tests/test_till.py": TEST.replace("total(self", "sum(self")},
            3,
            "success",
            None,
        ),
    ],
    ids=["rewritten value", "deleted test", "early exit", "false runner", "moved and renamed"],
)
def test_the_bases_tests_judge_the_change(terminal, files, code, conclusion, title):
    found, checks = terminal.verdicts(files)

    assert (found, checks["verify"]["conclusion"]) == (code, conclusion)
    assert title in (None, checks["verify"]["title"])


def test_a_failure_reads_well_in_a_terminal(terminal):
    terminal.write({"shop.py": SHOP.replace("sum", "len")})

    ran = terminal.run()

    assert (ran.code, ran.out.splitlines()[0]) == (1, "FAIL  agent/verify: 1 of 1 test failed")
    assert "tests/test_shop.py:8: tests/test_shop.py::Shop::test_total: AssertionError: 2 != 3" in ran.out
    assert "The base does not fail without this change." in ran.out and "\\" not in ran.out.replace(
        os.sep, ""
    )


@pytest.mark.parametrize(
    ("source", "test", "title"),
    [
        (
            DISCOUNT,
            "from shop import discount\n" + case("assert discount"),
            "The tests notice no deliberate fault",
        ),
        (
            SHOP + "\n\ndef discount(prices):\n    whole = total(prices)\n    return whole * 0.9\n",
            case("shop.discount([10])"),
            "The tests show only that it does not crash",
        ),
        (SHOP + "# rounds\n", case("assert 'rounds' in open('shop.py').read()"), "The tests read the source"),
    ],
    ids=["only imported", "only called", "only a comment"],
)
def test_a_test_that_shows_no_behaviour_is_no_proof(terminal, source, test, title):
    code, checks = terminal.verdicts({"shop.py": source, "tests/test_shop.py": test})

    assert (code, checks["proof"]["conclusion"], checks["proof"]["title"]) == (3, "neutral", title)


@pytest.mark.long
def test_an_untested_boundary_and_an_unreached_branch_are_annotated(terminal):
    terminal.checkout.commit({"shop.py": SHOP + FEE})
    branches = (
        "    if order > 9000:\n        return -1\n    if order > 110:\n        return 0\n    return 5\n"
    )
    files = {
        "shop.py": SHOP + FEE.replace("    return 5\n", branches),
        "tests/test_shop.py": case("self.assertEqual(shop.fee(120), 0)"),
    }

    proof = terminal.verdicts(files)[1]["proof"]

    places = {each["line"]: each["title"] for each in proof["annotations"]}
    assert places == {6: "Unnoticed fault", 7: "No test reaches this", 8: "Unnoticed fault"}
    assert "AssertionError: 5 != 0" in proof["summary"]


@pytest.mark.long
def test_a_condition_that_no_test_makes_false_is_annotated(terminal):
    terminal.checkout.commit({"shop.py": SHOP + FEE})
    files = {
        "shop.py": SHOP + FEE.replace("    return 5\n", "    if order:\n        return 0\n    return 5\n"),
        "tests/test_shop.py": case("self.assertEqual(shop.fee(120), 0)"),
    }

    (note,) = terminal.verdicts(files)[1]["proof"]["annotations"]

    assert note["line"] == 6 and "the way past this `if`" in note["message"]


@pytest.mark.long
def test_a_fault_that_hangs_is_ended_and_counts_as_noticed(terminal, monkeypatch):
    monkeypatch.setattr("launchrail_runner.steps.faults.HANG_SECONDS", 1)
    loop = "\n\ndef drain(level):\n    while level > 0:\n        level -= 1\n    return level\n"
    files = {"shop.py": SHOP + loop, "tests/test_shop.py": case("self.assertEqual(shop.drain(3), 0)")}

    code, checks = terminal.verdicts(files)

    assert (code, "| hung |" in checks["proof"]["text"]) == (0, True)


@pytest.mark.long
@pytest.mark.parametrize(
    ("on_the_base", "conclusion"),
    [("threading.Thread(target=wait).start()", "success"), ("wait()", "neutral")],
    ids=["after it has failed", "before"],
)
def test_a_new_test_that_hangs_on_the_base_is_ended(terminal, monkeypatch, on_the_base, conclusion):
    monkeypatch.setattr("launchrail_bot.missions.checks.change.HANG_SECONDS", 2)
    hangs = f"import threading; wait = threading.Event().wait; shop.fee(120) and {on_the_base}"
    terminal.checkout.commit({"shop.py": SHOP + FEE})
    files = {
        "shop.py": SHOP + FEE.replace("return 5", "return 0"),
        "tests/test_shop.py": case(f"{hangs}; self.assertEqual(shop.fee(120), 0)"),
    }

    assert terminal.verdicts(files)[1]["proof"]["conclusion"] == conclusion


@pytest.mark.long
def test_faults_reach_tests_that_use_what_set_up_built(terminal):
    built = {"tests/test_shop.py": TEST.replace("import shop", "import built as shop")}
    terminal.checkout.commit(built)
    files = {**HONEST, "tests/test_shop.py": DISCOUNT_TEST.replace("import shop", "import built as shop")}
    once = "os.path.exists('built.py') or"  # as uv keeps a package that it has installed
    copy = f"""\"{PYTHON}\" -S -c "import os, shutil; {once} shutil.copy('shop.py', 'built.py')\""""

    code, checks = terminal.verdicts(files, "--setup", copy)

    assert (code, checks["proof"]["conclusion"]) == (0, "success")


@pytest.mark.long
def test_a_reviewers_test_is_run(terminal):
    puppets = Puppets()
    terminal.configure({"critic": puppets.settings("critic")}, forwards=puppets.forwards)
    findings = [
        {"path": "shop.py", "line": 6, "severity": "blocking", "message": name, "test": test}
        for name, test in [
            ("Zero", {"path": "tests/test_zero.py", "content": case("assert shop.discount(0) == 0")}),
            ("Cents", {"path": "tests/test_cents.py", "content": case("assert shop.discount(0.05) == 0.05")}),
        ]
    ]
    puppets.will_review(Turn(reply=json.dumps({"findings": findings})))
    terminal.checkout.commit({".claude/agents/reviewer.md": "Mind the rounding."})
    try:
        code, checks = terminal.verdicts(HONEST, "--review", "--request", "Take off a tenth, to the cent")
    finally:
        puppets.close()

    assert (code, checks["review"]["title"]) == (1, "1 blocking finding, 1 reproduced")
    assert [each["title"] for each in checks["review"]["annotations"]] == [
        "F1: advisory, Not reproduced",
        "F2: blocking, Reproduced",
    ]
    assert "to the cent" in puppets.calls[0].prompt and "Mind the rounding." in puppets.calls[0].prompt


def test_the_commands_are_the_bases_and_steps_for_another_platform_keep_it_from_passing(terminal):
    other = "linux" if sys.platform == "win32" else "windows"
    steps = [VERIFY, {"name": "desktop", "run": "x", "runs_on": other}]
    terminal.checkout.commit({".github/agent.yml": json.dumps({"verify": steps})})

    code, checks = terminal.verdicts({".github/agent.yml": "verify: exit 1"})

    assert (code, checks["verify"]["title"]) == (3, f"1 test passed; steps for {other} did not run")


def test_mistakes_are_named_and_never_look_like_a_failed_check(terminal, monkeypatch, tmp_path):
    for arguments, advice in [
        (["--base", "--all"], "There is no branch or commit '--all'"),
        (["--review"], "--review needs an agent"),
    ]:
        ran = terminal.run(*arguments)
        assert (ran.code, advice in ran.err) == (2, True)

    monkeypatch.chdir(tmp_path)
    assert "is not in a git checkout" in terminal.run().err


@pytest.mark.long
async def test_an_agent_gets_the_same_over_mcp_with_real_workers(terminal):
    terminal.write(HONEST)
    progress = []

    async def note(_done, _total, message):
        progress.append(message)

    server = StdioServerParameters(
        command=sys.executable, args=["-m", "launchrail", "mcp"], env=dict(os.environ)
    )
    async with Client(server) as client:
        reply = await client.call_tool(
            "check", {"workdir": str(terminal.checkout.path)}, progress_callback=note
        )

    assert [each["conclusion"] for each in reply.structured_content["checks"]] == ["success", "success"]
    assert reply.content[0].text.startswith("PASS  agent/verify: 2 tests passed, 1 new")
    assert "Verify on your files ..." in progress and not (terminal.home / "service.log").exists()


@pytest.mark.long
def test_an_unnoticed_fault_is_printed_once(terminal):
    terminal.write({"shop.py": DISCOUNT, "tests/test_shop.py": case("assert shop.discount")})

    assert terminal.run().out.count("shop.py:6:") == 1


def test_changed_settings_are_pointed_out_beside_a_pass(terminal):
    terminal.write({"ruff.toml": "exclude = ['*']"})

    assert terminal.run().out.splitlines()[:2] == [
        "PASS  agent/verify: 1 test passed",
        "      ruff.toml:1: Alters the checks: Settings of a check were added.",
    ]


def test_a_checkout_with_no_change_is_told_so_and_tested_once(terminal):
    ran = terminal.run()

    assert ran.out.startswith("PASS  agent/verify: 1 test passed\n")
    assert "do not differ from main" in ran.err and "Baseline" not in ran.err


def test_a_script_that_is_the_only_test_also_runs_as_it_was(terminal):
    script = "import shop\n\nassert shop.total([1, 2]) == 3\n"
    terminal.checkout.git("mv", "tests/test_shop.py", "check.py")
    terminal.checkout.commit({"check.py": script})
    files = {"shop.py": SHOP.replace("sum", "len"), "check.py": script.replace("3", "2")}

    verify = terminal.verdicts(files, "--verify", "python check.py")[1]["verify"]

    assert (verify["conclusion"], verify["title"]) == ("neutral", "Changes what existing tests expect")
    assert (
        "checkout of your files on" in verify["summary"] and "Commands: from --verify." in verify["summary"]
    )


@linux_only
def test_set_up_reaches_the_mirror_that_the_operators_pip_names(terminal, monkeypatch):
    with serving(Site, "127.0.0.2") as mirror:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.2:{mirror.server_port}/simple")
        fetch = "import os, urllib.request as web; web.urlopen(os.environ['PIP_INDEX_URL'])"
        _, checks = terminal.verdicts({}, "--setup", f'{PYTHON} -c "{fetch}"')
    assert checks["verify"]["conclusion"] == "success" and "/simple" in mirror.seen


@linux_only
def test_with_no_network_a_failed_set_up_names_that_and_blames_no_change(terminal, tmp_path):
    contain("sandbox", tmp_path)  # only its proxy sees the network
    terminal.configure({}, private_addresses=["127.0.0.2"])
    # Nothing listens there. Like many installers, it also prints what is never the same twice.
    fetch = "import uuid, urllib.request as web; print(uuid.uuid4()); web.urlopen('http://127.0.0.2:9/')"

    _, checks = terminal.verdicts(HONEST, "--setup", f'{PYTHON} -c "{fetch}"')

    assert checks["verify"]["title"] == "Failed, and the base fails the same way"
    assert "could not reach `127.0.0.2`" in checks["verify"]["summary"]
    assert "network: {allow" not in str(checks)


@pytest.mark.parametrize(
    ("before", "title"),
    [
        (
            "export function free() { return [].sum(); }",
            "1 test fails before; no deliberate fault could be made",
        ),
        ("export {};", "The tests show only that a name exists"),
    ],
    ids=["in the source", "in the test"],
)
@pytest.mark.long
def test_is_not_a_function_is_a_real_crash_only_where_the_source_raises_it(terminal, before, title):
    program("node")
    terminal.start_over({"shop.mjs": before}, verify="node --test")
    test = (
        "import test from 'node:test';\nimport * as shop from './shop.mjs';\ntest('free', () => shop.free());"
    )
    files = {"shop.mjs": "export function free() { return null; }", "shop.test.mjs": test}

    proof = terminal.verdicts(files)[1]["proof"]

    assert proof["title"] == title and "is not a function" in proof["summary"]


@pytest.mark.parametrize(
    "verify",
    [VERIFY, pytest.param(f'"{sys.executable}" -m pytest', marks=pytest.mark.long)],
    ids=["unittest", "pytest"],
)
def test_a_name_that_the_source_itself_misses_is_a_real_crash(terminal, verify):
    terminal.checkout.commit({"shop.py": SHOP + "\n\ndef fee():\n    return none\n"})
    files = {
        "shop.py": SHOP + "\n\ndef fee():\n    return None\n",
        "tests/test_shop.py": case("assert shop.fee() is None"),
    }

    proof = terminal.verdicts(files, "--verify", verify)[1]["proof"]

    assert proof["title"] == "1 test fails before; no deliberate fault could be made"
    assert "NameError" in proof["summary"]


@pytest.mark.parametrize(
    ("test", "verify"),
    [
        ("", "node --test"),
        ("import unittest\n", VERIFY),
        (TEST.replace("class", "@unittest.skip('later')\nclass"), VERIFY),
    ],
    ids=["node", "unittest", "all skipped"],
)
def test_a_runner_that_ran_no_test_is_not_green(terminal, test, verify):
    if not test:
        program("node")
    terminal.checkout.commit({"tests/test_shop.py": test})

    code, checks = terminal.verdicts({"shop.py": DISCOUNT}, "--verify", verify)

    assert (code, checks["verify"]["conclusion"], checks["verify"]["title"]) == (3, "neutral", "No tests ran")


def test_an_exit_code_claims_no_more_than_it_shows(terminal):
    code, checks = terminal.verdicts(HONEST, "--verify", f'"{PYTHON}" -S -c "from shop import discount"')

    titles = [each["title"] for each in checks.values()]
    assert (code, titles) == (3, ["Passed, by exit code alone", "No results for single tests"])


def test_a_failing_type_check_is_no_witness(terminal):
    annotated = f'"{PYTHON}" -S -c "import shop; assert shop.total.__annotations__"'
    terminal.checkout.commit({".github/agent.yml": json.dumps({"verify": [VERIFY, annotated]})})
    files = {
        "shop.py": SHOP.replace("(prices):", "(prices: list):"),
        "tests/test_shop.py": case("shop.total([])"),
    }

    assert terminal.verdicts(files)[1]["proof"]["title"] == "No named test fails before"


def test_a_test_that_is_now_skipped_is_named(terminal):
    skipped = case("pass").replace("    def test_total", "    @unittest.skip('later')\n    def test_total")

    verify = terminal.verdicts({"tests/test_shop.py": skipped})[1]["verify"]

    assert verify["title"] == "Changes what 1 existing test expects"
    assert "test_total` is now skipped" in verify["summary"]


@pytest.mark.long
def test_fixtures_go_back_with_the_tests(terminal):
    test = TEST.replace(", 3)", ", int(open('tests/total.txt').read()))")
    terminal.checkout.commit({"tests/test_shop.py": test, "tests/total.txt": "3"})

    verify = terminal.verdicts({"shop.py": SHOP.replace("sum", "len"), "tests/total.txt": "2"})[1]["verify"]

    assert verify["title"] == "Changes what 1 existing test expects" and "2 != 3" in verify["summary"]


@pytest.mark.long
def test_faults_that_are_a_sample_say_so(terminal, monkeypatch):
    monkeypatch.setattr("launchrail_runner.checks.mutants.PER_FILE", 1)
    files = {
        "shop.py": DISCOUNT + "\n\ndef tax(price):\n    return price * 2\n",
        "tests/test_shop.py": DISCOUNT_TEST,
    }

    assert "They are a sample: 1 of 2 lines" in terminal.verdicts(files)[1]["proof"]["summary"]


@linux_only
def test_the_pinned_toolchain_runs_and_one_that_is_missing_is_named(terminal, tmp_path, monkeypatch):
    script(tmp_path / "mise/node/bin/node", "echo pinned")
    script(tmp_path / "bin/mise", f'[ "$2" = node@99 ] && echo {tmp_path}/mise/node')
    put_on_path(monkeypatch, tmp_path / "bin")
    terminal.checkout.commit({".nvmrc": "99", ".tool-versions": "python 2.1"})
    said = terminal.run("--verify", "node | grep pinned").out
    assert said.startswith("PASS  agent/verify")
    assert said.count("pins python 2.1. The runner lacks that, and python 3.") == 1


@linux_only
def test_the_old_tests_run_on_the_toolchain_that_the_change_pins(terminal, tmp_path, monkeypatch):
    for version in ("98", "99"):
        script(tmp_path / f"nvm/versions/node/v{version}/bin/node", f"echo {version}")
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    terminal.checkout.commit({".nvmrc": "98\n"})
    change = {".nvmrc": "99\n", "tests/test_shop.py": TEST + "# edited\n", "tests/data.txt": ""}

    _, checks = terminal.verdicts(change, "--verify", f"node | cmp .nvmrc - && {VERIFY}")

    assert checks["verify"]["conclusion"] == "success"


@linux_only
def test_a_second_check_runs_no_set_up(terminal, monkeypatch):
    arguments = ("--setup", "mkdir .venv", "--verify", "test -d .venv")
    terminal.verdicts({}, *arguments)
    monkeypatch.setattr("launchrail_runner.steps.build_environment.BuildEnvironment._run_set_up", None)

    assert terminal.verdicts({"shop.py": DISCOUNT}, *arguments)[1]["verify"]["conclusion"] == "success"


def test_the_copies_have_the_last_tag_and_the_base_branch(terminal):
    terminal.checkout.git("tag", "v1.2")
    asks = "git describe --match v1.2 && git merge-base origin/main HEAD && git merge-base main HEAD"
    assert terminal.verdicts(HONEST, "--verify", asks)[1]["verify"]["conclusion"] == "success"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_the_checks_run_on_the_containment_that_macos_gets(terminal, monkeypatch):
    monkeypatch.setattr("launchrail_runner.containment.select.sys", SimpleNamespace(platform="darwin"))
    _, checks = terminal.verdicts({"shop.py": DISCOUNT})
    assert checks["verify"]["conclusion"] == "success"
    assert "Containment: process (process groups)" in checks["verify"]["summary"].replace("\\", "")


def test_a_step_with_artifacts_runs_although_nothing_keeps_them(terminal):
    steps = [{"run": VERIFY, "artifacts": "*.py"}]
    terminal.checkout.commit({".github/agent.yml": json.dumps({"verify": steps})})
    terminal.write({"shop.py": DISCOUNT})

    assert "PASS  agent/verify" in terminal.run().out
