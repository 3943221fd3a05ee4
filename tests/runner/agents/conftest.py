import pytest

from launchrail_runner.containment.select import select_containment
from launchrail_runner.containment.settings import ContainmentSettings
from tests.support.turns import Bench


@pytest.fixture(scope="session")
def containment():
    return select_containment(ContainmentSettings())


@pytest.fixture
def bench(containment, tmp_path):
    return Bench(containment, tmp_path)
