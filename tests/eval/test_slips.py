"""A slip in the user's world, agent or scenario is one message, and never a score."""

import gc
import signal
import time
from pathlib import Path

import gymnasium
import pytest
import vizdoom

from agent_eval.agents import Message
from agent_eval.envs import WorldError, check_world
from agent_eval.eval import AgentEvalError, InputError, load_run
from agent_eval.prompts.examples import example_values, read_examples
from support.play import alive, game_workers, play, start_cli, wait_for
from support.plugins import WORLD, put
from support.server import completion, text_of

OURS = {"env": "python:slipping:W", "episodes": 2, "concurrency": 1}


def outcome(**settings):
    """The one message, and the number of scores."""
    try:
        summary = play(**OURS, **settings).summary
    except AgentEvalError as error:
        return str(error), 0
    (message,) = summary.errors
    return message, summary.scored


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ("Game.result = lambda self, end: Transition(see(), 1.0, end)", "Transition.ending should be None"),
        ("Game.result = lambda self, end: (see(), 1.0, end, {})", "it should give Transition(...)"),
        ("Game.result = lambda self, end: Transition(see(), None)", "Transition.reward should be a finite number"),
        ("Game.result = lambda self, end: Transition(see(), float('nan'))", "a reward should be a finite number"),
        ("Game.result = lambda self, end: Transition(see(), 0, 'lost', 'no')", "Transition.success should be True"),
        ("Game.result = lambda self, end: Transition(see(7), 0)", "Observation.text should be text"),
        ("Game.result = lambda self, end: {}['door']", "KeyError: 'door'"),
        ("Game.reset = lambda self, task: (see(), {})", "it should give Observation(...)"),
        ("Game.reset = lambda self, task: Observation(('look',), (), 'Dark.')", "at least one action in choices"),
        ("W.return_range = (0, 1)", "return is 2, outside its range of 0 to 1"),
        ("W.tasks = lambda self: ['a', 'b']", "it should give Task(...)"),
        ("W.tasks = lambda self: [Task(0, 'w')]", "Task.id should be text"),
        ("W.tasks = lambda self: []", "at least one Task"),
        ("W.tasks = lambda self: 1 / 0", "ZeroDivisionError"),
        ("W.make_env = lambda self, **_: None", "a game with a method reset"),
    ],
)
def test_a_run_and_the_check_find_the_same_slip_of_a_world(slip, said):
    put({"slipping.py": f"{WORLD}{slip}\n"})
    message, scored = outcome(model="random")
    assert said in message and "slipping.py, line" in message and not scored
    with pytest.raises((WorldError, InputError)) as found:
        check_world(OURS["env"], episodes=2)
    assert str(found.value) == message


def test_values_that_mean_what_they_should_are_taken():
    numpy = "Transition(Observation(['left'], ['left'], 'x'), np.float32(1), 'won', np.bool_(True))"
    generator = "first = W.tasks\nW.tasks = lambda self: (task for task in first(self))"
    put({"slipping.py": f"{WORLD}import numpy as np\nGame.result = lambda self, end: {numpy}\n{generator}\n"})
    assert [(each.success, each.return_) for each in play(model="random", **OURS).episodes()] == [(True, 1.0)] * 2


def agent(act):
    head = "import asyncio, sys, time\nfrom agent_eval.agents import Decision\nclass A:\n"
    start = "    def __init__(self, model, task, earlier): self.ask = model.generate\n    async def act(self, turn):\n"
    put({"slipping.py": WORLD, "acting.py": head + start + "".join(f"        {line}\n" for line in act)})
    return {"model": "scripted", "agent": "python:acting:A"}


@pytest.mark.parametrize(
    ("act", "said"),
    [
        (["sys.exit()"], "acting.py, line 6"),
        (["return Decision('left', reasoning=7)"], "reasoning of a Decision should be text or None, and not 7"),
        (
            [
                "try: await asyncio.wait_for(self.ask(turn.messages), 0.05)",
                "except TimeoutError: return Decision('left')",
            ],
            "gave up on a call",
        ),
    ],
)
def test_an_agents_slip_or_fallback_is_not_scored(act, said, server):
    server.respond = lambda _: completion("left", delay_s=0.5)
    message, scored = outcome(**agent(act), base_url=server.url)
    assert said in message and not scored


