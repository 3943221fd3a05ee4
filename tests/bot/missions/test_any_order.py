"""No order of events breaks a promise, or leaves a mission stuck without a named reason."""

import os
import random
import sys

import pytest
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from launchrail_bot.missions import events, gate
from launchrail_bot.missions.config import Budget, Policy
from launchrail_bot.missions.stages import budget
from launchrail_protocol.recipe import Recipe, VerifyStep
from tests.support.job_endings import ENDINGS
from tests.support.promises import Promises, ways_out
from tests.support.simulator import AGENTS, DAY, Simulator, run_of_an_older_base
from tests.support.story import story

STARTS = [
    *[{}] * 4,
    {"kind": "race"},
    {"kind": "plan"},
    {"pull": "own"},
    *({"outsider": True, **more} for more in ({}, {"kind": "race"}, {"kind": "plan"}, {"pull": "own"})),
    {"pull": "own", "only": ["verify"]},
    {"pull": "fork", "only": ["review"]},
]
RECIPES = [Recipe(), Recipe(verify=[VerifyStep(name="tests", run="test", runs_on=["linux", "windows"])])]
VERBS = "work work retry stop approve merge deploy verify review fix interrupt take pick"
CHANGES = "push push ci-failed ci-passed ci-running conflict configure close merge close-issue dequeue"
# Hypothesis orders the acts, and gives each a seed for its details. Drawn one by one, those lean so far
# towards the simplest that few missions would ever get as far as a merge.
SEED = st.integers(0, 2**32)


