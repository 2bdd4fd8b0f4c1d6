import json
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from agent_eval.eval.analysis.benchmark import score
from support.play import cli, play
from support.records import FAILED, UNPLAYED, reverse_lines, write_run

DOOM = {"env": "deadly_corridor"}
TASK = {"env_id": "A", "trials": 1, "reward_floor": 0, "reward_ceiling": 10}


def spelt_out(value):
    return (
        [value["repeat"]] * value["times"]
        if "repeat" in value
        else [*range(value["range"])]
        if "range" in value
        else value
    )


# The cases of OpenAI Gym's benchmark tests, and one of a short window.
CASES = json.loads(Path(__file__).with_name("scoring-cases.json").read_text(), object_hook=spelt_out)


def write(name, content):
    Path(name).write_text(json.dumps(content))
    return name


def benchmark(*tasks, scorer="total_reward", **more):
    return write("benchmark.json", {"scorer": scorer, "tasks": [TASK | task for task in tasks or [{}]], **more})


def evaluation(rewards, types=None, name="evaluation.json", **changes):
    """Episodes of two steps and one second each."""
    arrays = {"data_sources": [0] * len(rewards), "episode_lengths": [2] * len(rewards), "episode_rewards": rewards}
    arrays |= {"episode_types": list(types or "t" * len(rewards)), "timestamps": [*range(1, len(rewards) + 1)]}
    return write(name, {"env_id": "A", "initial_reset_timestamps": [0], **arrays, **changes})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_gyms_cases_give_their_results(case):
    inputs = [write(f"{index}.json", one) for index, one in enumerate(case["evaluations"])]
    result = score(write("benchmark.json", case["benchmark"]), *inputs)
    assert {name: getattr(result, name) for name in case["expected"]} == pytest.approx(case["expected"])


@pytest.mark.parametrize(
    ("scorer", "task", "rewards", "types", "expected"),
    [
        ("total_reward", {"max_seconds": 2}, [2, 4, 10], None, (0.3, 0, 2)),
        ("total_reward", {"max_timesteps": 0, "reward_floor": -10}, [10], None, (0, 0, 0)),
        ("total_reward", {}, [30, 0], None, (1, 0, 2)),
        ("total_reward", {"trials": 2}, [10], None, (0.5, 0, 1)),
        ("reward_per_time", {}, [20, 20], None, (1, 0, 2)),
        ("reward_per_time", {"reward_floor": -10}, [], None, (0.5, 0, 0)),
        ("clip_average", {}, [0, 30, -5], None, (0.5, 0, 3)),
        ("clip_average", {}, [10], None, (0.5, 0, 1)),
        ("clip_average", {"max_timesteps": 2}, [10, 0, 10, 0, 0], "etete", (1, 1, 1)),
        ("clip_average", {"max_timesteps": 2}, [10, 10, 10], "tte", (0, 0, 1)),
    ],
)
def test_budgets_clipping_and_padding(scorer, task, rewards, types, expected):
    result = score(benchmark(task, scorer=scorer, num_episodes=2), evaluation(rewards, types))
    assert (result.score, result.num_envs_solved, result.summed_training_seconds) == pytest.approx(expected)


def test_tasks_of_one_environment_share_its_evaluation():
    result = score(benchmark({"max_timesteps": 2}, {}), evaluation([10, 0]))
    assert (result.score, result.num_envs_solved, result.summed_task_wall_time) == (0.75, 0, 2)


def test_the_command_scores_a_real_run_for_its_own_latency_alone():
    mean = play(model="constant:MOVE_FORWARD", latency="57ms", frames=False, out="run", **DOOM).summary.metrics[
        "bench/deadly_corridor/env_return/mean@1"
    ]
    done = cli("score", "doom_latency", "run", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["score"]) == (1, None)
    assert result["tasks"][1]["score"] == pytest.approx((mean + 116) / (2270 + 116))
    assert [task["missing_trials"] for task in result["tasks"]] == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("episodes", "settings", "reason"),
    [
        (10, {"latency": 3}, "--latency is 3, where it needs 0"),
        (10, {"latency": "mixed:0,2"}, "--latency is mixed:0,2, where it needs 0"),
        (10, {"latency": 4, "skill": 1}, "latency=4: --skill is 1, where it needs 5"),
        (10, {"frame_skip": 2}, "--frame-skip is 2, where it needs 4"),
        (10, {"capacity": 1}, "--capacity is 1, where it needs unlimited"),
        (10, {"max_steps": 50}, "--max-steps is 50, where it needs 2000"),
        (10, {"seed": 1}, "it has tasks 1 to 10, where it needs --seed 0 --episodes 10"),
        (9, {}, "it has tasks 0 to 8"),
    ],
)
def test_a_doom_run_with_other_rules_does_not_count(episodes, settings, reason):
    result = score("doom_latency", write_run("run", [2280] * episodes, **DOOM, **settings))
    assert result.score is None and reason in result.notes[0]


