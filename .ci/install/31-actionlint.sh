#!/usr/bin/env bash
. "$(dirname "$0")/../common.sh"
install_actionlint() {
  micromamba create -q -y --always-copy --override-channels -c conda-forge -p "$TOOLS/actionlint" actionlint=1.7.12
}
once actionlint install_actionlint
