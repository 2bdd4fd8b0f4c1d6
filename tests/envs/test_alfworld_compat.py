"""The drop-in, beside the alfworld package itself."""

import copy
import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.compat import AlfredTWEnv, UnsupportedError, get_environment, make_game_env
from agent_eval.envs.alfworld.games import TASK_TYPES, demo_tasks, read_game
from agent_eval.envs.errors import InputError
from support.games import SOLUTIONS

TASK_TYPES_BY_NAME = {short: long for long, short in TASK_TYPES.items()}


@pytest.fixture
def config(monkeypatch):
    """The demo games, and one each that is unsolvable and of a kind that the package skips."""
    monkeypatch.setattr(sys, "argv", list(sys.argv))  # The package overwrites it.
    games = {f"{TASK_TYPES_BY_NAME[task.type]}-A-None-B-1": (read_game(task.path)[0], True) for task in demo_tasks()}
    some, _ = next(iter(games.values()))
    games |= {"pick_and_place_simple-X-None-B-2": (some, False), "pick_and_place_simple-XSliced-None-B-3": (some, True)}
    for name, (game, solvable) in games.items():
        (folder := Path("train", name, "trial_1")).mkdir(parents=True)
        (folder / "game.tw-pddl").write_text(json.dumps(game | {"solvable": solvable}))
        (folder / "traj_data.json").write_text(json.dumps({"task_type": name.partition("-")[0]}))
    paths = dict.fromkeys(("data_path", "eval_id_data_path", "eval_ood_data_path"), str(Path("train").absolute()))
    return {
        "dataset": paths | {"num_train_games": -1, "num_eval_games": -1},
        "env": {"task_types": [1, 2, 3, 4, 5, 6], "domain_randomization": False, "expert_type": "planner"}
        | {"goal_desc_human_anns_prob": 0},
        "general": {"training_method": "dqn"},
        "rl": {"training": {"max_nb_steps_per_episode": 6}},
        "dagger": {"training": {"max_nb_steps_per_episode": 50}},
    }


def solution(file):
    return SOLUTIONS[TASK_TYPES[Path(file).parts[-3].partition("-")[0]]]


def transcript(env, batches, seed=0):
    """The first game of a batch is solved, and the others stray. All are stepped past their end."""
    draw, answers = random.Random(seed), []
    for _ in range(batches):
        answers.append(env.reset())
        for solving in (*solution(answers[-1][-1]["extra.gamefile"][0]), "look", "look", "look"):
            others = [draw.choice([*offered, "dance"]) for offered in answers[-1][-1]["admissible_commands"][1:]]
            answers.append(env.step([solving, *others]))
    return answers


@pytest.mark.parametrize("batch_size", [1, 2])
def test_the_games_their_order_and_every_answer_are_the_packages(config, batch_size):
    from alfworld.agents.environment import get_environment as theirs

    config["env"]["task_types"], transcripts = [1, 2, 4], []
    for get in (theirs, get_environment):
        base = get("AlfredTWEnv")(config, train_eval="eval_out_of_distribution")
        env = base.init_env(batch_size)
        answers = transcript(env, 1)
        env.seed(7)
        env.skip(2)
        transcripts.append((base.game_files, base.num_games, answers + transcript(env, 2)))
        env.close()
    assert transcripts[0] == transcripts[1] and transcripts[1][1] == 3
    assert {(answer[1][0], answer[2][0]) for answer in transcripts[1][2] if len(answer) == 4} >= {(0, False), (1, True)}


def test_a_single_game_answers_as_one_that_is_registered_with_textworld(config):
    import textworld.gym
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

    file = next(file for file in AlfredTWEnv(config).game_files if "look_at" in file)
    infos = textworld.EnvInfos(description=True, inventory=True, admissible_commands=True)
    theirs = textworld.gym.make(textworld.gym.register_game(file, infos, wrappers=[AlfredDemangler]))
    commands = ["dance", *solution(file)]
    expected, answers = ([env.reset(), *map(env.step, commands)] for env in (theirs, make_game_env(file)))
    assert answers == expected and answers[-1][1:3] == (1, True)


