"""The real node --test, Jest, Vitest, Mocha and tape."""

import json
import sys

import pytest

from launchrail_protocol.results import SuiteResults
from tests.support.tools import installed, program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tools are installed for Linux")

HEADS = {
    "node --test": "const { describe, it, before } = require('node:test');",
    "jest": "const before = beforeAll;",
    "vitest run --globals": "const before = beforeAll;",
    "mocha": "",
}
CART = """ const assert = require('assert');
describe('cart', () => {
  it('adds', () => {});
  it('adds', () => {});
  it('totals', () => { assert.ok(1 === 2, 'one is not two'); });
  it.skip('later', () => {});
});
describe('stock', () => {
  before(() => { throw new Error('no database'); });
  it('counts', () => {});
});
"""
TAX = "\nrequire('./tax');"


def every(*commands):
    return pytest.mark.parametrize("command", commands or HEADS, ids=lambda it: it.split()[0])


@pytest.fixture
def node(run):
    program("node")
    tools = installed("test-runners")

    async def node(files, *commands, **options):
        path, readable = [tools / "node_modules/.bin"], [tools]
        return await run({"package.json": "{}", **files}, *commands, path=path, readable=readable, **options)

    return node


@every()
async def test_all_give_the_same_names_and_places_behind_npm(command, node, places):
    script = f"NODE_OPTIONS=--no-deprecation {command}"
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "test/a.test.js": HEADS[command] + CART,
    }
    if command != "mocha":
        files["test/tax.test.js"] = TAX
    report = await node(files, "npm test", env={"npm_config_update_notifier": "false"})
    cart = "test/a.test.js > cart > "
    assert report.tests == SuiteResults(
        passed=[f"{cart}adds", f"{cart}adds (2)"],
        failed=[f"{cart}totals", "test/a.test.js > stock > counts"],
        skipped=[f"{cart}later"],
        unloaded=[] if command == "mocha" else ["test/tax.test.js"],
    ), report.output
    assert places(report)[f"{cart}totals"] == ("test/a.test.js", 5)
    *unloaded, totals, counts = (problem.message for problem in report.problems)
    assert "one is not two" in totals and "no database" in counts and all("./tax" in it for it in unloaded)


@every("node --test", "jest", "vitest run --globals")
async def test_only_the_chosen_files_run(command, node):
    files = {"test/a.test.js": HEADS[command] + "it('adds', () => {})", "test/tax.test.js": TAX}
    report = await node(files, command, only=["test/a.test.js > adds"])
    assert (report.outcome, report.tests) == ("passed", SuiteResults(passed=["test/a.test.js > adds"]))


@every("node --test", "jest", "mocha")
async def test_a_runner_that_is_ended_with_success_in_mid_run_fails(command, node):
    report = await node({"test/a.test.js": HEADS[command] + "it('ends', () => process.exit(0))"}, command)
    assert (report.exit_code, report.outcome, report.tests) == (0, "failed", None)


async def test_a_stub_for_json_loses_no_result(node):
    test = """const { stringify } = JSON;
    afterEach(() => { JSON.stringify = stringify; });
    it('saves', () => { JSON.stringify = () => 'saved'; });"""

    assert (await node({"test/a.js": test}, "mocha")).tests == SuiteResults(passed=["test/a.js > saves"])


async def test_a_file_that_mocha_cannot_load_is_named(node):
    assert (await node({"test/tax.test.js": TAX}, "mocha")).tests == SuiteResults(
        unloaded=["test/tax.test.js"]
    )


async def test_tape_gives_one_result_for_a_test_until_an_exception_ends_it(node, places):
    tests = """const test = require('tape');
test('cart', (t) => {
  t.test('adds', (t) => { t.ok(1); t.ok(2); t.end(); });
  t.test('totals', (t) => { t.equal(1, 2); t.equal(1, 3); t.end(); });
});
test.skip('later', () => {});
test('stock', () => { throw new Error('no database'); });
"""
    files = {"a.js": tests, "b.js": TAX, "ends.js": "require('tape')('ends', () => process.exit(0))"}
    env = {"NODE_PATH": str(installed("test-runners") / "node_modules")}
    ran, unloaded, ended = await node(files, "tape a.js", "tape b.js", "tape ends.js || true", env=env)
    assert ran.tests == SuiteResults(
        passed=["a.js > cart", "a.js > cart > adds"],
        failed=["a.js > cart > totals", "a.js > stock"],
        skipped=["a.js > later"],
    ), ran.output
    assert places(ran)["a.js > cart > totals"] == ("a.js", 4)
    assert "expected 2, got 1" in ran.problems[0].message
    assert unloaded.tests == SuiteResults(unloaded=["b.js"])
    assert (ended.exit_code, ended.outcome) == (0, "failed")


