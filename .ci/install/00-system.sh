#!/usr/bin/env bash
. "$(dirname "$0")/../common.sh"
apt_install python3-venv git iproute2 bubblewrap openssh-client postgresql chromium
id "$TEST_USER" >/dev/null 2>&1 || useradd --create-home "$TEST_USER"
