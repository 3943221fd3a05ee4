#!/usr/bin/env bash
# Windows Python, the project's dependencies and git.exe, which tests/support/wine.py runs under Wine.
. "$(dirname "$0")/../common.sh"
WINE="$TOOLS/wine"
mkdir -p "$WINE"

install_python() {
  rm -rf "$WINE/python"
  micromamba create -q -y --always-copy --platform win-64 --override-channels -c conda-forge \
    -p "$WINE/python" python=3.11.16
  rm -rf "$WINE/python/lib" # files put there for Linux, which would shadow Lib
}

requirements() {
  python3 - "$ROOT/pyproject.toml" <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
print(*project["dependencies"], *project["optional-dependencies"]["test"], sep="\n")
PYTHON
  # pip reads markers as on Linux, so it misses what only Windows needs.
  printf '%s\n' colorama pywin32 tzdata
}

install_wheels() {
  local site="$WINE/python/Lib/site-packages" constraints="$ROOT/constraints.txt" wanted
  [ -e "$constraints" ] || constraints=/dev/null
  wanted="$(requirements | cat - "$constraints" | sha256sum)"
  [ "$(cat "$site/.wanted" 2>/dev/null)" = "$wanted" ] && return
  [ -x "$WINE/pip/bin/pip" ] || python3 -m venv "$WINE/pip"
  requirements >"$WINE/requirements.txt"
  rm -rf "$site.new"
  "$WINE/pip/bin/pip" install -q --no-compile --platform win_amd64 --python-version 3.11 --only-binary :all: \
    --target "$site.new" -r "$WINE/requirements.txt" -c "$constraints"
  echo "$wanted" >"$site.new/.wanted"
  rm -rf "$site"
  mv "$site.new" "$site"
}

# A template: each test session makes its own prefix from the registry and a link to C:\windows.
make_prefix() {
  rm -rf "$WINE/prefix"
  unshare --net env -i HOME="$WINE" USER=launchrail LANG=C.UTF-8 PATH=/usr/lib/wine:/usr/bin:/bin \
    WINEPREFIX="$WINE/prefix" WINEARCH=win64 WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=" \
    sh -ec 'ip link set lo up; wine64 wineboot -i; wine64 winecfg -v win10; wineserver64 -w'
  chmod -R a+rX "$WINE/prefix"
}

apt_install wine wine64 iproute2 gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev gcc libc6-dev make dpkg-dev
once wine-python install_python
install_wheels
once wine-prefix make_prefix
x86_64-w64-mingw32-gcc -shared -s "$ROOT/.ci/wine/prng.c" -ladvapi32 \
  -o "$WINE/prefix/drive_c/windows/system32/bcryptprimitives.dll"
"$ROOT/.ci/wine/build-git.sh"