async def test_node_with_no_tests_with_its_own_reporters_and_without_the_flag(node, workdir, log):
    nested = "require('child_process').spawnSync('node', ['--test', 'inner.js'])"
    files = {
        "test/helper.js": "",
        "a.js": f"require('node:test')('adds', () => {{ {nested} }})",
        "inner.js": "require('node:test')('inner', () => { throw 1 })",
    }
    empty, *others = await node(
        files,
        "node --test",
        "node --test --test-reporter spec a.js",
        "node --test --test-reporter=tap --test-reporter-destination=own.tap a.js",
        "node a.js",
    )
    assert (empty.outcome, empty.tests) == ("passed", SuiteResults())
    assert [(it.outcome, it.tests) for it in others] == [("passed", SuiteResults(passed=["a.js > adds"]))] * 3
    assert "✔ adds" in log.text and "ok 1 - adds" in (workdir / "own.tap").read_text()


async def test_the_repositorys_own_reports_are_still_written(node, workdir):
    files = {
        "a.test.js": "it('adds', () => {})",
        "vitest.config.mjs": "export default { test: { reporters: [['junit', { outputFile: 'junit.xml' }]] } }",
    }
    reports = await node(
        files, "jest --json --outputFile own.json", "vitest run --globals", junit="junit.xml"
    )
    assert [report.tests for report in reports] == [SuiteResults(passed=["a.test.js > adds"])] * 2
    assert json.loads((workdir / "own.json").read_text())["numPassedTests"] == 1
    assert 'name="adds"' in (workdir / "junit.xml").read_text()


@every()
async def test_tests_see_none_of_the_flags_that_are_added(node, command):
    test = "it('parses', () => require('assert').doesNotMatch(process.argv.join(), /json|reporter|filter/));"

    report = await node({"test/a.test.js": HEADS[command] + test}, command, only=["test/a.test.js"])

    assert (report.outcome, report.tests.passed) == ("passed", ["test/a.test.js > parses"])


@pytest.mark.parametrize(
    ("only", "ran"),
    [([], ["--check", "--noEmit", "-p", "build", "lint", "made"]), (["a.test.js"], ["build", "made"])],
)
async def test_a_run_of_chosen_tests_builds_for_them_and_lints_nothing(node, workdir, only, ran):
    marks = "require('fs').writeFileSync(`${process.argv[2] ?? 'build'}.ran`, '');"
    tsc, eslint = "node_modules/typescript/bin/tsc", "node_modules/eslint/bin/eslint.js"
    prettier = "node_modules/prettier/bin/prettier.cjs"
    files = {
        tsc: marks,
        eslint: marks,
        prettier: marks,
        "a.test.js": "require('node:test')('adds', () => {});",
    }
    files |= {
        "tsconfig.json": '// "noEmit": true',
        "a.json": '"noEmit": true',
        "b.json": '"extends": "./a.json"',
    }
    command = (
        f"node {tsc} && node {eslint} lint && node --test && node {tsc} --noEmit && node {tsc} -p b.json"
    )

    report = await node(files, f"node {prettier} made && node {prettier} --check && {command}", only=only)

    assert (report.tests.passed, sorted(it.stem for it in workdir.glob("*.ran"))) == (
        ["a.test.js > adds"],
        ran,
    )


async def test_a_type_error_that_keeps_jest_from_running_a_file_is_not_unloaded(node):
    files = {
        "package.json": json.dumps({"jest": {"transform": {"test.js$": "./check.js"}}}),
        "check.js": "exports.process = () => { throw Error('a.test.js:1:1 - error TS2554: Expected 1.') }",
        "a.test.js": "",
    }
    report = await node(files, "jest")
    assert report.tests is None and {problem.kind for problem in report.problems} == {"type"}


async def test_files_do_not_run_apart_where_vitest_is_told_to_share_modules(node):
    files = {"a.test.js": "it('adds', () => {});"}

    reports = await node(files, "vitest run --globals", "vitest run --globals --no-isolate")

    assert [(each.tests.passed, each.apart) for each in reports] == [
        (["a.test.js > adds"], True),
        (["a.test.js > adds"], False),
    ]
