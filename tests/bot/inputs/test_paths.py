import pytest

from launchrail_bot.inputs.paths import named_paths

FILES = [
    "README.md", "Makefile", "test", ".github/ci.yml", "docs/user guide.md", "src/cart/total.py",
    "src/cart/__init__.py", "src/__init__.py", "app/[id]/page.tsx",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("test the docs and/or **src** in Node.js, e.g. 2 * 3", []),
        ("see __init__.py, missing.py, *.rs and https://example.com/README.md", []),
        ("Fix src/cart/total.py:12, then readme.md.", ["src/cart/total.py", "README.md"]),
        ("(`total.py`) and **total.py** and .\\src\\cart\\total.py", ["src/cart/total.py"]),
        ("cart/__init__.py", ["src/cart/__init__.py"]),
        ("in docs/, src/cart and .github", ["docs/**", "src/cart/**", ".github/**"]),
        ("all src/**/*.py and *.md.", ["src/**/*.py", "*.md"]),
        ("`docs/user guide.md` and the Makefile", ["docs/user guide.md", "Makefile"]),
        ("app/[id]/page.tsx?", ["app/[id]/page.tsx"]),
        ("[here](https://github.com/o/r/blob/main/src/cart/total.py#L3)", ["src/cart/total.py"]),
        ('File "/srv/app/src/cart/total.py", line 3', ["src/cart/total.py"]),
        ("`pytest src/cart/total.py::test_sum`", ["src/cart/total.py"]),
    ],
)
def test_only_words_that_are_paths_in_the_repository_count(text, paths):
    assert named_paths(text, FILES) == paths
