import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from agent_eval.envs.doom.actions import LABELS, read_label
from agent_eval.envs.images import encode
from support.play import by_task, play

# Returns of a scripted player on plain ViZDoom 1.3.3, recorded without this project's code.
CASES = json.loads(Path(__file__).with_name("doom-returns.json").read_text())


@pytest.mark.parametrize(
    "case", CASES, ids=lambda c: f"skill{c['skill']}-skip{c['frame_skip']}-L{c['latency']}-{c['capacity']}"
)
def test_scripted_play_matches_plain_vizdoom(case):
    Path("script.txt").write_text("\n".join(case["script"]))
    settings = {name: case[name] for name in ("skill", "frame_skip", "latency", "capacity")}
    played = by_task(play(model="script:script.txt", env="deadly_corridor", episodes=len(case["episodes"]), **settings))
    for expected in case["episodes"]:
        episode = played[expected["task"]]
        assert episode.return_ == pytest.approx(expected["return"], abs=1e-3)
        assert (episode.rounds, episode.tics, episode.success) == tuple(
            map(expected.get, ("rounds", "tics", "success"))
        )
        assert {step.tic_applied - step.tic_observed for step in episode.steps} == {case["latency"]}


@pytest.mark.parametrize(
    ("index", "label"),
    [
        (0, "NOOP"),
        (1, "ATTACK"),
        (4, "MOVE_RIGHT"),
        (9, "MOVE_FORWARD + MOVE_LEFT + ATTACK"),
        (25, "TURN_LEFT + MOVE_FORWARD + ATTACK"),
        (53, "TURN_RIGHT + MOVE_BACKWARD + MOVE_RIGHT + ATTACK"),
    ],
)
def test_ids_follow_the_formula(index, label):
    assert LABELS[index] == read_label(str(index)) == label


def test_labels_are_those_of_published_data_sets(reference):
    published = json.loads((reference / "reference/export-config.json").read_text())["action_labels"]["1"]
    assert list(published.values()) == list(LABELS)


@pytest.mark.parametrize("text", ["TURN_LEFT + TURN_RIGHT", "NOOP + ATTACK", "54", "-1", "", "ATTACK +", "JUMP"])
def test_impossible_labels_are_refused(text):
    assert read_label(text) is None


def test_the_view_changes_the_frames_and_not_the_game():
    same = {"model": "random", "env": "deadly_corridor", "episodes": 1, "max_steps": 6}
    results = [play(**same), play(**same, hud=False), play(**same, resolution="160 X 120", image_format="jpeg")]
    episodes = [next(result.episodes()) for result in results]
    images = [Image.open(r.folder / e.steps[-1].frame) for r, e in zip(results, episodes, strict=True)]
    assert [(i.size, i.format) for i in images] == [((320, 240), "PNG"), ((320, 240), "PNG"), ((160, 120), "JPEG")]
    assert images[0].tobytes() != images[1].tobytes()
    assert len({episode.return_ for episode in episodes}) == 1
    assert {(episode.ending, episode.rounds, episode.tics) for episode in episodes} == {("step_cap", 6, 24)}


@pytest.mark.parametrize("size", [(120, 160), (1, 1), (225, 400)])
def test_a_png_holds_the_pixels_as_they_were(size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    encoded = encode(pixels, "png")
    Image.open(io.BytesIO(encoded)).verify()
    assert np.array_equal(Image.open(io.BytesIO(encoded)), pixels)


def test_a_timeout_is_not_a_success():
    same = {"env": "deadly_corridor", "episodes": 1, "frames": False, "skill": 3}  # At skill 5 the dead come back.
    (opening,) = play(model="expert", **same).episodes()
    last_shot = max(index for index, step in enumerate(opening.steps) if "ATTACK" in step.action)
    Path("hide.txt").write_text("\n".join([step.action for step in opening.steps[: last_shot + 2]] + ["NOOP"] * 600))
    (episode,) = play(model="script:hide.txt", **same).episodes()
    assert (episode.ending, episode.success, episode.tics, episode.kills) == ("timeout", False, 2100, 6)


def test_cost_and_kills_start_afresh_in_a_used_game():
    same = {"model": "constant:MOVE_FORWARD", "env": "deadly_corridor", "concurrency": 1}
    used, fresh = by_task(play(**same, seed=1, episodes=2))["2"], by_task(play(**same, seed=2, episodes=1))["2"]
    assert (used.cost, used.kills) == (fresh.cost, fresh.kills) and 100 <= used.cost < 200


def test_a_config_file_in_the_working_folder_is_ignored():
    settings = {"model": "constant:MOVE_FORWARD", "env": "deadly_corridor", "episodes": 1, "max_steps": 3}
    (before,) = play(**settings).episodes()
    Path("_vizdoom.cfg").write_text("living_reward = 1000\n")
    (after,) = play(**settings).episodes()
    assert after.return_ == before.return_
    assert {path.name for path in Path.cwd().iterdir()} == {"_vizdoom.cfg", "runs"}
