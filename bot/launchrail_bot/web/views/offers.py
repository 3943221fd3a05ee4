"""What a viewer may do with a mission. The rules themselves are asked, on a copy, so no client has to know them."""

from collections.abc import Collection, Iterator

from launchrail_bot.missions.commands import ACTIONS, Command, Options, Verb
from launchrail_bot.missions.decision import World
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.handlers import try_out
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.offers import Offer
from launchrail_bot.store import missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.wording.offers import words_for
from launchrail_protocol import api

# Nothing but the diff tells what these let through.
NEED_THE_DIFF = {"protected_path", "run_ci"}
ABOUT_THE_CODE = {*NEED_THE_DIFF, "open_pr", "checks", "red_checks", "merge", "deploy"}


def open_to(
    tx: Transaction, mission: Mission, by: Person, verbs: Collection[Verb] = tuple(ACTIONS.values())
) -> tuple[list[str], list[api.OfferView]]:
    """The actions that fit, and an offer for each that one press can give."""
    # Teams are asked about when a button is pressed, not for every page.
    by = by.model_copy(update={"team": next(iter(mission.config.approver_teams), None)})
    world = World(now=tx.now, parent=missions.find(tx, mission.parent or 0))
    actions, offers = list[str](), list[api.OfferView]()
    for action, verb in ACTIONS.items():
        for command in _commands(mission, verb) if verb in verbs else ():
            if offer := try_out(mission, CommandGiven(command, by, tx.now), world):
                actions.append(action)
                offers += _view(mission, offer, command)
    return list(dict.fromkeys(actions)), offers


def _commands(mission: Mission, verb: Verb) -> Iterator[Command]:
    despite = Options(ignore_ci=mission.ci.failed)
    if verb is Verb.PICK:
        others = [child for child in mission.family.children if child.name != mission.family.winner]
        yield from (Command(verb=verb, argument=child.name) for child in others if mission.kind == "race")
    elif verb is Verb.DEPLOY:
        if mission.branch.merge_commit:  # a draft goes only where a person sends it by name
            yield Command(verb=verb, argument=mission.config.environment, options=despite)
        yield Command(verb=verb, options=despite)
    elif verb is Verb.MERGE:
        yield Command(verb=verb, options=despite)
    else:
        yield Command(verb=verb, text="Go on." if verb is Verb.WORK else "")


def _view(mission: Mission, offer: Offer, command: Command) -> Iterator[api.OfferView]:
    if words := words_for(mission, offer, command):
        yield api.OfferView(
            id=offer.id,
            mission=mission.id,
            action=offer.verb,
            argument=command.argument,
            ignore_ci=command.options.ignore_ci,
            commit=offer.commit,
            label=words.label,
            consequence=" ".join([words.does, *words.risks]),
            risky=bool(words.risks),
            approves_code=not ABOUT_THE_CODE.isdisjoint(offer.grants),
            needs_diff=not NEED_THE_DIFF.isdisjoint(offer.grants),
        )
