"""What an installation still lacks before it is of use."""

from sqlalchemy import select

from launchrail_bot.bot import Bot
from launchrail_bot.store import runners, tables
from launchrail_bot.store.database import Transaction

NO_RUNNER = "No runner has joined yet, so missions will wait."
ALL_OFFLINE = "No agent is ready, because every runner is offline."
NO_AGENT = (
    "No agent is ready, so missions will wait. Run `launchrail doctor` on the runner to see how to add one."
)


def reminder(tx: Transaction, bot: Bot) -> str:
    """Empty once set-up is finished."""
    project = tables.projects.c
    forges = set(tx.execute(select(project.forge).where(~project.removed).distinct()).scalars())
    begun = tx.execute(select(tables.missions.c.id).limit(1)).first() is not None
    # Once missions run, a runner that is merely offline is the queue's news.
    settled = begun and any(each.status and each.status.agents for each in runners.everyone(tx))
    lacks = ["" if settled else agent_trouble(tx, bot.settings.limits.lease)]
    if bot.app and "github" not in forges:
        lacks.insert(0, "The App is not installed on any repository.")
    elif not (forges or begun):
        lacks.insert(0, "Connect GitHub, or add a repository on this machine.")
    elif bot.app and not begun:
        lacks.insert(0, "No mission has been started yet.")
    return " ".join(filter(None, lacks))


def agent_trouble(tx: Transaction, lease: float) -> str:
    """Why no agent could take a mission now, if none could."""
    online = runners.online(tx, lease)
    if any(each.status and each.status.agents for each in online):
        return ""
    return NO_AGENT if online else ALL_OFFLINE if runners.everyone(tx) else NO_RUNNER
