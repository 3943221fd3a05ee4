"""Which files belong to the tests, and what is known of one test."""

import re
from dataclasses import dataclass
from enum import IntEnum

TEST_NAME = re.compile(
    r"(?:^|/)(?:test[^/]*\.py|tests?\.[cm]?[jt]sx?|test[-_][^/]*\.(?:[cm]?js|sh|c|cc|cpp))$"
    r"|_tests?\.(?:py|go|rs|sh|c|cc|cpp)$|[._-](?:test|spec|test-d|cy)\.[cm]?[jt]sx?$"
    r"|(?:Tests?|TestCase|Spec|IT)\.(?:java|kt|cs|fs|vb|swift)$|(?:^|/)Test[A-Z][^/]*\.(?:java|kt)$|/tests\.rs$"
)
SUPPORT_NAME = re.compile(
    r"(?:^|/)(?:conftest\.py|(?:setupTests|(?:jest|vitest)[.-]setup|test[-_]?(?:[uU]til|[hH]elper)s?)\.\w+)$"
    r"|\.(?:snap|snapshot|ambr|golden|bats)$"
)
TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?i:tests?|testing|specs?|e2e|test[-_]?(?:data|utils?|helpers?|fixtures|support)|fixtures)"
    r"|__(?:tests?|mocks|snapshots|fixtures)__|[^/]*(?:[a-z.]Tests?|[-_]tests?))/"
)


def is_named_as_test(path: str) -> bool:
    """Whether a test runner would collect the file by its name."""
    if path.endswith(".py") and "/" in path and not TEST_FOLDER.search(path):
        # Among the sources, `testing.py` and `testimonial.py` are no tests.
        return bool(re.search(r"/(?:test_[^/]*|tests?)\.py$|_tests?\.py$", path))
    return bool(TEST_NAME.search(path))


def is_test_file(path: str) -> bool:
    """A test, or a fixture, snapshot or helper of one."""
    return is_named_as_test(path) or bool(SUPPORT_NAME.search(path) or TEST_FOLDER.search(path))


class Strength(IntEnum):
    TRIVIAL = 0  # cannot fail
    LOOSE = 1  # says only that there is a value
    EXACT = 2


@dataclass(frozen=True)
class Assertion:
    text: str
    strength: Strength


@dataclass(frozen=True)
class Mark:
    """Something that keeps a test from counting, or with `.only` all the others."""

    text: str
    conditional: bool = False


@dataclass(frozen=True, eq=False)
class Case:
    path: str
    name: str
    scope: tuple[str, ...]  # the classes or `describe` blocks around it
    body: str
    assertions: list[Assertion]
    marks: list[Mark]
    rows: int | None = None  # of a parametrised test, where they can be counted

    @property
    def title(self) -> str:
        return " > ".join((*self.scope, self.name))[:200]
