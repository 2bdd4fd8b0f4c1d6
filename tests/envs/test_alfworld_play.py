import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.games import demo_tasks
from agent_eval.envs.process import EnvProcess
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import load_run
from support.games import SOLUTIONS, write_game
from support.play import by_task, play
from support.server import completion

KEY_GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


@pytest.mark.parametrize("engine", ["fast", "textworld"])
def test_every_demo_game_can_be_won(engine):
    Path("wins.json").write_text(json.dumps({task.id: SOLUTIONS[task.type] for task in demo_tasks()}))
    result = play(model="script:wins.json", env="alfworld_demo", engine=engine)
    assert result.manifest.config.engine == engine
    assert ("alfworld" in result.manifest.versions) == (engine == "textworld")
    outcomes = {e.task_type: (e.success, e.return_, e.rounds, e.ending) for e in result.episodes()}
    assert outcomes == {kind: (True, 1, len(commands), "won") for kind, commands in SOLUTIONS.items()}


def test_no_action_and_a_wrong_command_each_cost_a_round_and_change_nothing(server):
    server.queued = [completion(text) for text in ("Hm.", "<action>go to shelf 12</action>", "look")]
    (episode,) = play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=1, max_steps=3).episodes()
    assert [(step.action, step.action_admissible) for step in episode.steps] == [
        (None, None),
        ("go to shelf 12", False),
        ("look", True),
    ]
    assert [step.observation for step in episode.steps[1:]] == ["Nothing happens."] * 2
    assert len({step.admissible for step in episode.steps}) == 1
    assert "Action 1: \n" in server.requests[1]["messages"][0]["content"]
    assert "help" in episode.steps[0].admissible and "help" not in server.requests[0]["messages"][0]["content"]


def test_examples_and_replies_follow_an_old_games_wording(server):
    write_game(Path(os.environ["ALFWORLD_DATA"]), KEY_GAME, old_wording=True)
    server.queued = [completion(f"<action>{command}</action>") for command in SOLUTIONS["pick"]]
    (episode,) = play(model="scripted", base_url=server.url, env="alfworld_seen", prompt="react").episodes()
    assert episode.success and episode.steps[-1].action == "put key 1 in/on shelf 1"
    first_request = json.dumps(server.requests[0])
    assert "put tomato 2 in/on shelf 1" in first_request and "move tomato" not in first_request


@pytest.mark.parametrize("engine", ["fast", "textworld"])
def test_a_game_that_the_engine_cannot_load_fails_alone(engine):
    root = Path(os.environ["ALFWORLD_DATA"])
    write_game(root, KEY_GAME, pddl_problem="(define (problem")
    write_game(root, f"{KEY_GAME}0")
    result = play(model="random", env="alfworld_seen", max_steps=1, concurrency=1, engine=engine)
    assert {task: e.status for task, e in by_task(result).items()} == {KEY_GAME: "error", f"{KEY_GAME}0": "ok"}


def test_the_expert_plays_and_the_template_is_filled_the_same_on_both_engines(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["old"]))

    async def expert_play(engine):
        world = make_world(WorldSettings(env="alfworld_unseen", engine=engine))
        async with EnvProcess(world) as env:
            seen = [await env.reset(world.tasks()[-1])]
            while len(seen) == 1 or (len(seen) < 30 and not seen[-1].ending):
                seen.append(await env.step(await env.expert_action(0)))
        return seen

    fast = asyncio.run(expert_play("fast"))
    assert fast[-1].success and fast == asyncio.run(expert_play("textworld"))


def test_the_hash_seed_changes_no_play():
    script = """
from collections import Counter
from agent_eval.envs.alfworld.check.plays import PLAYS, make_play
from agent_eval.envs.alfworld.games import demo_tasks, game_parts
print([make_play(game_parts(task), kind, "", 30, Counter()) for task in demo_tasks() for kind in PLAYS])
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and b"won=True" in first


def test_a_run_folder_that_names_no_engine_opens():
    folder = play(model="expert", env="alfworld_demo", episodes=1, out="run").folder
    manifest = json.loads((folder / "run.json").read_text())
    del manifest["config"]["engine"]
    (folder / "run.json").write_text(json.dumps(manifest))
    assert [episode.success for episode in load_run(folder).episodes()] == [True]


@pytest.mark.parametrize("wording", ["0.4", "old"])
def test_recorded_plays_of_real_games_repeat_to_the_byte(wording, reference, real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games[wording]))
    lines = (reference / "reference/alfworld-transcripts.jsonl").read_text().splitlines()
    waiting = [transcript for transcript in map(json.loads, lines) if transcript["wording"] == wording]
    assert waiting
    while waiting:  # A run plays a game once, and some games have two transcripts.
        batch = {transcript["task"]: transcript for transcript in waiting}
        waiting = [transcript for transcript in waiting if transcript is not batch[transcript["task"]]]
        Path("games.txt").write_text("\n".join(batch))
        Path("plays.json").write_text(json.dumps({t: [s["action"] for s in batch[t]["steps"]] for t in batch}))
        played = by_task(play(model="script:plays.json", env="alfworld", games="games.txt"))
        for task, transcript in batch.items():
            fields = {"observation", "admissible", "action"}
            assert [step.model_dump(mode="json", include=fields) for step in played[task].steps] == transcript["steps"]
            assert played[task].last_observation == transcript["last_observation"]
            assert played[task].success == transcript["success"]
