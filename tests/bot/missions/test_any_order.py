"""No order of events breaks a promise, or leaves a mission stuck without a named reason."""

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Budget, Policy
from launchrail_bot.missions.dossier import Dossier
from launchrail_bot.missions.stages import budget
from launchrail_protocol.recipe import Recipe, VerifyStep
from tests.support.job_endings import ENDINGS
from tests.support.promises import Promises
from tests.support.simulator import AGENTS, DAY, Simulator

STARTS = [
    *[{}] * 4,
    {"kind": "race"},
    {"kind": "plan"},
    {"pull": "own"},
    {"pull": "own", "only": ["verify"]},
    {"pull": "fork", "only": ["review"]},
]
RECIPES = [Recipe(), Recipe(verify=[VerifyStep(name="tests", run="test", runs_on=["linux", "windows"])])]
VERBS = [
    "work",
    "approve",
    "merge",
    "retry",
    "stop",
    "deploy",
    "verify",
    "review",
    "fix",
    "interrupt",
    "take",
    "pick",
]
AUTHORITY = st.sampled_from(["auto", "auto", "ask", "ask", "never"])
WHICH = st.integers(0, 3)
# Left to chance alone, few missions would get far. So after most acts, things go well for a while.
THEN = st.sampled_from([0, 0, 1, 3, 8, 40])


def pick(items, which):
    return list(items)[which % len(items)]


class Missions(RuleBasedStateMachine):
    @initialize(
        start=st.sampled_from(STARTS),
        policy=st.builds(
            Policy,
            open_pr=AUTHORITY,
            merge=AUTHORITY,
            deploy=AUTHORITY,
            plan=st.sampled_from(["auto", "ask"]),
        ),
        limits=st.sampled_from([(50, 100), (50, 100), (3, 100), (50, 3)]),
        rounds=st.sampled_from([6, 1, 0]),
        require=st.sampled_from([[], [], ["verify"], ["proof"]]),
        recipe=st.sampled_from(RECIPES),
        agents=st.sampled_from([AGENTS, AGENTS, AGENTS, AGENTS[:1]]),
        then=THEN,
    )
    def open(self, start, limits, rounds, then, **config):
        self.promises = Promises()
        money = Budget(mission_usd=limits[0], daily_usd=limits[1])
        self.world = Simulator(
            **start,
            watcher=self.promises,
            budget=money,
            auto_rounds=rounds,
            approvers=["maintainer"],
            **config,
        )
        self.go_on(then)

    def go_on(self, steps):
        for _ in range(steps):
            self.promises.check(self.world)
            self.world.run(1)

    @rule(
        endings=st.lists(st.sampled_from([*ENDINGS, *["well", "badly"] * 4]), min_size=1, max_size=4),
        which=WHICH,
        twice=st.booleans(),
        then=THEN,
    )
    def jobs_end(self, endings, which, twice, then):
        for ending in endings:
            if self.world.jobs:
                self.world.finish(ending, pick(self.world.jobs.values(), which), twice=twice)
                self.promises.check(self.world)
        self.go_on(then)

    @rule(which=WHICH)
    def a_runner_speaks(self, which):
        if self.world.lost:
            self.world.report_late()
        elif self.world.controls:
            self.world.acknowledge()
        elif self.world.jobs:
            self.world.start(pick(self.world.jobs.values(), which))

    @rule(
        answers=st.lists(
            st.sampled_from(["ok", "ok", "refused", "waiting", "queued"]), min_size=1, max_size=4
        ),
        interruption=st.sampled_from([None, None, "stop", "work", "verify"]),
    )
    def the_forge_answers(self, answers, interruption):
        meanwhile = interruption and (lambda: self.command(interruption))
        for answer in answers[:-1]:
            if self.world.outbox:
                self.world.send(answer)
        if self.world.outbox:
            self.world.send(answers[-1], meanwhile=meanwhile)

    def command(self, verb, **how):
        self.world.command(verb, "Do this too." if verb == "work" else "", **how)

    @rule(
        verb=st.sampled_from([*VERBS[:4], *VERBS]),
        by=st.sampled_from(["maintainer", "maintainer", "maintainer", "colleague"]),
        to=st.sampled_from([0, 0, 0, 1, 2]),
        agent=st.sampled_from([None, None, None, "critic"]),
        age=st.sampled_from([0, 0, 0, 60]),
        then=THEN,
    )
    def a_person_commands(self, verb, to, then, **how):
        self.command(verb, to=pick(self.world.missions, to), argument=how["agent"] or "author", **how)
        self.go_on(then)

    @rule(
        act=st.sampled_from(
            [
                "push",
                "ci fails",
                "conflict",
                "ci passes",
                "configure",
                "close",
                "merge",
                "close issue",
                "dequeue",
            ]
        ),
        then=THEN,
    )
    def the_repository_changes(self, act, then):
        world = self.world
        if act == "push" and world.tip and world.pull_state in (None, "open"):
            world.push()
        elif act.startswith("ci") and world.tip:
            world.news.append(events.CiReported(world.tip, "build", failed=act == "ci fails"))
        elif act == "conflict":
            world.move_base(conflicts=True)
        elif act == "configure":
            world.move_base(recipe=RECIPES[world.rulebook.config.recipe == RECIPES[0]])
        elif act in ("close", "merge") and world.pull_state == "open":
            world.close_pull(merge=act == "merge")
        elif act == "close issue":
            world.news.append(events.ThreadClosed())
        elif act == "dequeue":
            world.news.append(events.Nudged(dequeued=True))
        self.go_on(then)

    @rule(which=WHICH, twice=st.booleans(), seconds=st.sampled_from([0, 5, 3600, DAY]))
    def news_comes_late(self, which, twice, seconds):
        self.world.wait(seconds)
        if self.world.news:
            self.world.deliver(which % len(self.world.news), twice=twice)

    @invariant()
    def promises_hold(self):
        self.promises.check(self.world)


def explore(examples, steps=25):
    # Without shrinking, which takes minutes here; a failure prints the steps that led to it.
    run_state_machine_as_test(
        Missions,
        settings=settings(
            max_examples=examples,
            stateful_step_count=steps,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_no_order_of_events_breaks_a_promise():
    explore(80)


@pytest.mark.long
def test_no_longer_order_of_events_breaks_a_promise():
    explore(500, steps=40)


@pytest.mark.parametrize(
    ("owner", "guard", "broken", "promise"),
    [
        (budget, "allows_turn", lambda decision: True, "no turn starts beyond the budget"),
        pytest.param(Dossier, "doubts", [], "never automatically in doubt", marks=pytest.mark.long),
    ],
)
def test_a_broken_guard_is_found(monkeypatch, owner, guard, broken, promise):
    monkeypatch.setattr(owner, guard, broken)
    with pytest.raises(AssertionError, match=promise):
        explore(2000)
