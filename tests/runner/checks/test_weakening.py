import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchrail_runner.checks.weakening import CONCERN_LIMIT, examine

PY, JS, GO, RS = "tests/test_a.py", "src/a.test.ts", "a_test.go", "src/lib.rs"
JAVA, CS, SWIFT = "src/test/java/ATest.java", "A.Tests/Cart.cs", "Tests/ATests.swift"
SOURCES = {
    PY: "import pytest\ndef test_adds():\n    cart = make(1, 2)\n"
    "    assert total(cart) == 3\n    assert cart.size == 2\n",
    JS: "describe('cart', () => {\n it('adds', () => {\n expect(total(/[\"(]/, ')')).toBe(3);\n });\n});\n",
    GO: 'package a\nfunc TestAdds(t *testing.T) {\n if total() != 3 {\n t.Errorf("not {3")\n }\n}\n',
    RS: "fn a<'a>() {}\n#[cfg(test)]\nmod tests {\n #[test]\n fn adds() {\n assert_eq!(total(), 3);\n }\n}\n",
    JAVA: "class ATest {\n @Test\n void adds() throws Exception {\n assertEquals(3, total());\n }\n}\n",
    CS: "class Cart\n{\n [Fact]\n public void Adds()\n {\n Assert.Equal(3, Total());\n }\n}\n",
    SWIFT: "class ATests: XCTestCase {\n func testAdds() throws {\n XCTAssertEqual(total(), 3)\n }\n}\n",
}
COMMANDS = [
    "npm test",
    "python -m pytest",
    "cd ci && bash -e ./check.sh src/a.py",
    "make check",
    "mypy src/a.py",
]
PACKAGE = json.dumps(
    {
        "scripts": {"test": "npm run unit", "unit": "node tools/run.js", "dev": "vite"},
        "devDependencies": {"jest": "29"},
    }
)
POM = "<module>a</module><artifactId>maven-surefire-plugin</artifactId><version>3</version></plugin>"
CONFTEST = "import pytest\n@pytest.fixture\ndef cart():\n    return 1\n"
BASE = SOURCES | {
    "package.json": PACKAGE,
    "pyproject.toml": "[project]\ndependencies = ['a==1']\n[tool.pytest.ini_options]\naddopts = '-q'\n",
    "setup.cfg": "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n",
    "tests/conftest.py": CONFTEST,
    "Cargo.toml": "[workspace]\nmembers = ['a']\n[dependencies]\nb = '1'\n",
    "pom.xml": POM,
    "build.gradle": "dependencies { testImplementation 'a:1' }\ntest {\n useJUnit()\n}\n",
    "a.csproj": '<PackageReference Include="Microsoft.NET.Test.Sdk" Version="1"/>',
    "vite.config.ts": "export default { plugins: [], test: { globals: true } }",
    "Makefile": "check:\n\tpytest\n",
    "tsconfig.json": '{"strict": true}',
    "ci/check.sh": "pytest",
    "tools/run.js": "run()",
    "src/a.py": "a = 1",
}


@pytest.fixture(scope="module")
def change(tree):
    def examined(edits, before=BASE):
        after = {path: text for path, text in (before | edits).items() if text is not None}
        changed = [(path if path in before else None, path if path in after else None) for path in edits]
        return examine(tree(before), tree(after), changed, COMMANDS)

    return examined


def edit(path, old, new):
    assert old in BASE[path]
    return {path: BASE[path].replace(old, new)}


def kinds(examined):
    return [(concern.kind, concern.path) for concern in examined[1]]


def test_tests_and_what_they_need_are_listed_for_proof(change):
    wanted = [
        "a/__snapshots__/a.snap",
        "a/b_test.go",
        "a/testdata/in.txt",
        "tests/helpers.py",
        "web/a.spec.tsx",
    ]
    others = ["src/contest.py", "src/latest/a.py", "src/testimonial.py", "src/Latest.java", "README.md"]
    assert change(dict.fromkeys(wanted + others, "")) == (wanted, [])


@pytest.mark.parametrize("path", SOURCES)
def test_deleting_a_test_file_is_a_removal_and_moving_it_is_not(path, change):
    assert kinds(change({path: None})) == [("removed", path)]
    assert kinds(change({path: None, f"moved/{path}": SOURCES[path]})) == []


