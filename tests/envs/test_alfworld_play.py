import json
import os
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.games import demo_tasks
from support.games import SOLUTIONS, write_game
from support.play import by_task, play
from support.server import completion

KEY_GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


def test_every_demo_game_can_be_won():
    Path("wins.json").write_text(json.dumps({task.id: SOLUTIONS[task.type] for task in demo_tasks()}))
    result = play(model="script:wins.json", env="alfworld_demo")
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


def test_a_game_that_the_engine_cannot_load_fails_alone():
    root = Path(os.environ["ALFWORLD_DATA"])
    write_game(root, KEY_GAME, pddl_problem="(define (problem")
    write_game(root, f"{KEY_GAME}0")
    result = play(model="random", env="alfworld_seen", max_steps=1, concurrency=1)
    assert {task: e.status for task, e in by_task(result).items()} == {KEY_GAME: "error", f"{KEY_GAME}0": "ok"}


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