class Missions(RuleBasedStateMachine):
    @initialize(seed=SEED)
    def open(self, seed):
        self.chance, self.promises = random.Random(seed), Promises()
        one_of = self.chance.choice
        granted = {
            name: one_of(["auto"] * 4 + ["ask"] * 3 + ["never"]) for name in ("open_pr", "merge", "deploy")
        }
        self.world = Simulator(
            **one_of(STARTS),
            watcher=self.promises,
            agents=one_of([AGENTS] * 9 + [AGENTS[:1]]),
            policy=Policy(**granted, plan=one_of(["auto", "ask"])),
            approvers=["maintainer"],
            budget=Budget(mission_usd=one_of([50, 50, 50, 3]), daily_usd=one_of([100] * 5 + [3])),
            auto_rounds=one_of([6, 6, 2, 0]),
            require=one_of([[]] * 6 + [["verify"], ["proof"]]),
            recipe=one_of(RECIPES),
            base_runs=one_of([None, None, [run_of_an_older_base()]]),
        )
        self.go_on()

    def reseed(self, seed):
        self.chance = random.Random(seed + self.chance.getrandbits(32))
        return self.chance.choice

    def go_on(self):
        """After most acts, things take their course for a while."""
        world = self.world
        for _ in range(self.chance.choice([0, 0, 2, 5, 12, 40])):
            self.promises.check(world)
            if world.news or world.outbox:
                world.run(1)
            elif world.jobs:
                self.end_job(["well"] * 60 + ["badly"] * 4 + ENDINGS)
            else:
                break

    def end_job(self, endings):
        one_of = self.chance.choice
        self.world.finish(
            one_of(endings), one_of(list(self.world.jobs.values())), twice=one_of([True, False])
        )

    def command(self, verb, **how):
        self.world.command(verb, "Do this too." if verb == "work" else "", **how)

    @precondition(lambda self: self.world.jobs or self.world.lost)
    @rule(seed=SEED)
    def a_runner_speaks(self, seed):
        world, one_of = self.world, self.reseed(seed)
        if world.lost and one_of([True, not world.jobs]):
            world.report_late()
        elif world.controls:
            world.acknowledge()
        elif one_of([True, False, False]):
            world.start(one_of(list(world.jobs.values())))
            self.command(one_of(VERBS.split()))
        else:
            self.end_job(ENDINGS)
        self.go_on()

    @precondition(lambda self: self.world.outbox)
    @rule(seed=SEED)
    def the_forge_answers(self, seed):
        one_of = self.reseed(seed)
        for _ in range(one_of(range(len(self.world.outbox)))):
            self.world.send()
        meanwhile = one_of([None, None, lambda: self.command(one_of(VERBS.split())), self.change_repository])
        self.world.send(one_of(["ok", "refused", "waiting", "queued"]), meanwhile=meanwhile)
        self.go_on()

    @rule(seed=SEED)
    def a_person_commands(self, seed):
        one_of = self.reseed(seed)
        self.command(
            one_of(VERBS.split()),
            to=one_of([1, 1, 1, *self.world.missions]),
            by=one_of(["maintainer"] * 4 + ["colleague"]),
            agent=one_of([None] * 4 + ["critic"]),
            argument=one_of(["author", "critic"]),
            age=one_of([0] * 4 + [60]),
        )
        self.go_on()

    @rule(seed=SEED)
    def a_person_does_as_advised(self, seed):
        one_of = self.reseed(seed)
        held = [way for each in self.world.missions.values() if each.hold for way in ways_out(each)[:-1]]
        verb, to = one_of(held or [("merge", 1), ("merge", 1), ("deploy", 1), ("retry", 1), ("work", 1)])
        self.command(verb, to=to, argument="author")
        if self.world.outbox and verb == "merge":
            self.world.send(one_of(["ok", "waiting", "queued"]))
        self.go_on()

    @rule(seed=SEED)
    def the_repository_changes(self, seed):
        self.reseed(seed)
        self.change_repository()
        self.go_on()

    def change_repository(self):
        world, change = self.world, self.chance.choice(CHANGES.split())
        if change == "push" and world.tip and world.pull_state in (None, "open"):
            world.push()
        elif change.startswith("ci") and world.tip:
            world.report_ci(change.removeprefix("ci-"), heard=self.chance.random() < 0.8)
        elif change == "conflict":
            world.move_base(conflicts=True)
        elif change == "configure":
            world.move_base(recipe=RECIPES[world.snapshot.config.recipe == RECIPES[0]])
        elif change in ("close", "merge") and world.pull_state == "open":
            world.close_pull(merge=change == "merge")
        elif change == "close-issue":
            world.news.append(events.ThreadClosed())
        elif change == "dequeue":
            world.news.append(events.BranchChanged(dequeued=True))

    @precondition(lambda self: self.world.news or any(each.wake_at for each in self.world.missions.values()))
    @rule(seed=SEED)
    def time_passes_and_news_comes_late(self, seed):
        one_of = self.reseed(seed)
        self.world.wait(one_of([5, 3600, DAY]))
        if self.world.news:
            self.world.deliver(one_of(range(len(self.world.news))), twice=one_of([True, False]))
        self.go_on()

    @invariant()
    def promises_hold(self):
        self.promises.check(self.world)

    def teardown(self):
        if sys.exception() and hasattr(self, "world"):
            note(story(self.world))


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
    explore(25)


@pytest.mark.long
def test_no_longer_order_of_events_breaks_a_promise():
    explore(int(os.environ.get("LAUNCHRAIL_TEST_ORDERS", "40")), steps=40)


def test_the_machine_finds_a_broken_budget_guard(monkeypatch):
    monkeypatch.setattr(budget, "allows_turn", lambda decision: True)
    with pytest.raises(AssertionError, match="no turn starts beyond the budget"):
        explore(300)


def test_the_promises_catch_a_broken_merge_guard(monkeypatch):
    monkeypatch.setattr(gate, "_doubts", lambda mission, verdicts: [])
    world = Simulator(
        watcher=Promises(), policy=Policy(merge="auto"), budget=Budget(mission_usd=9, daily_usd=9)
    )
    world.finish()
    world.finish("flaky")
    with pytest.raises(AssertionError, match="never automatically in doubt"):
        world.run()
