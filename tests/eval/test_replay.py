import asyncio
import itertools
import math
import shutil
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from agent_eval.eval import AgentEvalError, InputError, load_run
from agent_eval.eval.cli.replay import replay
from agent_eval.eval.output.replay import check
from agent_eval.eval.output.replay.replayer import Difference, replayed_frames
from agent_eval.eval.output.replay.video import write_video
from support.edits import edit_episodes, edit_manifest
from support.games import SOLUTIONS, write_game
from support.play import cli, play
from support.server import completion, refusal

DOOM = {"env": "deadly_corridor", "resolution": "160x120", "episodes": 1, "concurrency": 1}
MOVES = ["MOVE_FORWARD", "TURN_LEFT + ATTACK", "no idea", "TURN_RIGHT + MOVE_FORWARD"]
GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    play(model="random", **DOOM | {"resolution": "320x240"}, latency="uniform:1,7", max_steps=9, out=folder / "doom")
    play(model="expert", env="alfworld_demo", episodes=1, out=folder / "alfworld")
    return folder


@pytest.fixture
def doom(recorded):
    return shutil.copytree(recorded / "doom", Path("doom"))


@pytest.mark.parametrize("capacity", [1, "unlimited"])
@pytest.mark.parametrize("latency", [6, "100ms", "mixed:3,9", "uniform:0,14", "normal:5,3"])
def test_every_drawn_latency_replays(latency, capacity):
    assert replay(play(model="random", **DOOM, latency=latency, capacity=capacity, max_steps=12).folder) == 0


@pytest.mark.parametrize("capacity", [1, "unlimited"])
def test_every_latency_that_comes_from_a_models_time_replays(capacity, server):
    moves, delays_s = itertools.cycle(MOVES), itertools.cycle([0.15, 0.02, 0.09])
    server.respond = lambda _: completion(next(moves), delay_s=next(delays_s))
    settings = {**DOOM, "capacity": capacity, "max_steps": 8}
    runs = [play(model="scripted", base_url=server.url, latency=m, **settings) for m in ("measured", "realtime")]
    runs.append(play(model="random", latency=f"recorded:{runs[0].folder}", **settings))
    assert all(next(run.episodes()).latency_tics > 0 for run in runs)
    assert [replay(run.folder) for run in runs] == [0, 0, 0]


def test_a_realtime_answer_that_just_missed_a_frame_replays():
    # With one constant action, a delay of 5 plays as one of 4 does whose answer came after that frame was dropped.
    folder = play(model="constant:MOVE_FORWARD", **DOOM, latency=5, capacity=1).folder
    edit_episodes(folder, lambda e: [step.update(tic_applied=step["tic_observed"] + 4) for step in e[0]["steps"]])
    assert replay(folder) == 1
    edit_manifest(folder, lambda manifest: manifest["config"].update(latency="realtime"))
    assert replay(folder) == 0


@pytest.mark.parametrize(
    ("world", "changes"),
    [
        (
            "doom",
            [
                (3, {"frame_sha256": "0" * 64}, "step 3: frame_sha256"),
                (4, {"reward": 0.5}, "step 4: reward is 0.5 in the record"),
                (2, {"tic_observed": 9}, "step 2: tic_observed"),
                (None, {"return": 2286.0}, "step 8: return is 2286.0 in the record"),
                (None, {"success": True}, "success"),
                (None, {"ending": "vest"}, "ending is 'vest' in the record and 'step_cap' in the replay"),
            ],
        ),
        (
            "alfworld",
            [
                (0, {"action": "look"}, "step 1: observation"),
                (2, {"admissible": ("look",)}, "step 2: admissible"),
                (None, {"last_observation": "You won!"}, "last_observation"),
            ],
        ),
    ],
)
def test_each_changed_field_is_named_with_its_step(world, changes, recorded):
    run = load_run(recorded / world)
    (original,) = run.episodes()

    def changed(step, fields):
        record = original.model_dump()
        (record if step is None else record["steps"][step]).update(fields)
        return original.model_validate(record)

    episodes = [original, *(changed(step, fields) for step, fields, _ in changes)]
    verdict = asyncio.run(check(run, episodes, lambda _: None))
    assert verdict.same == 1
    for difference, (_, _, expected) in zip(verdict.differences, changes, strict=True):
        assert expected in str(difference)


def test_the_command_exits_1_at_the_first_difference_and_names_a_changed_package(doom):
    edit_episodes(doom, lambda episodes: [episodes[0]["steps"][index].update(reward=7.0) for index in (2, 5)])
    edit_manifest(doom, lambda manifest: manifest["versions"].update(vizdoom="1.2.0"))
    done = cli("replay", doom)
    assert done.returncode == 1
    assert "Task 0, repeat 0, step 2: reward" in done.stdout and "step 5" not in done.stdout
    assert "vizdoom was 1.2.0" in done.stdout


def test_an_action_that_the_game_refuses_is_named_with_its_step(doom):
    edit_episodes(doom, lambda episodes: episodes[0]["steps"][2].update(action="FLY"))
    with pytest.raises(AgentEvalError, match="step 2: 'FLY' cannot be played"):
        replay(doom)


