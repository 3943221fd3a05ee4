"""The agents' record, for the projects that the viewer may read."""

import math
from collections import Counter, defaultdict
from datetime import date, timedelta

from launchrail_bot.missions.facts import Project
from launchrail_bot.store import agent_stats
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views.projects import known_project
from launchrail_protocol.durations import DAY
from launchrail_protocol.stats import AgentRecord, Stats, Tally

MAX_PERIODS = 13
WEEK = 7


async def stats(viewer: Viewer, project: str | None, days: int) -> Stats:
    among = [await known_project(viewer, project)] if project else await viewer.readable_projects()
    return await viewer.bot.db.read(_read, among, days)


def _read(tx: Transaction, among: list[Project], days: int) -> Stats:
    names, today = {each.id: each.name for each in among}, int(tx.now // DAY)
    rows = agent_stats.by_day(tx, names, today - days + 1)
    first = min((row["day"] for row in rows), default=today)
    # Days for a young record, and then whole weeks. The last period ends today.
    length = today - first + 1
    width = 1 if length <= MAX_PERIODS else WEEK * math.ceil(length / WEEK / MAX_PERIODS)
    count = math.ceil(length / width)
    sums: dict[tuple[str, str, str], list[Counter[str]]] = defaultdict(
        lambda: [Counter() for _ in range(count)]
    )
    for row in rows:
        period = count - 1 - max(today - row["day"], 0) // width
        figures = {name: row[name] for name in Tally.model_fields}
        sums[names[row["project_id"]], row["agent"], row["model"] or ""][period].update(figures)
    return Stats(
        since=_date(first),
        until=_date(today),
        periods=[_date(max(today + 1 - width * back, first)) for back in range(count, 0, -1)],
        records=[
            AgentRecord(
                project=project,
                agent=agent,
                model=model or None,
                total=Tally(**sum(periods, Counter[str]())),
                over_time=[Tally(**each) for each in periods],
            )
            for (project, agent, model), periods in sorted(sums.items())
        ],
    )


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day)
