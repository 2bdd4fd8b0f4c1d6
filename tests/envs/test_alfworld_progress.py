import json
from pathlib import Path

import pytest

from agent_eval.envs import Metric
from agent_eval.envs.alfworld.env import TextEnv
from agent_eval.envs.alfworld.fast.game import FastGame
from agent_eval.envs.alfworld.games import demo_tasks
from agent_eval.eval import InputError, compare
from support.games import SOLUTIONS, key_game, write_game
from support.play import cli, play
from support.records import write_run

REACHED = {
    "pick": (3, [0, 1, 2, 2, 3]),
    "look": (3, [1, 2, 2, 3]),
    "clean": (4, [1, 2, 2, 3, 3, 3, 4]),
    "heat": (4, [0, 1, 2, 2, 3, 3, 4]),
    "cool": (4, [1, 2, 2, 3, 3, 4]),
    "two": (5, [1, 2, 2, 3, 3, 3, 4, 4, 5]),
}


@pytest.mark.parametrize("engine", ["fast", "textworld"])
def test_each_milestone_is_reached_at_its_step_on_both_engines(engine):
    Path("s.json").write_text(json.dumps({task.id: SOLUTIONS[task.type] for task in demo_tasks()}))
    result = play(model="script:s.json", env="alfworld_demo", engine=engine, concurrency=1)
    found = {e.task_type: [step.metrics["progress"] for step in e.steps] for e in result.episodes()}
    assert found == {kind: [n / count for n in reached] for kind, (count, reached) in REACHED.items()}
    assert result.summary.metrics["bench/alfworld_demo/metrics/progress/mean@1"] == 1


@pytest.mark.parametrize(
    ("kind", "commands", "progress"),
    [
        ("pick", ["take key 1 from drawer 1", "go to drawer 1"], 0),
        ("pick", [*SOLUTIONS["pick"][:3], "move key 1 to drawer 1", "close drawer 1"], 2 / 3),
        ("two", [*SOLUTIONS["two"][:2], "move candle 1 to sofa 1", *SOLUTIONS["two"][4:7]], 2 / 5),
        ("two", [*SOLUTIONS["two"][:4], "take candle 1 from dresser 1"], 3 / 5),
        ("heat", [*SOLUTIONS["heat"][:3], "cool potato 1 with fridge 1"], 2 / 4),
    ],
)
def test_a_milestone_stays_and_only_the_right_deed_reaches_one(kind, commands, progress):
    env = TextEnv(FastGame)
    env.reset(next(task for task in demo_tasks() if task.type == kind))
    assert [env.step(command, 0) for command in commands][-1].metrics == {"progress": progress}


def test_a_goal_of_no_known_type_has_the_win_as_its_only_milestone(tmp_path):
    problem = key_game()["pddl_problem"].partition("(:goal")[0] + "(:goal (exists (?r - receptacle) (opened ?r))))"
    Path("games.txt").write_text(str(write_game(tmp_path, "mine/odd/trial_1", pddl_problem=problem)))
    Path("s.txt").write_text("go to drawer 1\nopen drawer 1")
    (episode,) = play(model="script:s.txt", env="alfworld", games="games.txt").episodes()
    assert [step.metrics["progress"] for step in episode.steps] == [0, 1]


def test_progress_can_decide_where_nobody_wins():
    Path("s.json").write_text(json.dumps({task.id: SOLUTIONS[task.type][:3] for task in demo_tasks()}))
    settings = {"env": "alfworld_demo", "max_steps": 3}
    runs = [play(model=model, **settings).folder for model in ("constant:look", "script:s.json")]
    assert compare(*runs).contrasts[0].outcome == "no_difference"
    (contrast,) = json.loads(cli("compare", *runs, "--decide-by", "Progress", "--json").stdout)["contrasts"]
    assert contrast["decided_by"] == "progress" and contrast["metrics"]["progress"]["won"] == 6
    recorded = {"metrics": {"progress": Metric("Progress", range=(0, 1))}}
    enough = [
        write_run(str(reached), [0] * 30, recorded=recorded, metrics=lambda *_, reached=reached: {"progress": reached})
        for reached in (0.0, 0.4)
    ]
    assert [compare(*enough, decide_by=by).contrasts[0].outcome for by in (None, "progress")] == [
        "no_difference",
        "better",
    ]
    with pytest.raises(InputError, match="Did you mean 'progress'"):
        compare(*runs, decide_by="progres")
    notes = play(model="script:s.json", decide_by="progress", baselines=True, **settings).summary.splits
    assert not any("no better" in note for note in notes["alfworld_demo"].notes)
