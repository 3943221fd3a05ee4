#!/usr/bin/env bash
# Programs that tests run as Debian ships them.
. "$(dirname "$0")/../common.sh"
apt_install bubblewrap chromium-headless-shell curl openssh-client postgresql systemd
