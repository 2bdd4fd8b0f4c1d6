import cmath
import math
import random
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from agent_eval.envs.core import Task
from agent_eval.envs.doom.expert.motion import Pose
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError, resume
from support.play import cli, play
from support.server import Answer, completion, text_of

SEEN = "A cacodemon is 12 degrees to your left, 390 units away."


def wandering(name, steps, **settings):
    """What is said and what is true, along a random walk."""
    world, draw = make_world(WorldSettings(env=name, observation="text", **settings)), random.Random(0)
    with closing(world.make_env(watch=False, frames=False)) as env:
        seen = env.reset(Task("0", name))
        for step in range(steps):
            scene = env._game.scene()
            yield seen.variables, scene, Pose.observed(scene, [])
            after = env.step(draw.choice([label for label in seen.choices if "RIGHT" not in label]), 0)
            seen = env.reset(Task(str(step), name)) if after.ending else after.observation


def to_wall(scene, direction):
    ends = (((a - scene.position) / direction, (b - scene.position) / direction) for a, b in scene.walls)
    hits = (a.real - a.imag * (b - a).real / (b - a).imag for a, b in ends if a.imag * b.imag < 0)
    return min(hit for hit in hits if hit > 0)


@pytest.mark.parametrize("view", [{}, {"resolution": "640x360", "hud": False}], ids=str)
def test_nothing_behind_the_player_or_a_wall_is_named(view):
    named = behind = walled = 0
    for said, scene, pose in wandering("health_gathering_supreme", 150, **view):
        in_sight = []
        for thing in (thing for thing in scene.things if thing.name != "DoomPlayer"):
            offset, way = pose.towards(thing.position), thing.position - scene.position
            edges = (way + side * 1j * way / abs(way) for side in range(-20, 21, 4))
            if offset.real < 0:
                behind += 1
            elif all(to_wall(scene, edge / abs(edge)) < abs(edge) - 20 for edge in edges):
                walled += 1
            else:
                in_sight.append(offset)
        for thing in said["things"]:
            said_at = cmath.rect(thing["distance"], -math.radians(thing["bearing"]))
            assert min(abs(said_at - offset) for offset in in_sight) < 30 + thing["distance"] / 30
            named += 1
    assert min(named, behind, walled) > 30


@pytest.mark.parametrize("resolution", ["160x120", "320x240", "640x360"])
def test_the_walls_are_where_the_map_has_them(resolution):
    errors = []
    for said, scene, pose in wandering("health_gathering", 60, resolution=resolution):
        for side, turn in (("left", 1), ("ahead", 0), ("right", -1)):
            true = to_wall(scene, pose.facing * cmath.rect(1, turn * math.pi / 4))
            errors += [abs(said["walls"][side] - true) / (true + 200)] if said["walls"][side] else []
            assert said["walls"][side] or true > 400
    assert len(errors) > 20 and max(errors) < 0.1


def test_without_the_status_bar_there_is_no_health():
    with_bar, without = (next(wandering("basic", 1, hud=hud))[0] for hud in (True, False))
    assert (with_bar["health"], with_bar["ammo"], without["health"], without["ammo"]) == (100, 50, None, None)


def basic(server, **settings):
    same = {"model": "scripted", "base_url": server.url, "env": "basic", "episodes": 1, "max_steps": 2}
    return play(**same | settings), server.requests[-1]


@pytest.mark.parametrize(
    "settings", [{}, {"prompt": "base"}, {"prompt": "frames"}, {"prompt": "scene"}, {"agent": "tools"}], ids=str
)
def test_one_template_serves_every_observation(settings, server):
    for view in ("image", "text", "both"):
        result, request = basic(server, observation=view, **settings)
        said = text_of(request).count(SEEN)
        assert ("image_url" in str(request), bool(said)) == (view != "text", view != "image")
        assert said <= (2 if "frames" in settings.values() else 1)
        assert next(result.episodes()).steps[0].frame


def test_a_part_of_the_text_can_be_left_out(server):
    whole, same, part = (
        text_of(basic(server, observation="text", **settings)[1])
        for settings in ({}, {"prompt": "scene"}, {"prompt": "scene", "without": "walls"})
    )
    assert whole == same and "Walls:" in whole and "Walls:" not in part and SEEN in part


def test_text_with_no_stored_frames_makes_no_image_and_replays(server):
    result, _ = basic(server, observation="text", frames=False, latency="realtime", max_steps=4)
    assert {(step.frame, step.frame_sha256) for step in next(result.episodes()).steps} == {(None, None)}
    assert cli("replay", result.folder).returncode == cli("report", result.folder).returncode == 0


@pytest.mark.parametrize(
    ("name", "listing", "view"),
    [
        ("qwen2.5-3b", {"data": []}, "text"),
        ("m", {"data": [{"id": "m", "architecture": {"input_modalities": ["text"]}}]}, "text"),
        ("m", {"data": [{"id": "m", "architecture": {"input_modalities": ["text", "image"]}}]}, "image"),
        ("m", {"data": [{"id": "m"}], "models": [{"name": "m", "capabilities": ["completion"]}]}, "text"),
        (
            "m",
            {"data": [{"id": "m"}], "models": [{"name": "m", "capabilities": ["completion", "multimodal"]}]},
            "image",
        ),
        ("m", {"data": [{"id": "m", "architecture": "llama"}], "models": ["m"]}, "image"),
    ],
)
def test_a_text_only_model_gets_text_and_is_told(name, listing, view, server, caplog):
    server.pages["/v1/models"] = Answer(listing)
    caplog.set_level("INFO")
    result, request = basic(server, model=name)
    assert result.manifest.config.observation == view and ("image_url" in str(request)) == (view == "image")
    assert ("reads only text, so it gets --observation text" in caplog.text) == (view == "text")


def test_a_local_text_model_gets_text_unless_frames_are_asked_for(tiny_qwen):
    same = {"model": str(tiny_qwen), "env": "basic", "episodes": 1, "max_steps": 1, "decode": "score"}
    assert SEEN in str(next(play(**same).episodes()).steps[0].request)
    with pytest.raises(InputError, match="--observation text"):
        play(**same, observation="both")


def looks(request):
    text = text_of(request)
    return completion("ATTACK" if "is straight" in text else "MOVE_LEFT" if "your left" in text else "MOVE_RIGHT")


@pytest.mark.parametrize(("respond", "looking"), [(looks, True), (lambda _: completion("MOVE_LEFT + ATTACK"), False)])
def test_the_blind_control_shows_whether_a_model_looks(respond, looking, server):
    server.respond = respond
    result, last = basic(server, observation="text", blind_control=True, episodes=4, max_steps=12, out="run")
    split = result.summary.splits["basic"]
    assert list(split.baselines) == ["blind"] and "cacodemon" not in text_of(last)
    assert (split.return_.mean > split.baselines["blind"].return_.mean) == looking
    assert ("return -32 against -32" in " ".join(split.notes)) != looking
    asked = len(server.requests)
    Path("run/summary.json").unlink()
    assert resume("run").summary.complete and len(server.requests) == asked


def test_a_blind_player_gets_a_black_frame_or_only_its_task(server):
    result, _ = basic(server, blind=True)
    assert Image.open(result.folder / next(result.episodes()).steps[1].frame).getbbox() is None
    assert cli("replay", result.folder).returncode == 0
    _, request = basic(server, blind=True, env="alfworld_demo")
    assert "Current observation: \n" in text_of(request) and "Task: \n" not in text_of(request)
