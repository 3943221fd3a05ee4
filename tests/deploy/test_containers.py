"""Compose, Caddy and the images' install steps. No container is built or started."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from launchrail_bot.settings import BotSettings
from launchrail_protocol.config_file import load_settings
from launchrail_runner.settings import RunnerConfig
from tests.support.tools import ROOT, installed

COMPOSE = ROOT / "deploy/compose"


def test_compose_is_valid_and_keeps_the_database_to_the_bot(run, tmp_path):
    tool = next(each for each in installed("deploy").glob("**/docker-compose") if each.is_file())

    def config(file=COMPOSE / "compose.yml", **env):
        options = ("--env-file", COMPOSE / "example.env", "--profile", "runner")
        return run(tool, "-f", file, *options, "config", "--format", "json", env=env)

    services = json.loads(config(POSTGRES_PASSWORD="p@ss/word").stdout)["services"]

    settings = load_settings(BotSettings, tmp_path, services["bot"]["environment"])
    assert settings.server.public_url == "https://launchrail.example.com"
    assert services["bot"]["environment"]["PGPASSWORD"] == "p@ss/word"
    assert load_settings(RunnerConfig, tmp_path, services["runner"]["environment"]).runner.name == "compose"
    assert [name for name, each in services.items() if "data" in each["networks"]] == ["bot", "database"]
    assert [name for name, each in services.items() if "ports" in each] == ["proxy"]
    for build in (services["bot"]["build"], services["runner"]["build"]):
        assert Path(build["context"], build["dockerfile"]).is_file()
    assert "Set POSTGRES_PASSWORD in .env" in config().stdout
    (tmp_path / "wrong.yml").write_text(
        (COMPOSE / "compose.yml").read_text().replace("read_only", "readonly")
    )
    assert "readonly" in config(tmp_path / "wrong.yml", POSTGRES_PASSWORD="x").stdout


def test_caddy_serves_tls_and_keeps_the_metrics_inside(run):
    def adapt(text):
        command = (installed("deploy/bin/caddy"), "adapt", "--adapter", "caddyfile", "--config", "-")
        return run(*command, input=text, env={"DOMAIN": "launchrail.example.com"}, stderr=None)

    text = (COMPOSE / "Caddyfile").read_text()
    [server] = json.loads(adapt(text).stdout)["apps"]["http"]["servers"].values()

    metrics, rest = server["routes"][0]["handle"][0]["routes"]
    assert server["listen"] == [":443"]
    assert (metrics["match"], metrics["handle"][0]["status_code"]) == ([{"path": ["/metrics*"]}], 404)
    assert rest["handle"][0]["upstreams"] == [{"dial": "bot:8377"}]
    assert adapt(text.replace("flush_interval", "flush")).returncode != 0


def test_the_runner_image_has_the_agent_versions_that_are_tested():
    def versions(path):
        return re.findall(r"@[\w-]+/[\w-]+@[\d.]+", (ROOT / path).read_text())

    assert versions("deploy/docker/runner.Dockerfile") == versions(".ci/install/10-agent-clis.sh") != []


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("image", "modules"),
    [
        ("bot", "launchrail_bot.serve, psycopg"),
        ("runner", "launchrail_runner.supervisor, launchrail_runner.worker"),
    ],
)
def test_an_images_install_step_works_from_its_build_context(run, tmp_path, image, modules):
    context, prefix = tmp_path / "src", tmp_path / "opt"
    context.mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    dockerfile = (ROOT / f"deploy/docker/{image}.Dockerfile").read_text().replace("\\\n", "")
    [step] = re.findall(r"^RUN (.*pip install.*)$", dockerfile, re.MULTILINE)
    offline = {
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "PIP_NO_INDEX": "1",
        "PIP_COMPILE": "0",
        "PIP_FIND_LINKS": f"{installed('wheelhouse')} {installed('postgres-wheels')}",
    }

    built = run("sh", "-c", step.replace("/opt/launchrail", str(prefix)), cwd=context, env=offline)

    assert built.returncode == 0, built.stdout
    shutil.rmtree(context)  # the final stage has the virtualenv alone
    python, home = prefix / "bin/python", {"LAUNCHRAIL_HOME": str(tmp_path / "home")}
    assert run(python, "-c", f"import {modules}", cwd=tmp_path).stdout == ""
    assert run(prefix / "bin/launchrail", image, "--help", env=home).returncode == 0
    assert (run(python, "-c", "import psycopg").returncode == 0) == (image == "bot")
    assert list(prefix.glob("lib/*/site-packages/launchrail_bot/store/migrations/versions/0001_*.py"))
    assert list(prefix.glob("lib/*/site-packages/launchrail_data/app-manifest.yml"))
