import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, SecretStr

from launchrail_protocol.config_file import load_settings, update_settings
from launchrail_protocol.validation import InputError


class GitHub(BaseModel):
    app_id: int | None = None
    webhook_secret: SecretStr | None = None
    accounts: list[str] = []


class Settings(BaseModel):
    database_url: str | None = None
    github: GitHub = GitHub()
    prices: dict[str, float] = {}


def load(home, text="", **environ):
    (home / "config.yml").write_text(text, encoding="utf-8")
    return load_settings(Settings, home, environ)


def test_without_a_file_every_key_has_its_default(tmp_path):
    assert load_settings(Settings, tmp_path / "new", {}) == Settings()


def test_another_programs_section_is_ignored_but_a_misspelt_one_is_not(tmp_path):
    assert load(tmp_path, "runner: {anything: 1}") == Settings()
    with pytest.raises(InputError, match=r"line 2: unknown key `runer`\. Did you mean `runner`"):
        load(tmp_path, "github: {}\nruner: {}")


def test_variables_override_single_keys(tmp_path):
    settings = load(
        tmp_path,
        "github: {app_id: 1}\nprices: {a: 1}\ndatabase_url: kept",
        LAUNCHRAIL_GITHUB__APP_ID="2",
        LAUNCHRAIL_GITHUB__WEBHOOK_SECRET="{0123",
        LAUNCHRAIL_GITHUB__ACCOUNTS='["acme", 42]',
        LAUNCHRAIL_PRICES='{"b": 2.5}',
        LAUNCHRAIL_DATABASE_URL="",
        LAUNCHRAIL_MISSION="7",
        LAUNCHRAIL_RUNNER__TAGS="[",
    )
    github = GitHub(app_id=2, webhook_secret="{0123", accounts=["acme", "42"])
    assert settings == Settings(database_url="kept", github=github, prices={"a": 1, "b": 2.5})


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [("APP_ID", "one", "whole number"), ("APPID", "1", "`app_id`"), ("ACCOUNTS", "[a", "JSON")],
)
def test_a_bad_variable_is_named(tmp_path, key, value, words):
    with pytest.raises(InputError, match=f"^LAUNCHRAIL_GITHUB__{key}: .*{words}"):
        load(tmp_path, "github: {app_id: 1}", **{f"LAUNCHRAIL_GITHUB__{key}": value})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# mine", "# mine\ngithub:\n  app_id: 2\n"),
        ("github:\n    app_id: 1  # old\n# end\n", "github:\n    app_id: 2  # old\n# end\n"),
        ("github:  # soon\nrunner: {}\n", "github:  # soon\n  app_id: 2\nrunner: {}\n"),
        ("github:\n  app_id:  # soon\n", "github:\n  app_id: 2  # soon\n"),
        ("github: {accounts: [a]} # x\r\n", "github: {accounts: [a], app_id: 2} # x\r\n"),
        ("github: {}\n", "github: {app_id: 2}\n"),
        ("github: null\n", "github: {app_id: 2}\n"),
        (
            "github:\n   accounts:\n   - a # é\n\n# next\nrunner: {}\n",
            "github:\n   accounts:\n   - a # é\n   app_id: 2\n\n# next\nrunner: {}\n",
        ),
    ],
)
def test_an_update_keeps_comments_and_layout(tmp_path, before, after):
    (tmp_path / "config.yml").write_bytes(before.encode())
    update_settings(tmp_path, {"github": {"app_id": 2}})
    assert (tmp_path / "config.yml").read_bytes().decode() == after


@pytest.mark.parametrize("secret", ["null", "0123", "a: b # c", "two\nlines\n", "“é”\xa0", "*x", "😀\n"])
def test_any_text_survives_an_update(tmp_path, secret):
    update_settings(tmp_path, {"github": {"webhook_secret": secret}})
    assert load_settings(Settings, tmp_path, {}).github.webhook_secret.get_secret_value() == secret


@pytest.mark.parametrize("text", ["github: [", "runner: &shared {app_id: 1}\ngithub: *shared\n"])
def test_a_file_that_cannot_be_edited_safely_is_left_alone(tmp_path, text):
    (tmp_path / "config.yml").write_text(text)
    with pytest.raises(InputError):
        update_settings(tmp_path, {"github": {"app_id": 2}})
    assert (tmp_path / "config.yml").read_text() == text


def test_updates_at_the_same_time_all_land_in_a_private_file(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: update_settings(tmp_path, {"prices": {f"m{n}": n}}), range(8)))
    assert len(load_settings(Settings, tmp_path, {}).prices) == 8
    assert sys.platform == "win32" or (tmp_path / "config.yml").stat().st_mode & 0o777 == 0o600
