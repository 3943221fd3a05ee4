#!/usr/bin/env bash
# The package managers whose detected commands the tests run, and the wheels that those runs install offline.
. "$(dirname "$0")/../common.sh"
DIR="$TOOLS/toolchains"

install_toolchains() {
  command -v npm >/dev/null || apt_install nodejs npm
  apt_install make
  mkdir -p "$DIR"
  npm install --silent --no-audit --no-fund --prefix "$DIR/node" pnpm@10.34.10 yarn@1.22.22
  npm install --silent --no-audit --no-fund --prefix "$DIR/berry" @yarnpkg/cli-dist@4.18.1
  /usr/bin/python3 -m venv "$DIR/python"
  "$DIR/python/bin/pip" install --quiet uv==0.13.15
  "$DIR/python/bin/pip" download --quiet --dest "$DIR/wheels" pytest==9.2.0 colorama==0.4.6 flit_core==3.12.0
  ln -sf "$DIR/node/node_modules/.bin/pnpm" "$DIR/node/node_modules/.bin/yarn" "$DIR/python/bin/uv" "$TOOLS/bin/"
  chmod -R a+rX "$DIR"
}
once toolchains install_toolchains