@pytest.mark.parametrize(
    "act",
    [
        ["try: return turn.read(await self.ask(turn.messages))", "except: return Decision('right')"],
        ["await self.ask(turn.messages, max_tokens=1)", "time.sleep(999)"],
    ],
    ids=["catches everything", "hangs"],
)
def test_one_signal_stops_a_run_whatever_its_agent_does(act, server):
    server.respond = lambda request: completion("left", delay_s=0 if request["max_tokens"] == 1 else 20)
    flags = (f"--{name}={value}" for name, value in (agent(act) | OURS | {"base-url": server.url}).items())
    process = start_cli(*flags, "--out", "run")
    wait_for(lambda: server.requests)
    time.sleep(0.5)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert (process.returncode, len(server.requests), load_run("run").summary.scored) == (130, 1, 0)


def test_a_message_takes_one_text_as_one_part():
    assert Message("user", "hello").parts == ("hello",)
    with pytest.raises(TypeError, match="texts or pictures"):
        Message("user", [{"type": "text"}])


def scenario(lines, buttons="MOVE_LEFT ATTACK"):
    Path("room.cfg").write_text(f"{lines}\navailable_buttons = {{ {buttons} }}\n")
    return {"env": "doom:room.cfg", "episodes": 1, "max_steps": 6, "resolution": "160x120"}


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("doom_scenario_path = page.wad", "not a whole WAD"),
        ("doom_scenario_path = half.wad", "not a whole WAD"),
        ("doom_scenario_path = empty.wad", "which empty.wad does not have"),
        ("doom_scenario_path = basic.wad\ndoom_map = cellar", "the map cellar, which basic.wad does not have"),
        ("doom_scenario_path = basic.wad\ndoom_map = map02", "such as MAP01"),
        ("doom_map = e1m1", "which freedoom2.wad does not have"),
    ],
)
def test_a_scenario_whose_map_would_not_be_played_is_refused(lines, said):
    Path("page.wad").write_text("<!DOCTYPE html><title>Sign in</title>")
    Path("half.wad").write_bytes(Path(vizdoom.scenarios_path, "basic.wad").read_bytes()[:900])
    Path("empty.wad").write_bytes(b"PWAD" + bytes(4) + (12).to_bytes(4, "little"))
    with pytest.raises(InputError, match=said):
        play(model="random", **scenario(lines))


def test_a_scenario_may_have_any_button_that_is_pressed_or_not(server):
    def last_frame(reply):
        server.respond = lambda _: completion(reply)
        settings = scenario("doom_scenario_path = basic.wad", "USE MOVE_LEFT SPEED SELECT_WEAPON1 SELECT_WEAPON2")
        (episode,) = play(model="scripted", base_url=server.url, **settings).episodes()
        assert episode.steps[0].action == reply
        return episode.steps[-1].frame_sha256

    assert last_frame("MOVE_LEFT + SPEED") != last_frame("MOVE_LEFT") == last_frame("MOVE_LEFT + USE")
    assert "SPEED: speed" in text_of(server.requests[0])


@pytest.mark.parametrize(
    "written",
    [
        '[[{"role": "user", "content": "A desk."}, {"role": "assistant", "content": "look"}]]',
        '{"examples": {"examine": ["A desk.", "look"]}, "instruction": "Play."}',
        '{"all": ["A desk.", "look"]}',
    ],
)
def test_examples_may_be_chats_or_lie_under_one_more_key(written):
    Path("examples.json").write_text(written)
    examples = read_examples(Path("examples.json"), {"examine": "look"})
    assert example_values(examples, "look")["example_turns"] == ["A desk.", "look"]


def test_a_gymnasium_environment_that_is_dropped_frees_its_worker():
    before = set(game_workers())
    env = gymnasium.make("agent_eval.envs.gym:AgentEval/ALFWorld-v0", split="alfworld_demo")
    env.reset()
    started = set(game_workers()) - before
    del env
    gc.collect()
    assert started and not alive(started)
