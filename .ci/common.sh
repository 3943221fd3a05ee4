# Sourced by every CI script. Tools live outside the checkout and outside root's home,
# so that the unprivileged test user can run them.
set -euo pipefail
export LAUNCHRAIL_TEST_TOOLS="${LAUNCHRAIL_TEST_TOOLS:-/var/tmp/launchrail-tools}"
TOOLS="$LAUNCHRAIL_TEST_TOOLS"
VENV="${LAUNCHRAIL_VENV:-$TOOLS/venv}"
TEST_USER=launchrail-test
ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
mkdir -p "$TOOLS/bin"

apt_install() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  (
    flock 9
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
  ) 9>"$TOOLS/apt.lock"
}

# once NAME COMMAND...: runs COMMAND unless it already succeeded under this very script's text.
once() {
  local stamp="$TOOLS/.$1.$(sha256sum <"$0" | cut -c1-12)"
  shift
  [ -e "$stamp" ] && return
  "$@"
  touch "$stamp"
}
