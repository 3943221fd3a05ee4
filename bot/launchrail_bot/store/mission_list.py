"""The list of missions that people browse, a page at a time."""

import re
from dataclasses import dataclass

from sqlalchemy import ColumnElement, false, func, or_, select, true

from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import missions, tables
from launchrail_bot.store.database import Transaction
from launchrail_protocol.api import Group
from launchrail_protocol.text import storable

_M, _OTHER = tables.missions.c, tables.missions.alias().c
_FAMILY_HOLDS = _M.id.in_(select(func.coalesce(_OTHER.parent_id, _OTHER.id)).where(_OTHER.hold > ""))
_NEEDS_PERSON = _FAMILY_HOLDS & ((func.coalesce(_M.hold, "") != "") | (_M.stage == Stage.DELEGATING.value))
# In the order in which they are listed. A column inside `coalesce`, or with `+ 0`, keeps the planner off
# an index that would have it walk the whole history.
GROUPS: dict[Group, ColumnElement[bool]] = {
    "held": _NEEDS_PERSON,
    "live": (_M.live == true()) & ~_NEEDS_PERSON,
    "ended": (_M.live == false()) & (func.coalesce(_M.hold, "") == ""),
}

MAX_WORDS = 10

Place = tuple[Group, int]  # of the last mission on a page


@dataclass(frozen=True)
class Filter:
    projects: list[int] | None = None
    group: Group | None = None
    named: bool = False
    search: str = ""


def page(
    tx: Transaction, wanted: Filter, after: Place | None, limit: int
) -> tuple[list[Mission], Place | None]:
    """With the place after which the next page starts, if there is one."""
    ahead = places(tx, wanted, after, limit + 1)
    return numbered(tx, [number for _, number in ahead[:limit]]), ahead[limit - 1] if ahead[limit:] else None


def numbered(tx: Transaction, numbers: list[int]) -> list[Mission]:
    found = {each.id: each for each in missions.where(tx, _M.id.in_(numbers))}
    return [found[each] for each in dict.fromkeys(numbers) if each in found]


def places(tx: Transaction, wanted: Filter, after: Place | None, limit: int) -> list[Place]:
    """Those that need a person first, and the newest first within each group."""
    order, found = list(GROUPS), list[Place]()
    for group in order[order.index(after[0]) if after else 0 :]:
        if wanted.group in (None, group) and len(found) < limit:
            number, project = (_M.id + 0, _M.project_id + 0) if group == "held" else (_M.id, _M.project_id)
            query = select(_M.id).where(GROUPS[group], *_conditions(wanted))
            if wanted.projects is not None:
                query = query.where(project.in_(wanted.projects))
            if after and after[0] == group:
                query = query.where(number < after[1])
            rows = tx.execute(query.order_by(number.desc()).limit(limit - len(found)))
            found += [(group, row.id) for row in rows]
    return found


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    conditions = [func.coalesce(_M.parent_id, 0) == 0]
    if wanted.named:
        conditions.append(_M.id.in_(select(_OTHER.id).where(_OTHER.name > "")))
    return conditions + [_mentions(word) for word in storable(wanted.search).split()[:MAX_WORDS]]


def _mentions(word: str) -> ColumnElement[bool]:
    """A number is also that of the mission, its issue or its pull request, and after `#` only that."""
    digits = re.fullmatch(r"#?([0-9]{1,9})", word)
    numbered = [column == int(digits[1]) for column in (_M.id, _M.thread, _M.pull)] if digits else []
    if digits and word.startswith("#"):
        return or_(*numbered)
    named = select(tables.projects.c.id).where(tables.projects.c.name.icontains(word, autoescape=True))
    texts = [column.icontains(word, autoescape=True) for column in (_M.title, _M.asked, _M.branch)]
    return or_(*numbered, *texts, _M.project_id.in_(named))


def _among(wanted: Filter) -> list[ColumnElement[bool]]:
    return [*([] if wanted.projects is None else [_M.project_id.in_(wanted.projects)]), *_conditions(wanted)]


def failed_to_deploy(tx: Transaction, wanted: Filter, since: float) -> list[int]:
    return missions.ids(tx, _M.deploy_failed_at > since, *_among(wanted))


def last_saved(tx: Transaction, wanted: Filter) -> dict[int, float]:
    """For every mission that has not ended."""
    group = GROUPS[wanted.group] if wanted.group else true()
    rows = tx.execute(select(_M.id, _M.updated_at).where(_M.live == true(), group, *_among(wanted)))
    return {row.id: row.updated_at for row in rows}


def newest_named(tx: Transaction, name: str) -> Mission | None:
    number = tx.execute(select(func.max(_M.id)).where(_M.name == storable(name))).scalar()
    return missions.find(tx, number) if number else None
