import pytest

from launchrail_runner.checks import added_tests

PYTHON = '''import shop

class Shared:
    def test_shared(self): assert test_helper()
{shared}
class TestCart(Shared):
    def test_total(self):
        assert shop.bill() == """a
b"""
{inside}
{method}
{top}'''


def python(**parts):
    return PYTHON.format(**dict.fromkeys(("shared", "inside", "method", "top"), "") | parts)


@pytest.fixture
def found(tree):
    def found(find, path, old, new, *more, others=None):
        return find(tree({path: old}), tree({path: new} | (others or {})), path, *more)

    return found


@pytest.mark.parametrize(
    ("new", "names"),
    [
        (python(top="# é\n@pytest.mark.slow\nasync def test_new(): pass"), ["test_new"]),
        (
            python(method="    def test_new(self): 1", top="class TestNew: 1"),
            ["TestCart::test_new", "TestNew"],
        ),
        (python(top="def test_new(): pass").replace("a\nb", "a\n\nb"), []),
        (python(top="def test_new(): pass", inside="        assert 1"), []),
        (python(top="import fake\ndef test_new(): pass"), []),
        (
            python(top="def test_new(): pass").replace("    def test_total", "    @skip\n    def test_total"),
            [],
        ),
        (python(inside="        def test_new(): pass"), []),
        (python(method="    def setUp(self): pass"), []),
        (python(shared="    def test_new(self): pass"), []),
        (python(top="def test_helper(): pass"), []),
        (python(top="@pytest.fixture(autouse=True)\ndef test_new(): pass"), []),
        (python(top="# only a remark"), []),
        (python(top="class TestCart:\n    def test_new(self): pass"), []),
    ],
)
def test_python(found, new, names):
    assert found(added_tests.in_python, "test_a.py", python(), new) == [f"test_a.py::{it}" for it in names]


GO = 'package shop\n\nimport (\n\t"testing"\n)\n\nfunc ExampleFee() {\n\t// Output:\n\t// 1\n}\n'
NEW = "\n// It is new.\nfunc TestNew(t *testing.T) {}\n"


@pytest.mark.parametrize(
    ("new", "names"),
    [
        (GO + NEW, ["TestNew"]),
        (GO.replace("\nfunc", NEW + "\nfunc"), ["TestNew"]),
        (GO.replace("// 1\n", "// 1\n\t// 2\n") + NEW, []),
        (GO.replace('"testing"', '_ "image/png"\n\t"testing"') + NEW, []),
        ("//go:build never\n" + GO + NEW, []),
        *((GO + NEW + NEW.replace("TestNew", name), []) for name in ("TestMain", "init", "helper")),
    ],
)
def test_go(found, new, names):
    assert found(added_tests.in_go, "a_test.go", GO, new) == names


SCRIPT = "describe('cart', () => {{\n{}  test('old', () => {{ expect(fee()).toBe(1);{} }});\n{}}});\n{}"
TEST = "  // It is new.\n  it('new', async () => { waive() });\n"


@pytest.mark.parametrize(
    ("parts", "others", "last"),
    [
        (("", "", TEST + TEST, ""), {}, True),
        (("", "", TEST, f"describe('more', () => {{\n{TEST}}});"), {}, True),
        ((TEST, "", "", ""), {}, False),
        ((TEST, "", TEST, ""), {}, False),
        (("", TEST, "", ""), {}, False),
        (("", "", TEST + "beforeEach(waive);", ""), {}, False),
        (("", "", "", f"describe('more', () => {{ waive();\n{TEST}}});"), {}, False),
        (("", "", TEST.replace("waive()", "vi.mock('./fee')"), ""), {}, False),
        (("", "", TEST.replace("'new'", "waive()"), ""), {}, False),
        (("", "", TEST.replace("it(", "it.only("), ""), {}, False),
        (("", "", TEST, "// @vitest-environment jsdom"), {}, False),
        (("", "", TEST, ""), {"vitest.config.ts": "sequence: {shuffle: true}"}, False),
        (("", "", TEST, ""), {"web/package.json": '"test": "jest --randomize"'}, False),
    ],
)
def test_javascript(found, parts, others, last):
    old, new = SCRIPT.format("", "", "", ""), SCRIPT.format(*parts)

    assert found(added_tests.come_last_in_javascript, "a.test.ts", old, new, [], others=others) == last


def test_in_a_loop_no_javascript_test_comes_last(found):
    old, new = ("for (const till of tills) " + SCRIPT.format("", "", added, "") for added in ("", TEST))

    assert not found(added_tests.come_last_in_javascript, "a.test.js", old, new, [])
