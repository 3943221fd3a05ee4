#!/usr/bin/env bash
# The real agent CLIs, for tests against the scripted model. They stay off PATH, so that nothing detects them.
. "$(dirname "$0")/../common.sh"

install_clis() {
  mkdir -p "$TOOLS/clis"
  npm install --prefix "$TOOLS/clis" --no-audit --no-fund --loglevel=error --save-exact \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
  chmod -R a+rX "$TOOLS/clis"
}

if ! node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' 2>/dev/null; then
  # Debian 12 has Node 18, and Gemini CLI needs 20.
  once node micromamba create -y -q -p "$TOOLS/node" -c conda-forge nodejs=20.20
  ln -sf "$TOOLS"/node/bin/{node,npm,npx} "$TOOLS/bin/"
  export PATH="$TOOLS/bin:$PATH"
fi
once agent-clis install_clis
