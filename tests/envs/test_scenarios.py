import json
import shutil
from pathlib import Path

import gymnasium
import pytest
import vizdoom

from agent_eval.envs import check_world
from agent_eval.envs.doom.scenarios import SCENARIOS
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError, compare, resume
from support.play import by_task, cli, play
from support.recovery import cut_short
from support.server import completion, text_of

# Returns of scripted players on plain ViZDoom 1.3.3, recorded without this project's code.
CASES = json.loads(Path(__file__).with_name("doom-scenario-returns.json").read_text())
BASIC = Path(vizdoom.scenarios_path, "basic.cfg").read_text()


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['scenario']}-L{case['latency']}")
def test_scripted_play_matches_plain_vizdoom(case):
    """Half of the cases have the buffers for text switched on."""
    Path("script.txt").write_text("\n".join(case["script"]))
    view = {"observation": "text" if case["latency"] else "image", "frames": False, "concurrency": 1}
    played = by_task(play(model="script:script.txt", env=case["scenario"], episodes=4, latency=case["latency"], **view))
    found = [{"task": task, "return": pytest.approx(e.return_), "rounds": e.rounds} for task, e in played.items()]
    assert case["episodes"] == found
    wins = {"basic": 0, "my_way_home": 0, "predict_position": 0, "health_gathering": 2099}
    least = wins.get(case["scenario"].removesuffix("_supreme"))
    assert [e.success for e in played.values()] == [
        None if least is None else e.return_ > least for e in played.values()
    ]


@pytest.mark.parametrize(
    ("env", "actions", "skill", "second"),
    [("basic", 6, 5, "ATTACK"), ("my_way_home", 18, 5, "MOVE_LEFT"), ("take_cover", 3, 4, "MOVE_LEFT")],
)
def test_a_scenario_has_its_own_actions_and_skill(env, actions, skill, second):
    world = make_world(WorldSettings(env=env))
    assert (len(world.actions.labels), world.settings.skill, world.actions.labels[1]) == (actions, skill, second)
    with gymnasium.make(f"agent_eval.envs.gym:AgentEval/{env.title().replace('_', '')}-v0", latency=2) as game:
        game.reset(seed=0)
        rewards = [game.step(1)[1] for _ in range(5)]
        assert game.action_space.n == actions
    (episode,) = play(model="constant:1", env=env, episodes=1, max_steps=5, latency=2).episodes()
    assert rewards == [step.reward for step in episode.steps] and episode.ending == "step_cap"


@pytest.mark.parametrize(
    ("env", "episodes", "least"),
    [
        ("basic", 20, 77),
        ("defend_the_center", 2, 24),
        ("defend_the_line", 2, 25),
        ("health_gathering", 1, 2000),
        ("health_gathering_supreme", 1, 2000),
    ],
)
def test_an_expert_plays_well_on_seeds_that_it_was_not_tuned_on(env, episodes, least):
    result = play(model="expert", env=env, episodes=episodes, frames=False, resolution="160x120")
    assert result.summary.splits[env].return_.mean >= least
    assert {episode.success for episode in result.episodes()} == {None if env.startswith("defend") else True}


def test_an_expert_allows_for_its_delay():
    same = {"model": "expert", "env": "basic", "episodes": 10, "latency": 8, "frames": False}
    told, misled = (play(**same, told_latency=tics).summary.splits["basic"].return_.mean for tics in (None, 0))
    assert told > max(misled, 65)


@pytest.mark.parametrize("settings", [{"model": "expert"}, {"model": "random", "expert_labels": True}], ids=str)
def test_a_missing_expert_is_named(settings):
    with pytest.raises(InputError, match="there is none for take_cover, predict_position, my_way_home"):
        play(env="doom", **settings)


def test_where_nothing_can_be_won_no_success_is_shown():
    same = ("--env", "take_cover", "--episodes", 2, "--max-steps", 5)
    ran = cli("--model", "random", *same, "--baselines", "--out", "a")
    cli("--model", "constant:NOOP", *same, "--out", "b")
    assert "There is no expert here" in ran.stdout and "constant:MOVE_LEFT" in ran.stdout
    summary = json.loads(Path("a/summary.json").read_text())
    assert summary["splits"]["take_cover"]["success"] is None and "env_done" not in str(summary["metrics"])
    (contrast,) = compare("a", "b").contrasts
    assert (contrast.success, contrast.outcome, next(iter(contrast.differences))) == (None, "no_difference", "return")
    for shown in (ran, cli("compare", "a", "b"), cli("table", "a"), cli("compare", "a", "b", "--format", "csv")):
        assert shown.returncode == 0 and "success" not in (shown.stdout + shown.stderr).lower()
    assert cli("report", "a", "b").returncode == 0
    assert "Success" not in Path("report.html").read_text().partition("<script")[0]
    with pytest.raises(InputError, match="no metric 'success'"):
        compare("a", "b", decide_by="success")


