import pytest

from launchrail_runner.checks.own_tests import UNKNOWN, OwnTests, candidates, confirmed

TEST = "import shop\n\nLIMITS = [1, shop.MOST]\n\nclass TestA:\n    def test_a(self): shop.run()\n"
BASE = {
    "tests/test_a.py": "import shop\n",
    "tests/test_b.py": "def test_a(): pass\n",
    "tests/test_shared.py": "",
    "tests/test_c.py": "from tests.test_shared import *\n",
    "web/a.test.js": "",
    "web/shared.test.js": "",
    "web/b.test.js": "require('./shared.test');",
    "go/go.mod": "module example.com/shop\n",
    "go/cart/a_test.go": "func TestOld(t *testing.T) {}\n",
    "go/cart/b_test.go": "func TestBeside(t *testing.T) {}\n",
    "go/a_test.go": "func TestElsewhere(t *testing.T) {}\n",
}


@pytest.mark.parametrize(
    ("change", "chosen"),
    [
        ({"tests/test_a.py": TEST, "web/a.test.js": "patch()"}, ["tests/test_a.py", "web/a.test.js"]),
        (
            {"go/cart/a_test.go": "func TestNew(t *testing.T) {}\n"},
            [f"example.com/shop/cart.Test{name}" for name in ("Beside", "New", "Old")],
        ),
        ({"tests/test_a.py": TEST, "tests/carts.py": "EMPTY = []"}, ["tests/test_a.py", "tests/carts.py"]),
        ({"tests/test_a.py": TEST, "tests/carts.py": "shop.waive()"}, []),
        (
            {"tests/test_a.py": "@pytest.mark.parametrize('a', [range(3)])\ndef test(a): 1"},
            ["tests/test_a.py"],
        ),
        ({"go/a_test.go": ""}, ["example.com/shop.TestElsewhere"]),
        *(
            ({"tests/test_a.py": TEST + more}, [])
            for more in (
                "shop.FEE = 0",
                "shop.waive()",
                "x = shop.waive()",
                "    shop.fees['a'] = 0",
                "(",
                "def load_tests(*_): shop.waive()",
                "pytest_plugins = ['tests.carts']",
                "@shop.register('csv')\ndef fake(): pass",
                "class Fake(shop.Format): pass",
            )
        ),
        *(
            ({"tests/test_a.py": TEST, other: "# edited"}, [])
            for other in (
                "tests/conftest.py",
                "tests/data.json",
                "tests/test_shared.py",
                "web/shared.test.js",
                "tests/tests.rs",
                "tests/shop.py",
                "tests/__init__.py",
                "web/__mocks__/fs.js",
            )
        ),
    ],
)
def test_only_files_that_stand_alone_are_chosen(tree, change, chosen):
    assert candidates(tree(BASE), tree(BASE | change), list(change), []).changed == chosen


WAIVES = "def inner(): pass\ndef prepare(): inner()\nprepare()\n"
CASES = "@pytest.mark.parametrize('x', [pytest.param(dt.date(2000, 1, {}))])\ndef test_x(x): pass\n"


@pytest.mark.parametrize(
    ("old", "new", "spared"),
    [
        (WAIVES, WAIVES + "def test_x(): shop.run()", True),
        (WAIVES, WAIVES.replace("pass", "shop.waive()"), False),
        ("", CASES.format(1), True),
        ("", CASES.format("shop.waive()"), False),
        ("", "pytestmark = pytest.mark.skipif(sys.platform.startswith('win'), reason='pipes')", True),
        ("", "pytestmark = pytest.mark.skipif(shop.waive(), reason='')", False),
        ("", "plugin = pytest.importorskip('shop.plugin')", False),
        ("", "st.register_type_strategy(int, None)", False),
        ("", "def test_x(x=shop.waive()): pass", False),
    ],
)
def test_what_a_test_file_calls_as_it_is_imported_counts_wherever_it_stands(tree, old, new, spared):
    before, after = (tree(BASE | {"tests/test_a.py": text}) for text in (old, new))

    assert (candidates(before, after, ["tests/test_a.py"], []) != UNKNOWN) == spared


def test_only_the_tests_that_the_base_has_are_run_as_they_were(tree):
    change = {"tests/test_a.py": TEST, "tests/test_new.py": TEST, "go/new/a_test.go": "func TestNew(t) {}"}

    assert candidates(tree(BASE), tree(BASE | change), list(change), []).old == ["tests/test_a.py"]


def test_proof_takes_only_the_new_tests_of_a_go_package_that_has_only_gained_some(tree):
    path = "go/cart/a_test.go"
    old, beside, new = (f"example.com/shop/cart.Test{name}" for name in ("Old", "Beside", "New"))

    own = candidates(
        tree(BASE), tree(BASE | {path: BASE[path] + "func TestNew(t *testing.T) {}\n"}), [path], []
    )

    assert own == OwnTests([new], [beside, old], new_in_go=(new,), extended_in_go=(path,))


