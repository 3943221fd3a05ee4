"""The first page: missions as a queue of decisions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from launchrail_bot.bot import Bot
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.facts import CiCheck
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.states import ASKING, Reason, Stage
from launchrail_bot.store import last_viewed, mission_list
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import changes, delays, needs, offers, queries, serializers
from launchrail_protocol import api

PAGE_SIZE = 100
MAX_REMEMBERED = 10_000
RECENTLY_ENDED = 10  # below the open ones; the rest are on the next page
FAILED_DEPLOYMENT_SECONDS = 7 * 86_400
ALWAYS = (Verb.WORK, Verb.STOP)
DECISIONS = (Verb.APPROVE, Verb.MERGE, Verb.RETRY)


@dataclass(frozen=True)
class Question:
    mission: int
    asker: str  # a child's name; empty for the mission itself
    text: str


@dataclass
class Row:
    mission: api.MissionSummary
    checks: list[api.CheckView] = field(default_factory=list)
    ci: list[CiCheck] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    offers: list[api.OfferView] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    plan: list[str] = field(default_factory=list)  # the subtasks that wait for approval
    commit: str | None = None
    last_read: str | None = None  # where an approval waits, and the commit is no longer that one


@dataclass
class Board:
    sections: defaultdict[api.Need, list[Row]]
    trains: defaultdict[tuple[str, str], list[Row]]  # by project and base, the first in line first
    delays: list[str]
    next: str | None
    counts: Counter[api.Need] = field(default_factory=Counter)  # of all pages


async def load(viewer: Viewer, asked: queries.Listing) -> Board:
    wanted, place = await queries.selection(viewer, asked)
    found, last = await viewer.bot.db.read(_page, wanted, place)
    named = {each.project.id: each.project for each in found if not each.ended}
    writable = {number for number, each in named.items() if await viewer.can_write(each)}

    def read(tx: Transaction) -> Board:
        seen = last_viewed.of(tx, viewer.key, [each.id for each in found])
        following = f"{last[0]}-{last[1]}" if last else None
        board = Board(
            defaultdict(list), defaultdict(list), delays.of_projects(tx, wanted.projects), following
        )
        # What has waited longest comes first.
        for mission in sorted(found, key=lambda each: (each.place.since if each.place else 0, each.id)):
            row = _row(tx, viewer, mission, mission.project.id in writable, seen.get(mission.id))
            board.sections["look" if row.last_read else row.mission.need].append(row)
            if row.mission.need == "merging":
                board.trains[mission.project.name, mission.branch.base_name].append(row)
        board.sections["nothing"].reverse()
        board.counts.update({need: len(rows) for need, rows in board.sections.items()})
        if last or place:
            board.counts.update(_needs_elsewhere(tx, viewer.bot, wanted, {each.id for each in found}))
        return board

    board = await viewer.bot.db.read(read)
    rows = [row for section in board.sections.values() for row in section]
    await changes.note_offered(
        viewer, {row.mission.id: row.commit for row in rows if row.commit and _approves(row)}
    )
    return board


def _page(
    tx: Transaction, wanted: mission_list.Filter, after: mission_list.Place | None
) -> tuple[list[Mission], mission_list.Place | None]:
    ahead = mission_list.places(tx, wanted, after, PAGE_SIZE + 1)
    still_open = sum(group != "ended" for group, _ in ahead)
    size = min(still_open + RECENTLY_ENDED, PAGE_SIZE) if still_open else PAGE_SIZE
    numbers = [number for _, number in ahead[:size]]
    if after is None:
        numbers += mission_list.failed_to_deploy(tx, wanted, tx.now - FAILED_DEPLOYMENT_SECONDS)
    return mission_list.numbered(tx, numbers), ahead[size - 1] if ahead[size:] else None


def _needs_elsewhere(
    tx: Transaction, bot: Bot, wanted: mission_list.Filter, shown: set[int]
) -> list[api.Need]:
    """Of the open missions on other pages. There may be thousands, so each is read only once it has changed."""
    saved = {number: at for number, at in mission_list.last_saved(tx, wanted).items() if number not in shown}
    known = bot.needs = bot.needs if len(bot.needs) < len(saved) + MAX_REMEMBERED else {}
    stale = [number for number, at in saved.items() if number not in known or known[number][0] != at]
    for mission in mission_list.numbered(tx, stale):
        known[mission.id] = saved[mission.id], needs.of(mission)[0]
    return [known[number][1] for number in saved if number in known]


def _row(
    tx: Transaction, viewer: Viewer, mission: Mission, may_act: bool, viewed: last_viewed.LastViewed | None
) -> Row:
    row = Row(serializers.summary(viewer, mission), commit=mission.newest_commit)
    if not mission.ended or mission.stage is Stage.FINISHED:  # whose verdicts are its whole result
        row.checks, row.ci = serializers.evidence(mission), mission.ci.checks
    if mission.ended:
        return row
    holds = [(mission.id, "", mission.hold)]
    holds += [
        (child.id or 0, child.name, child.hold) for child in mission.family.children if mission.delegates
    ]
    row.questions = [
        Question(number, name, hold.detail) for number, name, hold in holds if hold and hold.reason in ASKING
    ]
    if mission.hold_reason is Reason.APPROVE_PLAN:
        subtasks = filter(None, (child.subtask for child in mission.family.children))
        row.plan = [f"{each.id}: {each.instruction}" for each in subtasks]
    if may_act:
        verbs = ALWAYS if row.mission.need in ("working", "merging") else (*ALWAYS, *DECISIONS)
        row.actions, row.offers = offers.open_to(tx, mission, viewer.person, verbs)
        row.offers += serializers.offers_of_children(tx, viewer, mission)
    if viewed and viewed.commit != row.commit and _approves(row):
        row.last_read = viewed.commit
    return row


def _approves(row: Row) -> bool:
    return any(offer.approves_code and offer.mission == row.mission.id for offer in row.offers)
