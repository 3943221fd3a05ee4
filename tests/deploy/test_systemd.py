"""The units and the AppArmor profile, as far as they can be checked without being loaded."""

import re
import sys
from pathlib import Path

import pytest

from launchrail_runner.load.budget import machine_directory
from tests.support.tools import ROOT, installed, program

UNITS = ROOT / "deploy/systemd"


@pytest.fixture
def analyze(run, tmp_path):
    def analyze(role, *arguments, mistake=("", "")):
        unit = tmp_path / f"launchrail-{role}.service"
        text = (
            (UNITS / unit.name).read_text().replace("/opt/launchrail/bin", str(Path(sys.executable).parent))
        )
        unit.write_text(text.replace(*mistake))
        return run(program("systemd-analyze"), *arguments, unit)

    return analyze


@pytest.mark.parametrize(("role", "exposure"), [("bot", 20), ("runner", 50)])
def test_a_unit_is_valid_and_hardened(analyze, role, exposure):
    verified = analyze(role, "verify")
    assert (verified.returncode, verified.stdout) == (0, "")
    assert "ProtectSistem" in analyze(role, "verify", mistake=("ProtectSystem", "ProtectSistem")).stdout

    rating = ("security", "--offline=true", f"--threshold={exposure}")
    rated = analyze(role, *rating)
    assert rated.returncode == 0, rated.stdout
    assert analyze(role, *rating, mistake=("CapabilityBoundingSet=\n", "")).returncode != 0


def test_the_runners_unit_leaves_room_for_sandboxes_draining_and_a_shared_budget():
    unit = dict(re.findall(r"^(\w+)=(.*)$", (UNITS / "launchrail-runner.service").read_text(), re.MULTILINE))

    assert (unit["Delegate"], unit["KillMode"], unit["OOMPolicy"]) == ("yes", "mixed", "continue")
    assert unit["BindPaths"] == str(machine_directory())
    assert f"d {machine_directory()} 1777" in (UNITS / "tmpfiles.conf").read_text()
    assert "AF_NETLINK" in unit["RestrictAddressFamilies"]
    breaking = {"RestrictNamespaces", "ProtectKernelTunables", "ProtectKernelLogs", "ProtectHostname"}
    assert not {*breaking, "ProtectControlGroups", "MemoryDenyWriteExecute"} & set(unit)


def test_the_accounts_are_well_formed(run, tmp_path):
    def dry_run(text):
        return run(program("systemd-sysusers"), "--dry-run", f"--root={tmp_path}", "-", input=text)

    accounts = (UNITS / "sysusers.conf").read_text()
    assert "Creating user 'launchrail-runner'" in dry_run(accounts).stdout
    assert dry_run(accounts.replace("\nu ", "\nz ")).returncode != 0


def test_the_apparmor_profile_parses(run):
    root = installed("apparmor")
    base, parser = root / "etc/apparmor.d", next(root.glob("**/sbin/apparmor_parser"))
    profile = (ROOT / "deploy/apparmor/launchrail-bwrap").read_text()
    assert "\n  userns,\n" in profile
    if not (base / "abi/4.0").exists():  # Debian 12 has AppArmor 3, which knows neither of these
        profile = profile.replace("abi/4.0", "abi/3.0").replace("  userns,\n", "")

    def parse(text):
        quiet = ("--skip-kernel-load", "--skip-cache", "--config-file=/dev/null")
        return run(parser, *quiet, "--names", "--base", base, "-I", base, input=text)

    assert parse(profile).stdout.splitlines()[-1] == "launchrail-bwrap"
    assert parse(profile.replace("(unconfined)", "(unconfirmed)")).returncode != 0
