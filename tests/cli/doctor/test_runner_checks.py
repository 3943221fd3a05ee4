import os

import pytest

from launchrail.doctor import runner_checks
from launchrail.doctor.report import Report
from launchrail_runner.settings import RunnerSettings
from tests.support.shims import executable


@pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")
@pytest.mark.parametrize(("keys", "faults"), [({}, 2), ({"ANTHROPIC_API_KEY": "dummy"}, 0)])
async def test_a_detected_agent_without_a_key_is_a_fault_only_if_none_has_one(
    keys, faults, tmp_path, monkeypatch, capsys
):
    for name in ("claude", "codex"):
        executable(tmp_path / name, "#!/bin/sh\necho 9.8.7\n")
    report = Report()

    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {"PATH": str(tmp_path), "HOME": str(tmp_path), **keys})
        await runner_checks._check_agents(report, RunnerSettings())

    assert report.faults == faults
    assert "codex 9.8.7: It has no key or login, so it is not offered." in capsys.readouterr().out