def test_the_view_is_free_and_further_seeds_are_passed_over():
    runs = [
        write_run(f"run{tics}", [2280] * 10 + [0, FAILED], latency=tics, resolution="160x120", hud=False, **DOOM)
        for tics in (6, 4, 2, 0)
    ]
    result = score("doom_latency", *runs)
    assert (result.score, result.num_envs_solved) == (1, 4)
    assert result.notes == ["run0; run2; run4; run6: It chose look in 100% of its decisions."]


def test_a_run_gives_one_evaluation_for_each_split():
    splits = {"alfworld_seen": [1] * 35 + [0] * 105, "alfworld_unseen": [1] * 134, "alfworld_hard": [1] * 120}
    result = score("alfworld", write_run("run", splits, env="alfworld"))
    assert ([task.score for task in result.tasks], result.num_envs_solved) == ([0.25, 1, 0], 1)
    assert result.notes[0] == "run does not count for alfworld_hard: it has 120 games, where it needs 121."
    listed = write_run("listed", [1] * 140, games="mine.txt")
    assert "a --games list" in score("alfworld_seen", listed).notes[0]
    for name, value in {"sample": 140, "task_type": "heat", "goals": "human"}.items():
        refused = score("alfworld_seen", write_run(name, [1] * 140, **{name: value}))
        assert refused.score is None and f"--{name.replace('_', '-')}" in refused.notes[0]


def test_a_runs_episodes_count_in_planned_order_with_their_own_durations():
    file = benchmark({"env_id": "deadly_corridor", "max_timesteps": 8})
    folder = write_run("run", [(2, 6), (4, 10), (8, 10)], **DOOM)
    result = score(file, folder)
    assert (result.score, result.summed_training_seconds, result.summed_task_wall_time) == (0.5, 40, 12)
    reverse_lines(folder)
    assert score(file, folder) == result


def test_an_incomplete_run_does_not_count_and_says_so():
    done = cli("score", "doom_latency", write_run("run", [2280] * 7 + [FAILED, FAILED, UNPLAYED], latency=2, **DOOM))
    assert done.returncode == 1 and "Score:" not in done.stdout
    assert "latency=2: it is incomplete: of 10 episodes, 2 failed and 1 were not played" in done.stderr


def test_inputs_that_do_not_count_and_mixed_players_are_named():
    runs = [
        write_run(name, [0] * 10, model=name, latency=tics, **DOOM) for name, tics in (("a", 0), ("b", 0), ("c", 2))
    ]
    assert score("doom_latency", *runs, evaluation([1])).notes == [
        "b does not count for deadly_corridor latency=0: earlier inputs fill its trials.",
        "evaluation.json does not count for A: the benchmark has no task with that env_id.",
        "The score mixes several players: a; c.",
        "a; c: It chose look in 100% of its decisions.",
    ]
    with pytest.raises(InputError, match="given twice"):
        score("doom_latency", "a", "./a")


@pytest.mark.parametrize(
    ("episodes", "settings", "expected"), [(10, {"latency": 2}, 1), (10, None, 0), (9, {"latency": 2}, 0)]
)
def test_an_evaluation_file_must_state_its_latency(episodes, settings, expected):
    file = evaluation([2280] * episodes, env_id="deadly_corridor", settings=settings)
    assert score("doom_latency", file).tasks[1].score == expected


def test_toml_with_a_byte_order_mark_and_crlf_reads_as_json_does():
    lines = ['scorer = "total_reward"', "[[tasks]]", *(f"{key} = {json.dumps(value)}" for key, value in TASK.items())]
    Path("b.TOML").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert score("b.TOML", evaluation([4])).tasks == score(benchmark(), "evaluation.json").tasks


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ({"reward_ceiling": 0}, {}, r"tasks\[0\]: reward_ceiling \(0\) should be above reward_floor \(0\)"),
        ({"max_timestep": 1}, {}, r"unknown key tasks\[0\].max_timestep. Did you mean 'max_timesteps'"),
        ({"settings": {"latncy": 1}}, {}, r"tasks\[0\].settings.latncy. Did you mean 'latency'"),
        ({"env_id": "alfworld_seen", "settings": {"latency": 1}}, {}, "--latency has no meaning in alfworld_seen"),
        ({}, {"timestamps": [1, 2]}, "equal length.*episode_types has 1, timestamps has 2"),
        ({}, {"data_sources": [-1]}, "worker -1, which has no start time"),
        ({}, {"episode_rewards": [float("nan")]}, r"episode_rewards\[0\] should be a finite number"),
        ({}, {"episode_types": ["x"]}, r"episode_types\[0\] should be 't' or 'e'"),
    ],
)
def test_a_bad_file_gets_a_clear_error(task, changes, message):
    with pytest.raises(InputError, match=message):
        score(benchmark(task), evaluation([1], **changes))


@pytest.mark.parametrize(
    ("name", "message"),
    [("doom_latncy", "Did you mean 'doom_latency'"), ("gone.toml", "Cannot read"), ("cut.json", "not valid JSON")],
)
def test_a_benchmark_that_cannot_be_read_gets_a_clear_error(name, message):
    Path("cut.json").write_text("{")
    with pytest.raises(InputError, match=message):
        score(name)
