"""`app-manifest.yml`: at the top of a checkout, and beside the packages in a wheel."""

from pathlib import Path
from typing import Any

import yaml

FILE_NAME = "app-manifest.yml"


def app_manifest() -> dict[str, Any]:
    """The App's name, permissions and events, under GitHub's own keys."""
    parents = Path(__file__).resolve().parents
    in_wheel = parents[1] / "launchrail_data" / FILE_NAME
    path = in_wheel if in_wheel.exists() else parents[2] / FILE_NAME
    return dict(yaml.safe_load(path.read_text(encoding="utf-8")))
