"""Several runs, or a sweep, make one data set."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from agent_eval.eval import AgentEvalError, InputError, sweep
from agent_eval.eval.cli.app import app
from support.play import play
from support.server import completion, refusal

FAR = {"env": "basic", "seed": 5000, "max_steps": 3, "resolution": "160x120", "frames": False}


def export(*arguments):
    assert app(["export", *map(str, arguments), "--out", "data"], exit_on_error=False) == 0
    return {file.name.partition("-")[0]: pq.read_table(file).to_pylist() for file in Path("data/data").iterdir()}


def test_a_task_is_in_one_split_whichever_runs_played_it():
    swept = sweep(base={"model": "constant:MOVE_LEFT", **FAR, "episodes": 2}, axes={"latency": [0, 4]})
    other = play(model="constant:MOVE_RIGHT", **FAR, episodes=4, latency=8).folder
    twice = swept.runs["latency=4"].folder
    splits = export(swept.folder, other, twice, "--format", "chat", "--prompt", "pending", "--validation", 0.5)
    train, validation = ({row["task"] for row in splits[name]} for name in ("train", "validation"))
    assert len(train) == len(validation) == 2 and not train & validation
    rows = splits["train"] + splits["validation"]
    assert len(rows) == 3 * 8 and {row["episode"] for row in rows} == set(range(8))
    assert {row["latency_raw_frames"] for row in rows} == {0, 4, 8}
    assert all(f"is {row['latency_raw_frames']} raw" in row["prompt"][0]["content"][1]["text"] for row in rows)
    assert len(json.loads(Path("data/export.json").read_text())["runs"]) == 3


def test_a_students_frames_get_the_labels_that_its_teacher_would_have_given_live(server):
    game = {**FAR, "env": "deadly_corridor", "expert": "reactive", "latency": 8, "sticky": 0.3, "max_steps": 10}
    student = play(model="scripted", base_url=server.url, prompt="pending", episodes=1, **game).folder
    (live,) = play(model="constant:MOVE_FORWARD", expert_labels=True, episodes=1, **game).episodes()
    rows = export(student, "--format", "chat", "--target", "expert")["train"]
    labels = [row["completion"][0]["content"][0]["text"] for row in rows]
    assert labels == [step.expert_action for step in live.steps] and set(labels) != {"MOVE_FORWARD"}


@pytest.mark.parametrize(
    ("other", "said"),
    [({"env": "take_cover"}, "has other actions"), ({"observation": "text"}, "have the column")],
)
def test_runs_that_make_no_one_table_are_refused(other, said):
    first, second = (play(model="random", episodes=1, **FAR | changes).folder for changes in ({}, other))
    with pytest.raises(InputError, match=said):
        export(first, second)
    assert not Path("data").exists()


def test_evaluations_games_are_left_out_unless_they_are_asked_for():
    folder = play(model="random", **FAR | {"seed": 98}, episodes=4).folder
    assert {row["seed"] for row in export(folder, "--validation", 0)["train"]} == {100, 101}
    assert json.loads(Path("data/export.json").read_text())["left_out"]["evaluation_episodes"] == 2
    shutil.rmtree("data")
    folder = play(model="random", **FAR | {"seed": 10}, episodes=1).folder
    with pytest.raises(InputError, match="or pass --evaluation-tasks"):
        export(folder)
    assert export(folder, "--evaluation-tasks")["train"]


def test_an_export_that_met_a_failure_goes_on_and_pays_for_nothing_twice(server):
    latencies = [{"latency": tics, "episode_count": 2} for tics in (0, 4)]
    Path("c.json").write_text(json.dumps({"latencies": latencies, "max_steps_per_episode": 3, "num_envs": 1}))
    server.queued = [*[completion("ATTACK")] * 10, refusal(400, "no")]
    with pytest.raises(AgentEvalError, match="the same command goes on"):
        export("c.json", "--model", "scripted", "--base-url", server.url)
    assert len(export("c.json", "--model", "scripted", "--base-url", server.url)["train"]) == 12
    assert len(server.requests) == 13
