"""The draft pull request's title and text."""

import hashlib
import re

from launchrail_bot.layout import bullets, paragraphs
from launchrail_bot.markdown import code, inert, line, plain, quote
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import UNFINISHED
from launchrail_bot.wording import phrases
from launchrail_bot.wording.automations import started_by
from launchrail_bot.wording.check_runs import checks_on
from launchrail_bot.wording.line_status import describe_place
from launchrail_bot.wording.races_and_plans import family
from launchrail_bot.wording.status import evidence_table

TITLE_LENGTH = 100
SHOWN = 5
LEVELS = ("failure", "warning", "notice")
BOX = re.compile(r"(?m)^([ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)*)\[[ xX]\](.*)$")
ISSUE_PLACEHOLDER = re.compile(
    r"(?im)^[ \t*-]*(?:close|fix|resolve)\w*:? *(?:[<(\[{][^>)\]}\n]*[>)\]}][. ]*|#(?!\d).*)$"
)
# Code is matched too, so that a `<!--` in it opens nothing. One that is never closed must start its line.
CODE_OR_COMMENT = re.compile(
    r"(?ms)(?P<code>^ *+```.*?(?:^ *+```|\Z)|`[^`\n]++`)|^ *+<!--.*?(?:-->|\Z)|<!--(?:(?!<!--).)*?-->"
)


def pull_title(mission: Mission) -> str:
    return plain(mission.title, TITLE_LENGTH) or f"Mission {mission.id}"


def pull_body(mission: Mission) -> str:
    verdicts, summary, evidence, details = _parts(mission).values()
    # Of a template that the agent did not fill in, only the boxes are of use.
    template = "" if mission.work.description else _unticked(mission.snapshot.pull_template)
    requester = "the operator" if mission.requester.operator else code(mission.requester.login)
    origin = started_by(mission.trigger) if mission.trigger else f"requested by {requester}"
    or_merge = "" if mission.config.policy.merge == "never" else ", or `/agent merge` to merge"
    return paragraphs(
        verdicts,
        summary,
        "\n".join(box[0] for box in BOX.finditer(template)),
        f"## Evidence\n\n{evidence}",
        details,
        f"Closes #{mission.thread}"
        if mission.thread not in (None, mission.pull and mission.pull.number)
        else "",
        f"Mission {mission.id}, {origin}. Comment `/agent TEXT` to ask for changes{or_merge}.",
    )


def refreshed_body(mission: Mission, body: str) -> str:
    """Renews our own parts, and keeps what people have ticked or written around them."""
    body = body.replace("\r\n", "\n")
    for name, part in _parts(mission).items():
        found = re.search(rf"(?ms)^<!-- agent {name} -->$.*?^<!-- end of agent {name} -->$", body)
        if found:
            part = _with_peoples_changes(part, found[0]) if name == "summary" else part
            body = body[: found.start()] + part + body[found.end() :]
        else:
            body = paragraphs(part, body) if name == "verdicts" else paragraphs(body, part)
    return body


def _with_peoples_changes(new: str, old: str) -> str:
    """People correct and tick a template. Their version stays until the agent writes another."""
    if (stamp := re.search(r"<!-- version \w+ -->", new)) and stamp[0] in old:
        return old
    ticked = {box[2] for box in BOX.finditer(old) if not box[0].startswith(f"{box[1]}[ ]")}
    return BOX.sub(lambda box: f"{box[1]}[x]{box[2]}" if box[2] in ticked else box[0], new)


def _unticked(text: str) -> str:
    """A tick is a claim that Launchrail has not checked."""
    text = ISSUE_PLACEHOLDER.sub("", CODE_OR_COMMENT.sub(r"\g<code>", text.replace("\r\n", "\n")))
    return BOX.sub(r"\1[ ]\2", text).strip()


def _parts(mission: Mission) -> dict[str, str]:
    details = paragraphs(phrases.left_out(mission), family(mission), phrases.cost_details(mission.all_costs))
    parts = {
        "verdicts": _verdicts(mission),
        "summary": _summary(mission),
        "evidence": _evidence(mission),
        "details": details,
    }
    return {
        name: paragraphs(f"<!-- agent {name} -->", text, f"<!-- end of agent {name} -->")
        for name, text in parts.items()
    }


def _summary(mission: Mission) -> str:
    authors = ", ".join(line(str(author)) for author in mission.work.authors) or "the agent"
    text = _unticked(mission.work.description or mission.work.summary)
    if not text:
        return f"Written by {authors}, which left no summary."
    if not (mission.work.description and mission.snapshot.pull_template):
        return paragraphs(f"Summary by {authors}, in its own words:", quote(text, keep_end=True))
    stamp = f"<!-- version {hashlib.sha256(text.encode()).hexdigest()[:8]} -->"
    return paragraphs(
        stamp, f"Filled in by {authors}, in its own words. Any boxes are for you.", inert(text), "---"
    )


def _verdicts(mission: Mission) -> str:
    """What a maintainer needs in ten seconds."""
    said = [
        verdict.check.explain(verdict)
        for verdict in checks.verdicts(Change.of(mission))
        if verdict.outcome not in UNFINISHED
    ]
    behaviour = [item for each in said for item in each.behaviour]
    places = {(it.path, it.line): it for check in checks_on(mission) for it in check.annotations}
    places_to_see = [
        f"{phrases.place(mission, each.path, each.line)}: {line(each.title)}. {line(each.message)}"
        for each in sorted(places.values(), key=lambda each: LEVELS.index(each.level))
    ]
    waiver = mission.approval("red_checks", mission.work.head)
    return paragraphs(
        f"**{code(waiver.by.login)} approved this commit although its checks did not succeed.**"
        if waiver
        else "",
        evidence_table(mission),
        describe_place(mission),
        *(("**What behaves differently**", bullets(behaviour, SHOWN)) if behaviour else ()),
        *(("**Worth a look**", bullets(places_to_see, SHOWN)) if places_to_see else ()),
    )


def _evidence(mission: Mission) -> str:
    notes = []
    for verdict in checks.verdicts(Change.of(mission)):
        check = verdict.check
        notes.append(check.if_absent if verdict.outcome in UNFINISHED else check.explain(verdict).for_pull)
        if verdict.advice and (answer := mission.work.answers.get(check.name)):
            notes += [f"The author's answer to {code(verdict.name)}:", quote(answer)]
    return paragraphs(*notes)
