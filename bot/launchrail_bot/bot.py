"""What every part of a running bot shares."""

import asyncio
from pathlib import Path

from launchrail_bot.engine import Engine
from launchrail_bot.forge import ForgeRefused, Source
from launchrail_bot.github.app import GitHubApp
from launchrail_bot.github.forge import GitHubForge
from launchrail_bot.local.source import LocalSource
from launchrail_bot.missions.facts import Project
from launchrail_bot.settings import BotSettings
from launchrail_bot.store.database import Database
from launchrail_protocol.api import Need
from launchrail_protocol.validation import InputError

NO_APP = "No GitHub App is set up yet. Run `launchrail up` and open the link that it prints."


class Bot:
    def __init__(self, settings: BotSettings, home: Path) -> None:
        self.settings = settings
        self.home = home
        self.db = Database(settings.database(home))
        self.engine = Engine(settings)
        self.app = load_app(settings, home)
        # For the queue's counts: when each mission was saved, and what it then needed.
        self.needs: dict[int, tuple[float, Need]] = {}
        self.closing = False  # long polls and streams end early
        self.caught_up = asyncio.Event()  # no loop runs and no job starts before restored missions have
        self.caught_up.set()

    @property
    def github(self) -> GitHubApp:
        if self.app is None:
            raise ForgeRefused(NO_APP)
        return self.app

    def forge(self, project: Project) -> GitHubForge:
        return self.github.forge(project)

    def source(self, project: Project) -> Source:
        return LocalSource(project.key) if project.forge == "local" else self.forge(project)

    def mission_url(self, mission_id: int) -> str:
        return f"{self.settings.server.url}/missions/{mission_id}"

    def begin_closing(self) -> None:
        self.closing = True
        self.db.signals.wake_all()


def load_app(settings: BotSettings, home: Path) -> GitHubApp | None:
    github = settings.github
    if github.app_id is None:
        return None
    key_file = home / (github.private_key_file or Path("app.pem")).expanduser()
    try:
        return GitHubApp(github, key_file.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise InputError(f"The App's private key in {key_file} is not UTF-8. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(
            f"The App's private key cannot be read from {key_file}. Set github.private_key_file to its PEM file."
        ) from error