def test_following_the_experts_plan_wins_also_after_a_detour(config):
    config["general"]["training_method"] = "dagger"
    env = AlfredTWEnv(config).init_env(6)
    _, infos = env.reset()
    *_, infos = env.step([next(c for c in offered if "go to" in c) for offered in infos["admissible_commands"]])
    for _ in range(12):
        *_, infos = env.step([plan[0] for plan in infos["extra.expert_plan"]])
    assert infos["won"] == [True] * 6


def test_it_needs_no_trajectories_and_survives_pickling_in_mid_game_and_threads(config):
    expected = transcript(AlfredTWEnv(config).init_env(3), 4)
    for file in Path("train").rglob("traj_data.json"):
        file.unlink()
    base = pickle.loads(pickle.dumps(AlfredTWEnv(config)))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda _: transcript(base.init_env(3), 4), range(8))) == [expected] * 8
    env = base.init_env(2)
    env.step([offered[1] for offered in env.reset()[1]["admissible_commands"]])
    twins = [env, pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    first, *others = [(twin.step(["look"] * 2), twin.reset()) for twin in twins]
    assert others == [first] * 2


def test_a_subclass_may_skip_the_constructor_as_agentbench_does(config):
    class OneGame(AlfredTWEnv):
        def __init__(self, file):
            self.config, self.train_eval, self.game_files = config, "eval_out_of_distribution", [file]
            self.get_game_logic()

    file = AlfredTWEnv(config).game_files[3]
    assert OneGame(file).init_env(batch_size=1).reset()[1]["extra.gamefile"] == [file]


def test_what_is_not_supported_is_refused_by_name(config):
    with pytest.raises(UnsupportedError, match="AlfredThorEnv"):
        get_environment("AlfredThorEnv")
    with pytest.raises(UnsupportedError, match="domain_randomization"):
        AlfredTWEnv(config | {"env": config["env"] | {"domain_randomization": True}}).init_env(1)
    with pytest.raises(UnsupportedError, match="'ppo'"):
        AlfredTWEnv(config | {"general": {"training_method": "ppo"}}).init_env(1)
    with pytest.raises(InputError, match=r"lacks rl\.training"):
        AlfredTWEnv(config | {"rl": {}}).init_env(1)
    with pytest.raises(InputError, match="agent-eval data"):
        AlfredTWEnv(config | {"dataset": config["dataset"] | {"data_path": "nowhere"}}).init_env(1)


def test_it_imports_nothing_heavy():
    script = "import sys, agent_eval.envs.alfworld.compat; print(*sys.modules)"
    imported = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    heavy = {"torch", "vizdoom", "textworld", "alfworld", "openai", "scipy", "matplotlib", "gymnasium", "pyarrow"}
    assert "numpy" in imported and not imported & heavy


def test_verl_agents_fork_has_its_games_sorted_and_no_plan(config):
    config["general"]["training_method"], config["dataset"]["num_train_games"] = "dagger", 4
    whole = AlfredTWEnv(config, "eval_in_distribution").game_files
    fork = get_environment("AlfredTWEnv", fork="verl-agent")(config, "train")
    assert fork.game_files == sorted(whole)[:4] and "extra.expert_plan" not in fork.init_env(1).reset()[1]


def test_numbers_in_quotes_are_read_and_a_command_that_is_no_text_is_refused(config):
    config["rl"]["training"]["max_nb_steps_per_episode"], config["dataset"]["num_train_games"] = "2", "3"
    config["env"] |= {"task_types": list("123456"), "domain_randomization": "False"}
    games = AlfredTWEnv(config, "train")
    (env := games.init_env(1)).reset()
    with pytest.raises(InputError, match="should be text, not None"):
        env.step([None])
    assert games.num_games == 3 and [env.step(["look"])[2] for _ in range(2)] == [(False,), (True,)]
    config["dataset"]["num_train_games"] = "all"
    with pytest.raises(InputError, match=r"dataset\.num_train_games"):
        AlfredTWEnv(config, "train")
