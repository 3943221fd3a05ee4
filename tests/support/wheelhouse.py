"""pip without a network."""

from tests.support.tools import installed


def offline_pip():
    """Environment variables."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(installed("wheelhouse")), "PIP_NO_CACHE_DIR": "1"}
