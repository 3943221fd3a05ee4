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
  rm -rf "$WINE/python/Lib/site-packages"
  compile_python "$WINE/python/Lib" # the package's own bytecode is stale, once copied
}

install_wheels() {
  uv_install --python /usr/bin/python3 --python-platform windows --only-binary :all: --exact \
    --target "$WINE/python/Lib/site-packages" -r <(requirements) -c "$ROOT/constraints.txt"
  compile_python "$WINE/python/Lib/site-packages"
}

# Tests keep all bytecode in a folder of their own (tests/support/wine.py), and compiling under Wine is slow.
share_bytecode() {
  find "$WINE/python/Lib" -name '*.pyc' | tar --create --absolute-names --files-from - --transform 's,^/,,;s,/__pycache__,,' |
    "$ROOT/.ci/isolated" sh -c 'mkdir -p ~/.cache/python-wine && tar --extract -C ~/.cache/python-wine'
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
share_bytecode
once wine-prefix make_prefix
x86_64-w64-mingw32-gcc -shared -s "$ROOT/.ci/wine/prng.c" -ladvapi32 \
  -o "$WINE/prefix/drive_c/windows/system32/bcryptprimitives.dll"
"$ROOT/.ci/wine/build-git.sh"
