import asyncio
import json
import random
import re
import signal
from pathlib import Path

import pytest

from agent_eval.agents import Experience, Start
from agent_eval.agents.memory.builtin import Rules, Similar
from agent_eval.eval import InputError, compare, load_run, resume, sweep
from support.play import cli, flags, play, start_cli, wait_for
from support.plugins import WORLD, put
from support.recovery import outcome
from support.server import completion, refusal, text_of

# Each colour has its own key, which only a win reveals. The first guess is right by chance.
LOCKS = f"""{WORLD}
KEYS = ("k0", "k1", "k2", "k3")
class Lock(Game):
    def reset(self, task):
        self.colour = int(task.id) % 2
        return Observation(KEYS, KEYS, f"Lock {{task.id}}. Goal: open the {{('red', 'blue')[self.colour]}} door.")
    def step(self, action, latency_tics):
        won = action == KEYS[self.colour * 3]
        return Transition(Observation(KEYS, KEYS, "Done."), float(won), "over", won)
class Locks(W):
    return_range, goal_prefix, shares_process = (0, 1), "Goal:", True
    def make_env(self, *, watch, frames): return Lock()
"""
MINE = """
class Wins:
    def __init__(self, most: int = 1):
        self.most, self.texts = most, []
    def recall(self, start):
        return [text for text in self.texts if start.goal in text][: self.most]
    def learn(self, episodes, model):
        self.texts += [episode.text for episode in episodes if episode.success]
class Slip(Wins):
    def learn(self, episodes, model): 1 / 0
class Fixed:
    def __init__(self, model, task, earlier, key: str = "k1"): self.key = key
    async def act(self, turn): return turn.read(self.key)
"""


def remembers(request):
    text, draw = text_of(request), random.Random(request["seed"])
    if "write a lesson" in text or "Revise the list" in text:
        wins = re.findall(r"Goal: open the \w+ door\nActions: k\d\nOutcome: won", text)
        return completion("\n".join(f"ADD: {' '.join(win.split())}" for win in wins) or "Try again.")
    colour = re.findall(r"Lock \d+. Goal: open the (\w+)", text)[-1]
    known = re.search(rf"{colour} door\sActions: (k\d)\sOutcome: won", text)
    return completion(known[1] if known else f"k{draw.randrange(4)}", delay_s=random.random() / 200)


@pytest.fixture
def locks(server):
    put({"locks.py": LOCKS, "mine.py": MINE})
    server.respond = remembers
    return {"model": "scripted", "base_url": server.url, "env": "python:locks:Locks", "episodes": 24}


def sent(server):
    requests = sorted(json.dumps(request) for request in server.requests)
    server.requests.clear()
    return requests


def test_a_model_that_can_only_win_by_remembering_learns_and_gets_a_verdict_over_streams(locks):
    memories = ["none", "similar:1"]
    result = sweep(
        base=locks | {"episodes": 40, "repeats": 6, "memory_batch": 2, "out": "out"}, axes={"memory": memories}
    )
    (found,) = result.comparison.contrasts
    assert (found.outcome, found.streams) == ("better", 6) and "40 tasks in 6 streams" in found.verdict
    episodes = list(result.runs["memory=similar:1"].episodes())
    early, late = ([e.success for e in episodes if e.place in places] for places in (range(4), range(30, 40)))
    assert sum(early) / len(early) < 0.5 and sum(late) / len(late) > 0.9
    assert all(bool(episode.memories) == (episode.place >= 2) for episode in episodes)
    assert len({episode.task for episode in episodes if episode.place == 0}) > 3
    assert cli("report", "out").returncode == 0 and "Learning in w" in Path("out/report.html").read_text()


@pytest.mark.parametrize("memory", ["recent:6", "lessons:2", "rules", "python:mine:Wins"])
def test_each_memory_carries_a_win_over_and_one_stream_gives_no_verdict(memory, locks, server):
    run = play(**locks, memory=memory, prompt_price=1, reply_price=1)
    (split,), asks = run.summary.splits.values(), memory in ("lessons:2", "rules")
    assert split.success.mean > 0.5 and split.success.low is None and run.summary.calls == 24
    assert run.summary.memory.calls == len(server.requests) - 24 == 23 * asks
    assert run.summary.paid_tokens == 12 * len(server.requests) and bool(run.summary.memory.token_cost) == asks
    (found,) = compare(play(**locks).folder, run.folder).contrasts
    assert found.outcome == "no_difference" and found.verdict.startswith("No verdict") and found.success.p == 1


def test_concurrency_a_kill_a_limit_and_an_outage_change_no_request_and_none_is_paid_twice(locks, server):
    settings = locks | {"memory": "lessons:2", "memory_batch": 3, "repeats": 2}
    play(**settings, concurrency=1, out="clean")
    clean = sent(server)
    assert not play(**settings, concurrency=5, token_limit=200, out="out").summary.complete
    with start_cli("resume", "out", "--token-limit", "none", "--concurrency", 1) as harness:
        wait_for(lambda: len(server.requests) > 40)
        harness.send_signal(signal.SIGKILL)
    paid, server.respond = sent(server), lambda _: refusal(400, "down")
    assert not resume("out").summary.complete
    server.requests, server.respond = [], remembers
    assert resume("out", concurrency=7).summary.complete
    paid += sent(server)
    assert set(paid) == set(clean) and len(paid) <= len(clean) + 6  # Two updates may have been in flight.
    assert outcome("out")[0] == outcome("clean")[0]


