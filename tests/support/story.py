"""A simulated world's past, for the message of a failed test."""

from launchrail_bot.missions import events


def story(world):
    """What has happened so far, an event a line."""

    def told(number, event, mission):
        result = getattr(event, "result", None)
        details = [
            getattr(event, "job", None) or getattr(event, "effect", None) or getattr(event, "state", None),
            event.command.verb if isinstance(event, events.CommandGiven) else None,
            result and (result.failure.kind if result.failure else getattr(result.report, "signal", None)),
        ]
        state = [mission.stage, mission.hold and mission.hold.reason, *(job.step for job in mission.jobs)]
        parts = filter(None, [f"{number}:", type(event).__name__, *details, "->", *state])
        return " ".join(str(getattr(part, "id", part)) for part in parts)

    return "\n".join(told(*entry) for entry in world.history)
