#!/usr/bin/env bash
# TypeScript, Maven with Surefire and JUnit, Gradle, and the .NET SDK, for deliberate faults and report files.
. "$(dirname "$0")/../common.sh"
DIR="$TOOLS/compilers"

install_compilers() {
  mkdir -p "$DIR"
  npm install --silent --no-audit --no-fund --prefix "$DIR" typescript@5.9.3
  micromamba create -q -y --always-copy --no-deps --override-channels -c conda-forge -p "$DIR/dotnet" \
    dotnet-sdk=10.0.401 dotnet-runtime=10.0.12
  micromamba create -q -y --always-copy --no-deps --override-channels -c conda-forge -p "$DIR/gradle" gradle=9.3.1
  chmod -R a+rX "$DIR"
}

apt_install default-jdk-headless maven libmaven-{compiler,resources}-plugin-java libsurefire-java junit4
once compilers install_compilers
