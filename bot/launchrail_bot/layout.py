"""Lists, tables and other pieces of Markdown. Text must already be safe: see `markdown`."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from launchrail_bot.markdown import code
from launchrail_protocol.results import AT, UNREACHABLE

# Loopback and link-local addresses. No message advises opening one.
ON_THE_RUNNER = re.compile(rf"{AT}(?:127\.|169\.254\.|0\.0\.0\.0$|::1?$|fe[89ab]\w:)")


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def bullets(items: Sequence[str], limit: int = 20) -> str:
    more = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return "\n".join(f"- {item}" for item in [*items[:limit], *more])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing where there are no rows."""
    body = list(rows)
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(row)} |" for row in lines)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def code_list(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(code(name) for name in names[:limit]) + more


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


def clock(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%H:%M UTC")


def blocked_hosts(hosts: list[str]) -> str:
    """With the cure for each: `network.allow` does nothing for a private address, or where the network is down."""
    unreachable = [each.removesuffix(UNREACHABLE) for each in hosts if each.endswith(UNREACHABLE)]
    public, own = [each for each in hosts if " " not in each], list(filter(ON_THE_RUNNER.search, hosts))
    private = [each for each in hosts if AT in each and each not in own]
    said = []
    if unreachable:
        said.append(
            f"This runner could not reach {code_list(unreachable)}, although Launchrail allows that. "
            "Check its network connection, its DNS and its `HTTPS_PROXY`, and try again."
        )
    if public:
        setting = code(f"network: {{allow: [{', '.join(public[:10])}]}}", 800)
        said.append(
            f"The network proxy blocked {counted(len(public), 'host')}. To allow, add {setting} to `.github/agent.yml`."
        )
    if private:
        addresses = json.dumps(sorted({each.partition(AT)[2] for each in private[:10]}))
        setting = code(f"runner: {{containment: {{private_addresses: {addresses}}}}}", 800)
        said.append(
            f"The network proxy blocked {code_list(private)}, which is not a public address. "
            f"If that is your package mirror, add {setting} to the runner's `config.yml`."
        )
    if own:
        said.append(
            f"The network proxy blocked {code_list(own)}, which is the runner's own machine or link. "
            "Its operator can offer a server there through `runner.containment.forwards`."
        )
    return " ".join(said)
