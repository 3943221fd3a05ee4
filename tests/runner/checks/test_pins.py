"""The version managers are stand-ins, or folders laid out as theirs."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from launchrail_runner.checks.detect import Toolchain
from launchrail_runner.checks.pins import Pin, find_pinned, read_pins
from tests.support.sandboxes import linux_only, script
from tests.support.tools import installed


@pytest.mark.parametrize(
    ("files", "pins"),
    [
        ({".python-version": "# ours\n3.12\n3.11\n", ".nvmrc": "v20.1.0\r\n"}, {"python": "3.12", "node": "20.1.0"}),
        ({".tool-versions": "nodejs 18 16\ngolang 1.22\njq 1.7", ".nvmrc": "lts/*"}, {"node": "lts/*", "go": "1.22"}),
        ({"mise.toml": '[tools]\nruby = ["3.3"]\nnode = {version = "22"}'}, {"ruby": "3.3", "node": "22"}),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "1.80.0"'}, {"rust": "1.80.0"}),
        ({"mise.toml": 'tools.python = "latest"'}, {}),
        ({".nvmrc": "v22.x.x", ".python-version": "cpython-3.12.*"}, {"node": "22", "python": "3.12"}),
        ({".nvmrc": "node"}, {}),
        ({"rust-toolchain": "nightly-2025-01-01\n"}, {"rust": "nightly-2025-01-01"}),
        ({".python-version": "/tmp/python", ".nvmrc": "--help", ".tool-versions": "ruby path:./a", "mise.toml": "["}, {}),
    ],
)  # fmt: skip
def test_pins_are_read_and_only_a_version_is_one(tree, files, pins):
    assert {pin.tool: pin.version for pin in read_pins(tree(files))} == pins


@pytest.fixture
def bin(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in ("NVM_DIR", "PYENV_ROOT", "ASDF_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path / "bin"


@linux_only
def test_the_newest_installed_version_that_fits_is_taken(bin, tmp_path):
    script(bin / "node", f"echo v18.0.0; echo {bin}/node")
    nodes = [
        script(tmp_path / f"NVM_DIR/versions/node/v{it}/bin/node", "") for it in ("2.9.0", "2.10.0", "20.0.0")
    ]
    script(bin / "mise", f'[ "$*" = "where node@22" ] && echo {tmp_path}/mise')
    by_mise = script(tmp_path / "mise/bin/node", "")
    found = {
        it: find_pinned([Pin("node", it, ".nvmrc")], tmp_path / "links") for it in ("18", "2", "22", "24")
    }
    assert [it.path for it in found.values()] == [[], [nodes[1].parent], [by_mise.parent], []]
    assert [note for it in found.values() for note in it.notes] == [
        ".nvmrc pins node 24. The runner lacks that, and node 18.0.0 ran instead."
    ]


@linux_only
def test_a_shim_that_would_fail_on_the_pin_is_passed_by(bin, tmp_path):
    real = script(tmp_path / "real/bin/node", "")
    script(bin / "node", f"echo v18.0.0; echo {real}")
    assert find_pinned([Pin("node", "24", ".nvmrc")], tmp_path / "links").path == [real.parent]


@linux_only
def test_uv_finds_a_python_that_is_not_the_runners_usual_one(bin, tmp_path):
    version = ".".join(platform.python_version_tuple()[:2])
    script(bin / "python3", f"echo 3.0.0; echo {bin}/python3")
    (bin / f"python{version}").symlink_to(real := Path(sys.executable).resolve())
    (bin / "uv").symlink_to(os.path.realpath(installed("bin/uv")))
    [folder] = find_pinned([Pin("python", version, ".python-version")], tmp_path / "links").path
    started = subprocess.check_output(
        [folder / "python3", "-c", "import sys; print(sys.executable)"], text=True
    )
    assert Path(started.strip()).parent == real.parent  # where a virtualenv will look for its library


@linux_only
@pytest.mark.parametrize("folder_is", ["its own", "on PATH", "another version's"])
def test_a_pinned_python_starts_by_its_real_path_and_brings_its_pip(bin, tmp_path, monkeypatch, folder_is):
    real = script(tmp_path / "a b/bin/python3.9", 'echo "$0" "$@"')
    real.with_name("python3").symlink_to(real)
    real.with_name("python").symlink_to("python2" if folder_is == "another version's" else real)
    script(bin / "uv", f"echo {bin}/python3.9")
    (bin / "python3.9").symlink_to(real)
    if folder_is == "on PATH":
        monkeypatch.setenv("PATH", f"{bin}:{real.parent}")
        script(bin / "python3", f"echo 3.0.0; echo {bin}/python3")

    [folder] = find_pinned([Pin("python", "3.9", ".python-version")], tmp_path / "links").path

    if folder_is == "its own":
        assert folder == real.parent
    else:
        said = [subprocess.check_output([folder / it, "-V"], text=True) for it in ("python", "pip")]
        assert said == [f"{real} -V\n", f"{real} -m pip -V\n"]


@pytest.mark.parametrize("file", ["mise.toml", "web/.mise.toml", ".config/mise/config.toml", "promise.js"])
def test_mise_trusts_a_checkout_that_configures_it(tree, tmp_path, file):
    toolchain = Toolchain("linux", None, None, [], "").with_pins(tree({file: ""}), tmp_path)
    trusted = toolchain.environment(tmp_path).get("MISE_TRUSTED_CONFIG_PATHS")
    assert trusted == (None if file == "promise.js" else str(tmp_path))
