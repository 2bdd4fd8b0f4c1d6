"""Lists of games as other projects and spreadsheets save them."""

import json
from pathlib import Path

import pytest

from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError
from support.games import write_game

IDS = [
    "valid_unseen/pick_and_place_simple-Mug-None-Desk-308/trial_T20190908_125200_737896",
    "valid_seen/look_at_obj_in_light-Bowl-None-DeskLamp-316/trial_T20190908_230702_962704",
]
A, B = PATHS = [f"json_2.1.1/{task}/game.tw-pddl" for task in IDS]
PARTS = [task.split("/")[1:] for task in IDS]
FORMS = {
    "array": json.dumps(PATHS, indent=1),
    "array on one line": json.dumps(PATHS),
    "ExpeL": json.dumps([{"note": "x", "gamefile": f"data/alfworld/{path}"} for path in PATHS], indent=1),
    "AgentBench": json.dumps({"first": [A], "none": [], "second": [B]}, indent=1),
    "AgentGym": json.dumps([{"item_id": 1, "task_type": task, "task_id": trial} for task, trial in PARTS], indent=1),
    "one key twice": f'{{"a": ["{A}"], "a": ["{B}"]}}',
    "with a title": json.dumps({"id": "mine", "count": 2, "games": PATHS}),
    "TCOD": "\n".join(json.dumps({"game_file": path, "actions": ["look"]}) for path in PATHS),
    "no split": "\n".join(map("/".join, PARTS)),
    "trials": "\n".join(trial for _, trial in PARTS),
    "csv": f"n,game_file\n0,{A}\n1,{B}",
    "semicolons": f'sep=;\nMy games, 1/2/2026;;\n;;\nNote, if any; Game File ;\n"a;\nb";{A};\n;;\n; "{B}";',
    "tabs": f"\tgamefile\n\t{A}\n1\t{B}",
    "numbered": f"#,task\n#1,{A}\n# a comment\n#N/A,{B}",
    "commented out": f"game_file,note\n#{B},slow\n{A},#1\n#later,\n{B},",
    "doubled slashes": "\n".join(PATHS).replace("/", "//"),
    "one column": f'"game_file"\n"{A}"\n""\n"{B}"',
    "two columns": "task_type,task_id\n" + "\n".join(map(",".join, PARTS)),
    "no header": f"{A},,\n,,\n{B},,",
    "Windows": json.dumps([f"C:\\data\\{path}".replace("/", "\\") for path in PATHS]),
}


@pytest.fixture(autouse=True)
def games(tmp_path):
    for task in IDS:
        write_game(tmp_path / "alfworld", task)


def listed(text):
    Path("games").write_bytes(text.encode())
    return [(task.id, task.split) for task in make_world(WorldSettings(env="alfworld", games="games")).tasks()]


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_games(text):
    expected = list(zip(IDS, ["alfworld_unseen", "alfworld_seen"], strict=True))
    assert listed(text) == listed("\ufeff" + f"\n{text}\n\n".replace("\n", " \r\n")) == expected


def test_an_id_that_fits_two_games_is_refused_by_name(tmp_path):
    twin = IDS[0].replace("valid_unseen", "train")
    write_game(tmp_path / "alfworld", twin)
    for name in ("no split", "AgentGym", "trials"):
        with pytest.raises(InputError, match=f"fits 2 games: {twin}, {IDS[0]}"):
            listed(FORMS[name])
    assert len(listed(FORMS["array"])) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "is empty"),
        ("n,game_file\n,", "is empty"),
        (f'[\n"{A}"\n"{B}"]', "line 3 is not valid JSON"),
        (json.dumps([A, 7]), r"at \[1\]: a game should be a path"),
        (json.dumps([{"game_file": A}, {"note": "x"}]), r"at \[1\]: an object should"),
        (json.dumps({"a": [A, "valid_seen/no/such"]}), r"at \['a'\]\[1\]: 'valid_seen/no/such' is neither"),
        (A.replace("valid_unseen", "train"), "is neither"),
        (f"n,game_file\n0,{A}\n1,", "line 3 names no game"),
        (f"game_file\n{A}\n#REF!", "line 3: '#REF!' is neither"),
        (f"{A}\n#N/A", "line 2: '#N/A' is neither"),
        (f"n,game_file\n0,{A}\n#1,{B}", "line 3 may be a comment or a game"),
        (f"note,game_file\n,{A}\n#hard,{B}", "line 3 may be a comment or a game"),
        (f"game_file\n{A},{B}", "more cells than the header"),
        (f"game_file,Game file\n{A},{B}", "names two games"),
        (f'game_file,note\n{A},"open\n{B},x', "not valid CSV"),
        (f"n,level\n0,{A}", "a column named game_file"),
        pytest.param(",".join([A] * 5000), "is neither", id="long line"),
        pytest.param(json.dumps(["x"] * 5000), "is neither", id="long array"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_list_gets_a_short_message(text, message):
    with pytest.raises(InputError, match=message) as raised:
        listed(text)
    assert len(str(raised.value)) < 600


def test_repeated_games_get_one_warning(caplog):
    assert len(listed(json.dumps(PATHS * 50))) == 2
    (warning,) = caplog.messages
    assert "97 more" in warning
