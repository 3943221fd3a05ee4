"""Wine accepts a Job Object's caps and does not enforce them, which is just what doctor has to find out."""

from tests.support.wine import wine  # noqa: F401


def test_doctor_tries_the_job_objects_limits(wine, tmp_path):  # noqa: F811
    (tmp_path / "config.yml").write_text("runner: {agents: {}, guardian: {min_free_disk_gb: 0}}\n")

    result = wine.run(
        "-m", "launchrail", "doctor", "--runner", env={"LAUNCHRAIL_HOME": tmp_path}, timeout=230
    )

    assert "ok    A detached process ends with its job." in result.stdout, result.stdout
    assert "FAULT The process cap trial failed." in result.stdout, result.stdout
    assert result.returncode == 1