@pytest.mark.parametrize(
    ("sources", "imports", "old"),
    [
        ({}, "import shop.csv_format", []),
        ({"shop/__init__.py": "", "shop/tax.py": "def rate(): pass"}, "from shop import tax", []),
        ({"shop/__init__.py": ""}, "import shop.csv_format", None),
        ({"shop/__init__.py": "", "cli.py": "from shop import (\n  csv_format,\n)"}, "import cli", None),
        ({"shop/__init__.py": "import money"}, "import shop", None),
        ({"shop/__init__.py": "", "shop/csv_format.py": "def read(): pass"}, "import shop.csv_format", None),
    ],
    ids=[
        "loaded anyway",
        "does nothing",
        "loaded only by it",
        "through another",
        "faked dependency",
        "dropped",
    ],
)
def test_an_import_that_only_the_new_tests_provide_needs_the_whole_suite(tree, sources, imports, old):
    base = BASE | {"shop/__init__.py": "from . import csv_format", "shop/csv_format.py": "register()"}
    tests = {"tests/test_new.py": imports, "tests/money.py": ""}

    assert candidates(tree(base), tree(base | sources | tests), [*tests], [*sources, *tests]).old == old


def test_a_deleted_file_or_one_that_runs_under_another_name_needs_the_whole_suite(tree):
    assert candidates(tree(BASE), tree({}), ["tests/test_a.py"], []) == UNKNOWN
    own = OwnTests(["a.test.ts", "b.test.ts"], [])
    assert confirmed(own, ["dist/a.test.js > adds", "b.test.ts > adds"]) == UNKNOWN
    assert confirmed(own, ["a.test.ts > adds", "b.test.ts > adds"]) == own


@pytest.mark.parametrize(
    ("ran", "changed", "old"),
    [
        ("a::one a::new[1] a::new[2] a::two c::one", "a::new", "a::new a::two"),
        ("a::two a::one a::new", "a::new", "a::new"),
        ("a::one[x] a::new[x] a::one[y] a::new[y]", "a::new", "a::new a::one"),
        ("a::one a::two", "a", "a"),
    ],
    ids=["in the middle", "last", "for each value of a fixture", "not run"],
)
def test_where_tests_are_only_added_those_that_ran_earlier_are_spared(tree, ran, changed, old):
    def names(short):
        return [f"test_{it[0]}.py" + it[1:].replace("::", "::test_") for it in short.split()]

    one, new, two = (f"def test_{name}(): pass\n" for name in ("one", "new", "two"))
    own = candidates(tree({"test_a.py": one + two}), tree({"test_a.py": one + new + two}), ["test_a.py"], [])

    assert confirmed(own, names(ran))[:2] == (names(changed), names(old))


FEE = "/// ```\n/// assert!(true);\n/// ```\npub fn fee() -> u8 { 5 }\n"
OLD = "    #[test]\n    fn old() { assert_eq!(fee(), 5) }\n"
NEW = "    // é\n    #[test]\n    fn new() { assert!(fee() > 0) }\n"
TEXT = '#[test]\nfn text() { assert_eq!(label(), "a b") }\n'
ADDED = OwnTests(["shop::tests::new"], [])


def with_tests(*items, source=FEE):
    return source + "#[cfg(test)]\nmod tests {\n    use super::*;\n" + "".join(items) + "}\n"


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"src/lib.rs": with_tests(NEW, OLD, source=FEE.replace("5", "2 + 3"))}, ADDED),
        ({"src/cart.rs": with_tests(NEW, source="")}, ADDED),
        ({"tests/cart.rs": "use shop::*;\n" + NEW}, ADDED),
        ({"tests/old.rs": OLD + NEW}, ADDED),
        ({"tests/text.rs": TEXT.replace("a b", "a  b") + NEW}, UNKNOWN),
        ({"tests/old.rs": OLD + NEW + "fn fee() -> u8 { 5 }"}, UNKNOWN),
        (
            {"src/lib.rs": with_tests(NEW, OLD, source=FEE + "static mut F: u8 = 0;")},
            ADDED._replace(old=None),
        ),
        ({"src/lib.rs": with_tests(NEW, OLD, source=FEE.replace("true", "1 > 0"))}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW, OLD.replace("5", "6"))}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW, "#[ignore]\n", OLD)}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW)}, UNKNOWN),
        ({"tests/old.rs": OLD + NEW + NEW.replace("new", "fee")}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW, OLD, "use crate::fake::fee;")}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW, OLD, "#[cfg(test)] fn helper() {}")}, UNKNOWN),
        ({"src/lib.rs": with_tests(OLD, source=FEE + "#[cfg(test)] fn new() {}")}, UNKNOWN),
        ({"src/lib.rs": with_tests(NEW.replace("assert", "impl Cart {} assert"), OLD)}, UNKNOWN),
    ],
)
def test_rusts_old_tests_are_spared_only_where_tests_were_added_that_cannot_reach_them(tree, change, found):
    base = {"src/lib.rs": with_tests(OLD), "tests/old.rs": OLD, "tests/text.rs": TEXT}

    own = candidates(tree(base), tree(base | change), list(change), [])

    assert confirmed(own, ["shop::tests::old", "shop::tests::new", "shop::tests::newer", "old::fee"]) == found
