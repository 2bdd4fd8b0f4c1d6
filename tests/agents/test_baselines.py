import json
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from support.play import by_task, play


def actions(model, env="deadly_corridor", **settings):
    result = play(model=model, env=env, **{"episodes": 1, "max_steps": 3} | settings)
    return {task: [step.action for step in episode.steps] for task, episode in by_task(result).items()}


def test_a_script_goes_round_and_round_however_it_was_saved():
    Path("plan.txt").write_bytes("\ufeff attack+Move Forward \r\n\r\n# turn\r\nturn_left\r\n".encode())
    assert actions("script:plan.txt") == {"0": ["MOVE_FORWARD + ATTACK", "TURN_LEFT", "MOVE_FORWARD + ATTACK"]}


def test_a_json_script_gives_each_task_its_own_actions():
    Path("plan.json").write_text(json.dumps({"7": ["attack"], "8": [6, None]}))
    assert actions("script:plan.json", seed=7, episodes=2) == {
        "7": ["ATTACK"] * 3,
        "8": ["MOVE_FORWARD", None, "MOVE_FORWARD"],
    }


def test_commands_go_to_the_engine_as_written():
    assert list(actions("constant:Go to Shelf 1", "alfworld_demo").values()) == [["Go to Shelf 1"] * 3]


def test_random_draws_from_everything_but_help():
    result = play(model="random", env="alfworld_demo", episodes=1, repeats=30, max_steps=1)
    steps = [episode.steps[0] for episode in result.episodes()]
    assert {step.action for step in steps} == set(steps[0].admissible) - {"help"}


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        ("constant:MOVE_FOWARD", "", "Did you mean 'MOVE_FORWARD'"),
        ("constant", "", "after a colon"),
        ("script:absent.txt", "", "Cannot read the script absent.txt"),
        ("script:plan.txt", "ATTACK\nJUMP", "plan.txt, line 2: 'JUMP'"),
        ("script:plan.json", '{"0": "ATTACK"}', "at '0'.*list of actions"),
        ("script:plan.json", '{"1": ["ATTACK"]}', "no actions for 1 of the 1 tasks"),
        ("script:plan.json", "{", "Invalid JSON"),
    ],
)
def test_a_bad_baseline_is_refused_before_any_play(model, content, message):
    for name in ("plan.txt", "plan.json"):
        Path(name).write_text(content)
    with pytest.raises(InputError, match=message):
        actions(model)
    assert not Path("runs").exists()