def test_failed_episodes_are_counted_and_task_and_repeat_narrow_the_check(server, capsys):
    server.queued = [refusal(500, "down")]
    settings = DOOM | {"episodes": 2, "repeats": 2, "max_steps": 2, "retries": 0}
    folder = play(model="scripted", base_url=server.url, **settings).folder
    assert replay(folder) == replay(folder, task=" 1 ", repeat=1) == 0
    everything, narrowed = capsys.readouterr().out.splitlines()
    assert "3 of 3 episodes" in everything and "Not checked: 1 that failed" in everything
    assert "1 of 1 episodes" in narrowed and "Not checked" not in narrowed
    with pytest.raises(InputError, match="no score to check"):
        replay(folder, task="0", repeat=0)


def test_a_transcript_is_safe_and_a_changed_or_missing_game_is_explained(server, tmp_path, capsys):
    game = write_game(tmp_path / "alfworld", GAME)
    Path("games.txt").write_text(GAME)
    server.queued = [completion("\x1b[2J[bold]hm"), *(completion(f"<action>{c}</action>") for c in SOLUTIONS["pick"])]
    folder = play(model="scripted", base_url=server.url, env="alfworld", games="games.txt").folder
    Path("games.txt").unlink()
    assert replay(folder, task=GAME) == 0
    shown = capsys.readouterr().out
    assert "  | \ufffd[2J[bold]hm\n0> (no action)\nNothing happens." in shown
    assert "5> move key 1 to shelf 1" in shown and "won, return 1, 6 rounds" in shown
    game.write_text(game.read_text() + " ")
    with pytest.raises(InputError, match="is not the one that was played"):
        replay(folder)
    game.unlink()
    with pytest.raises(InputError, match=r"is not in .* Set ALFWORLD_DATA"):
        replay(folder)


def test_replayed_frames_are_the_ones_that_were_sent(doom):
    run = load_run(doom)
    (episode,) = run.episodes()
    frames = asyncio.run(replayed_frames(run, episode))
    assert [frame.data for frame in frames] == [(doom / step.frame).read_bytes() for step in episode.steps]


def test_videos_show_every_tic_of_the_scored_episode_at_game_speed(doom):
    (episode,) = load_run(doom).episodes()
    assert replay(doom, video=Path("clips/all.MP4")) == replay(doom, video=Path("part.gif"), tics="8:") == 0

    reader = imageio_ffmpeg.read_frames("clips/all.MP4")
    about = next(reader)
    assert (about["fps"], about["size"], sum(1 for _ in reader)) == (35, (320, 274), episode.tics)

    with Image.open("part.gif") as gif:
        frames = [
            (frame.info["duration"], np.array(frame.convert("RGB"), int)) for frame in ImageSequence.Iterator(gif)
        ]
    assert len(frames) == episode.tics - 8
    assert math.isclose(sum(ms for ms, _ in frames), len(frames) * 1000 / 35, abs_tol=5)
    for step in episode.steps[2:]:
        sent = np.array(Image.open(doom / step.frame), int)
        distances = [np.abs(pixels[:240] - sent).mean() for _, pixels in frames]
        assert np.argmin(distances) == step.tic_observed - 8
    action_lines = [pixels[240:257].max(axis=2) > 128 for _, pixels in frames]
    redrawn = {tic for tic, pair in enumerate(itertools.pairwise(action_lines), 9) if (pair[0] ^ pair[1]).sum() > 40}
    held = {step.tic_applied: step.action for step in episode.steps}
    changes = {tic for (_, old), (tic, new) in itertools.pairwise(held.items()) if old != new}
    assert redrawn == changes & set(range(9, episode.tics))


def test_no_video_is_left_of_an_episode_that_differs(doom):
    edit_episodes(doom, lambda episodes: episodes[0]["steps"][7].update(frame_sha256="0" * 64))
    run = load_run(doom)
    with pytest.raises(Difference, match="step 7"):
        asyncio.run(write_video(run, next(run.episodes()), Path("clip.mp4"), range(8)))
    assert list(Path().iterdir()) == [doom]


@pytest.mark.parametrize(
    ("world", "flags", "message"),
    [
        ("doom", {"task": "7"}, "no episode for task '7'"),
        ("doom", {"video": Path("clip.avi")}, "should end in .mp4 or .gif"),
        ("doom", {"video": Path("mine.gif")}, "exists already"),
        ("doom", {"video": Path("clip.gif"), "tics": "500:"}, "within this episode's 36 tics"),
        ("doom", {"tics": "0:9"}, "needs --video"),
        ("alfworld", {"video": Path("clip.gif")}, "has no frames"),
        ("nowhere", {}, "is not a run folder"),
    ],
)
def test_bad_input_gets_a_message(world, flags, message, recorded):
    Path("mine.gif").write_text("mine")
    with pytest.raises(InputError, match=message):
        replay(recorded / world, **flags)
    assert Path("mine.gif").read_text() == "mine"