def test_the_suite_plays_each_scenario_as_it_is_played_alone(server):
    server.respond = lambda request: completion("MOVE_FORWARD" if "MOVE_FORWARD" in text_of(request) else "ATTACK")
    same = {"model": "scripted", "base_url": server.url, "episodes": 1, "max_steps": 3, "concurrency": 1}
    suite = play(env="doom", out="suite", **same)
    together, splits = by_task(suite), suite.summary.splits
    assert list(splits) == list(SCENARIOS) and suite.summary.complete
    assert [name for name in splits if not splits[name].success] == [
        "defend_the_line",
        "defend_the_center",
        "take_cover",
    ]
    assert splits["take_cover"].no_action_share == 1 and "kills" not in splits["take_cover"].metrics
    for name in ("predict_position", "deadly_corridor"):
        (alone,) = play(env=name, **same).episodes()
        seen = [[(s.request, s.frame_sha256, s.reward) for s in e.steps] for e in (alone, together[f"{name}/0"])]
        assert seen[0] == seen[1]
    cut_short("suite", 8)
    assert resume("suite").summary.complete
    for command in (
        ["replay", "suite"],
        ["report", "suite"],
        ["export", "suite", "--out", "data", "--evaluation-tasks"],
        ["table", "suite"],
    ):
        assert (done := cli(*command)).returncode == 0, done.stderr
    assert [contrast.split for contrast in compare("suite", "suite").contrasts] == list(SCENARIOS)


def test_in_the_suite_each_scenario_has_its_own_baselines():
    summary = play(model="constant:NOOP", env="doom", episodes=1, max_steps=1, baselines=True, concurrency=1).summary
    assert summary.complete
    assert set(summary.splits["basic"].baselines) == {"random", "constant:MOVE_LEFT + ATTACK", "expert", "tape"}
    assert set(summary.splits["take_cover"].baselines) == {"random", "constant:MOVE_LEFT"}


@pytest.mark.parametrize("prompt", ["default", "base", "mixed", "reasoning", "frames"])
def test_the_suite_gives_deadly_corridor_its_own_prompts(prompt):
    shown = (cli("prompts", prompt, "--env", env, "--task", task, "--step", 1) for env, task in CORRIDORS)
    alone, in_suite = (result.stdout for result in shown)
    assert alone == in_suite and "green" in alone


CORRIDORS = [("deadly_corridor", "0"), ("doom", "deadly_corridor/0")]


def own_scenario(text=BASIC, name="My Map.cfg"):
    Path("maps").mkdir(exist_ok=True)
    shutil.copy(Path(vizdoom.scenarios_path, "basic.wad"), "maps/mine.wad")
    Path("maps", name).write_bytes(text.replace("basic.wad", "mine.wad").encode())
    return f"doom:maps/{name}"


def test_a_file_of_the_users_plays_and_is_recorded_by_its_hashes(monkeypatch):
    same = {"model": "constant:MOVE_LEFT + ATTACK", "episodes": 2, "max_steps": 12}
    own = play(env=own_scenario("\ufeff" + BASIC.replace("\n", "\r\n")), out="own", **same)
    returns = [{task: e.return_ for task, e in by_task(run).items()} for run in (own, play(env="basic", **same))]
    assert returns[0] == returns[1] and own.summary.splits["My Map"].success is None
    assert {"My Map.cfg", "mine.wad"} < own.manifest.versions.keys()
    check_world(own_scenario(), rounds=3)
    monkeypatch.chdir("maps")
    assert cli("replay", "../own").returncode == 0
    with Path("mine.wad").open("ab") as wad:
        wad.write(b"\0")
    assert "have changed since the run" in cli("replay", "../own").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("available_buttons += { TURN_LEFT_RIGHT_DELTA USE }", "has TURN_LEFT_RIGHT_DELTA, which takes an amount"),
        ("available_buttons = { }", "has no button"),
        ("doom_skil = 3", r"Unsupported key: doom_skil in line #\d+\. Correct it"),
        ("doom_scenario_path = other.wad", "other.wad, which is not there"),
        ("game_args += -host 2", "sets -host"),
        ("vizdoom_path = ./mine", "sets vizdoom_path"),
    ],
)
def test_a_file_that_cannot_be_played_is_refused_in_one_message(line, message, capfd):
    with pytest.raises(InputError, match=message):
        play(model="random", env=own_scenario(f"{BASIC}\n{line}\n"))
    assert not capfd.readouterr().err and not Path("runs").exists()


def test_var_may_take_the_name_of_a_scenarios_variable(server):
    play(model="scripted", base_url=server.url, env=own_scenario(), var={"goal": "Be kind."}, episodes=1, max_steps=1)
    assert "You are playing My Map, a level of Doom. Be kind." in text_of(server.requests[0])
