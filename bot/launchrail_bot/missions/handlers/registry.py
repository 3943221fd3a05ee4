"""Which function handles which verb."""

from collections.abc import Callable

from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.events import CommandGiven

# A handler returns False where its command does not fit the mission's state.
Handler = Callable[[Decision, CommandGiven], bool]
HANDLERS: dict[Verb, Handler] = {}


def handles(*verbs: Verb) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(verbs, handler))
        return handler

    return register