def test_a_failed_episode_teaches_nothing_even_once_it_is_resumed(locks, server):
    first = min(play(**locks, memory="recent:30").episodes(), key=lambda episode: episode.place).task
    server.respond = lambda request: refusal(400, "no") if f"Lock {first}." in text_of(request) else remembers(request)
    run = play(**locks, memory="recent:30", out="out")
    assert run.summary.scored == 23 and "without 1 episodes that had failed" in run.summary.notes[-1]
    server.respond = remembers
    assert all(len(episode.memories) == max(episode.place - 1, 0) for episode in resume("out").episodes())


def test_a_frozen_memory_is_the_same_for_all_and_holds_no_task_that_is_scored(server):
    source = play(model="explorer", env="alfworld_demo", episodes=3).folder
    served = {"model": "scripted", "base_url": server.url, "memory": "similar:1", "memory_from": source, "max_steps": 2}
    done = cli(*flags(served), "--env", "alfworld_demo")
    assert done.returncode == 2 and "holds 3 of the 6 tasks" in done.stderr
    run = play(**served, env="basic", episodes=2)
    assert [episode.memories for episode in run.episodes()] == [next(run.episodes()).memories] * 2
    assert "Outcome: won" in text_of(server.requests[0]) and run.summary.splits["basic"].return_.low is not None
    with pytest.raises(InputError, match="holds 1 of the 9"):
        play(**served | {"memory_from": run.folder}, env="doom", episodes=1)


@pytest.mark.parametrize(
    "settings", [{}, {"keep_chat": True}, {"agent": "tools"}, {"prompt": "react"}, {"prompt": "{observation} {memory}"}]
)
def test_every_request_shows_it_once(settings, server):
    server.respond = lambda _: completion("<action>look</action>")
    play(
        model="scripted",
        base_url=server.url,
        env="alfworld_demo",
        episodes=2,
        max_steps=4,
        memory="recent:1",
        **settings,
    )
    assert [text_of(request).count("Actions: look; look") for request in server.requests] == [0] * 4 + [1] * 4


def test_an_agent_and_a_memory_take_settings_that_can_be_an_axis(locks):
    done = cli(
        "sweep", *flags(locks), "--agent=python:mine:Fixed", "--agent-set=key=k0", "--agent-set=key=k1", "--json"
    )
    success = json.loads(done.stdout)["contrasts"][0]["success"]
    assert (success["baseline"]["mean"], success["arm"]["mean"]) == (0.5, 0)
    result = sweep(base=locks | {"memory": "python:mine:Wins"}, axes={"memory_set.most": [1, 2]})
    assert [max(len(episode.memories) for episode in run.episodes()) for run in result.runs.values()] == [1, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "simlar:2"}, "Did you mean 'similar'"),
        ({"memory": "recent"}, "recent:N should be a whole number"),
        ({"memory_batch": 4}, "no meaning without --memory"),
        ({"memory": "python:mine:Fixed"}, "methods recall"),
        ({"memory": "python:mine:Wins", "memory_set": "mst=2"}, "Did you mean 'most'"),
        ({"memory": "python:mine:Wins", "memory_set": "most=many"}, "should be a valid integer"),
        ({"agent_set": "key=1"}, "It has none"),
        ({"memory": "rules", "memory_from": "nowhere"}, "not a run folder"),
        ({"memory": "rules", "model": "random", "base_url": None}, "no meaning for a baseline"),
    ],
)
def test_bad_input_gets_one_message(settings, message, locks):
    with pytest.raises(InputError, match=message):
        play(**locks | settings)


def test_a_slip_in_a_memory_is_never_scored(locks):
    summary = play(**locks, memory="python:mine:Slip").summary
    assert (summary.scored, summary.failed) == (1, 1) and "The memory failed: ZeroDivisionError" in next(
        iter(summary.errors)
    )


def test_an_episode_ends_at_its_cap_on_tokens_and_replays(server):
    server.respond = lambda _: completion("look")
    run = play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=1, episode_tokens=36)
    assert [(episode.rounds, episode.ending, episode.success) for episode in run.episodes()] == [
        (3, "token_cap", False)
    ]
    assert cli("replay", run.folder).returncode == 0 and load_run(run.folder).summary.complete


def test_similar_takes_the_nearest_goal_and_then_the_better_episode():
    goals = [
        ("heat an egg", 0),
        ("heat an egg", 1),
        ("heat an egg", 0),
        ("cool a pan", 1),
        ('find "OR" a key', 1),
        ("", 0),
    ]
    episodes = [Experience("", Start(goal, ""), [], [], None, score, str(n)) for n, (goal, score) in enumerate(goals)]
    asyncio.run((memory := Similar(2, None)).learn(episodes, None))
    assert memory.recall(Start("put heated eggs away", "")) == ["1", "2"]
    assert memory.recall(Start('"pan* NOT', "")) == ["3", "4"] and len(memory.recall(Start("", ""))) == 2


def test_rules_rise_and_fall_by_their_counts():
    rules = Rules(None, size=2)
    for reply, full, kept in [
        ("ADD: a\n- **ADD:** b\nADD: c", False, ["a", "b"]),
        ("EDIT 2: B\nagree 2\nREMOVE 1\nREMOVE 7", False, ["B", "a"]),
        ("1. REMOVE 1: wrong\nADD: d", True, ["d", "a"]),
    ]:
        rules._revise(reply, full)
        assert rules.recall(None) == kept
