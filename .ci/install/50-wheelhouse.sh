#!/usr/bin/env bash
# What the offline tests install: Launchrail's dependencies and build tools, and one third-party project.
. "$(dirname "$0")/../common.sh"
HOUSE="$TOOLS/wheelhouse"
PIP="$TOOLS/wheelhouse-pip/bin/pip"
[ -x "$PIP" ] || python3 -m venv "$TOOLS/wheelhouse-pip"

requirements() {
  python3 - "$ROOT/pyproject.toml" <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    pyproject = tomllib.load(file)
project, build = pyproject["project"], pyproject["build-system"]
print(*project["dependencies"], *project["optional-dependencies"]["test"], *build["requires"], sep="\n")
PYTHON
  # hatchling asks for the first in an editable install; the third-party project is built by the others.
  printf '%s\n' 'editables~=0.3' setuptools wheel
}

download_wheels() {
  rm -rf "$HOUSE"
  "$PIP" download -q --only-binary :all: -d "$HOUSE" -r <(requirements) -c "$ROOT/constraints.txt"
  chmod -R a+rX "$HOUSE"
}

download_project() {
  "$PIP" download -q --no-deps --no-binary inflection -d "$TOOLS/third-party" inflection==0.5.1
  chmod -R a+rX "$TOOLS/third-party"
}

wanted="$(requirements | cat - "$ROOT/constraints.txt" | sha256sum)"
if [ "$(cat "$HOUSE/.wanted" 2>/dev/null)" != "$wanted" ]; then
  download_wheels
  echo "$wanted" >"$HOUSE/.wanted"
fi
once third-party download_project