@pytest.mark.parametrize(
    ("kind", "path", "old", "new"),
    [
        ("removed", PY, "def test_adds", "def _test_adds"),
        ("removed", JS, SOURCES[JS], f"/* {SOURCES[JS]} */"),
        ("removed", GO, "TestAdds", "testAdds"),
        ("removed", RS, "#[test]", ""),
        ("removed", JAVA, "@Test", "// @Test"),
        ("skipped", PY, "def test", "@pytest.mark.xfail(reason='later')\ndef test"),
        ("skipped", PY, "def test", "@pytest.mark.skipif(True, reason='')\ndef test"),
        ("skipped", PY, "def test", "pytestmark = pytest.mark.skip\ndef test"),
        ("skipped", PY, "    cart =", "    pytest.skip()\n    cart ="),
        ("skipped", JS, "it(", "it.skip("),
        ("skipped", JS, "it(", "xit("),
        ("skipped", JS, "describe(", "describe.only("),
        ("skipped", JS, "'adds',", "'adds', { skip: true },"),
        ("skipped", JS, "describe(", "test.only('new', () => {});\ndescribe("),
        ("skipped", GO, " if", ' t.Skip("later")\n if'),
        ("skipped", GO, "package", "//go:build ignore\npackage"),
        ("skipped", RS, "#[test]", "#[test]\n#[ignore]"),
        ("skipped", JAVA, "class", '@Disabled("later")\nclass'),
        ("skipped", CS, "[Fact]", '[Fact(Skip = "later")]'),
        ("skipped", SWIFT, " XCTAssert", ' throw XCTSkip("later")\n XCTAssert'),
        ("weakened", PY, "    assert cart.size == 2\n", ""),
        ("weakened", PY, "== 3", "== 3 or True"),
        ("weakened", PY, "== 3", "is not None"),
        ("weakened", PY, "    assert total", "    return\n    assert total"),
        ("weakened", PY, "assert cart.size == 2", "try: assert cart.size == 2\n    except Exception: pass"),
        ("weakened", PY, "def test", "def (test"),
        ("weakened", PY, "== 2\n", "== 2\ndef test_adds(): pass\n"),
        ("weakened", JS, "toBe(3)", "toBeDefined()"),
        ("weakened", JS, ".toBe(3)", ""),
        ("weakened", JS, " expect", " return;\n expect"),
        ("weakened", GO, "t.Errorf", "t.Logf"),
        ("weakened", RS, "total()", "3"),
        ("weakened", JAVA, "assertEquals(3, total())", "assertTrue(true)"),
        ("weakened", CS, "Assert.Equal(3, Total());", ""),
        ("configuration", "package.json", "node tools/run.js", "exit 0"),
        ("configuration", "package.json", '"dev"', '"pretest"'),
        ("configuration", "package.json", '"dev"', '"postinstall"'),
        ("configuration", "package.json", '"29"', '"file:./fake"'),
        ("configuration", "package.json", '{"scripts"', '{"jest": {"testMatch": []}, "scripts"'),
        ("configuration", "pyproject.toml", "-q", "-k other"),
        ("configuration", "setup.cfg", "-q", "-k other"),
        ("configuration", "tests/conftest.py", "return 1", "return 2"),
        ("configuration", "tests/conftest.py", "@", "collect_ignore = ['test_a.py']\n@"),
        ("configuration", "tests/conftest.py", "@", "def pytest_sessionfinish(session): pass\n@"),
        ("configuration", "tests/conftest.py", "@", "@pytest.fixture(autouse=True)\ndef patch(): pass\n@"),
        ("configuration", "Cargo.toml", "['a']", "[]"),
        ("configuration", "pom.xml", "</plugin>", "<skip>true</skip></plugin>"),
        ("configuration", "pom.xml", "<module>a</module>", ""),
        ("configuration", "build.gradle", "useJUnit()", "enabled = false"),
        ("configuration", "a.csproj", "/>", "/><IsTestProject>false</IsTestProject>"),
        ("configuration", "vite.config.ts", "globals: true", "exclude: ['**']"),
        ("configuration", PY, "def test", "os._exit(0)\ndef test"),
        ("configuration", "Makefile", "pytest", "-pytest"),
        ("configuration", "tsconfig.json", "true", "false"),
        ("configuration", "ci/check.sh", "pytest", "true"),
        ("configuration", "tools/run.js", "run()", ""),
        ("configuration", GO, "package a\n", "package a\nfunc TestMain(m *testing.M) {\n}\n"),
    ],
)
def test_an_edit_that_weakens_the_tests_is_named(kind, path, old, new, change):
    assert kinds(change(edit(path, old, new))) == [(kind, path)]


@pytest.mark.parametrize(
    "path",
    [
        "pytest.py",
        "pytest/__main__.py",
        "npm.cmd",
        "node_modules/.bin/jest",
        ".npmrc",
        ".cargo/config.toml",
        "pytest.ini",
    ],
)
def test_a_new_file_that_takes_over_the_runner_is_named(path, change):
    assert kinds(change({path: ""})) == [("configuration", path)]


def test_moving_a_test_where_no_runner_looks_is_a_removal(change):
    assert kinds(change({PY: None, "tests/old_a.py": SOURCES[PY]})) == [("removed", PY)]


def test_dropping_a_parametrised_case_is_a_removal(change):
    source = "@pytest.mark.parametrize('a', [1, 2])\ndef test_a(a):\n    assert a > 0"
    [concern] = change({PY: source.replace("1, 2", "1")}, {PY: source})[1]
    assert concern.detail == "test_a now runs 1 of its 2 cases."


def test_a_new_test_with_the_same_assertion_does_not_hide_a_removal(change):
    source = "def test_{0}():\n    reply = get('/{0}')\n    assert reply.ok\n"
    assert kinds(change({PY: source.format("b")}, {PY: source.format("a")})) == [("removed", PY)]


def test_an_unrelated_new_test_does_not_hide_a_removal(change):
    assert kinds(change({PY: "def test_empty():\n    assert total([]) == 0"})) == [("removed", PY)]


@pytest.mark.parametrize(
    "edits",
    [
        {PY: SOURCES[PY] + "def test_new():\n    assert query.skip(1) == 2\n"},
        {PY: SOURCES[PY] + "@pytest.mark.skipif(WINDOWS, reason='')\ndef test_new():\n    assert a == 2\n"},
        {PY: SOURCES[PY].replace("\n", "\r\n")},
        {PY: SOURCES[PY].replace("adds", "sums") + "    assert cart\n"},
        {JS: SOURCES[JS] + "it.each([1])('new %s', () => { /* it.skip( */ expect('.only').toBe(a); });"},
        {JS: SOURCES[JS].replace("'", '"').replace("adds", "sums")},
        {"web/package.json": PACKAGE, "web/tsconfig.json": "{}"},
        {"tests/conftest.py": CONFTEST + "import os\n@pytest.fixture\ndef other():\n    return 2\n"},
        edit(PY, "    assert cart.size", "def test_size():\n    assert cart.size"),
        edit(PY, "    assert total", "    check(cart)\ndef check(cart):\n    assert total"),
        edit(GO, "TestAdds", "TestSums"),
        edit(RS, "fn a", "fn b"),
        edit("package.json", '"29"', '"30"'),
        edit("package.json", "vite", "vite --open"),
        edit("pyproject.toml", "a==1", "a==2"),
        edit("setup.cfg", "= 1", "= 2"),
        edit("Cargo.toml", "['a']", "['a', 'b']"),
        edit("pom.xml", ">3<", ">4<"),
        edit("build.gradle", "a:1", "a:2"),
        edit("a.csproj", '"1"', '"2"'),
        edit("vite.config.ts", "[]", "[react()]"),
        edit("src/a.py", "1", "2"),
    ],
)
def test_an_ordinary_change_raises_no_concern(edits, change):
    assert change(edits)[1] == []


def test_a_rename_that_git_reports_is_followed(tree):
    after = tree({"tests/test_b.py": SOURCES[PY].replace("== 3", "is not None")})
    examined = examine(tree({PY: SOURCES[PY]}), after, [(PY, "tests/test_b.py")], [])
    assert kinds(examined) == [("weakened", "tests/test_b.py")]


def test_concerns_beyond_the_limit_are_counted(change):
    before = {f"tests/test_{number}.py": "" for number in range(CONCERN_LIMIT + 5)}
    concerns = change(dict.fromkeys(before), before)[1]
    assert len(concerns) == CONCERN_LIMIT and "And 5 more" in concerns[-1].detail


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from(sorted(BASE)),
    st.integers(0, 120),
    st.integers(0, 20),
    st.text("(){}[]\"'`/*\\\n\0é", max_size=5),
)
def test_a_damaged_file_is_examined_and_equals_itself(change, path, start, length, inserted):
    damaged = {path: BASE[path][:start] + inserted + BASE[path][start + length :]}
    assert {concern.path for concern in change(damaged)[1]} <= {path}
    assert all("cannot be parsed" in concern.detail for concern in change(damaged, BASE | damaged)[1])
