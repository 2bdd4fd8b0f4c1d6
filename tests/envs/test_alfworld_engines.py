"""The fast engine against the alfworld package, on whole games and on edited ones."""

import json
import os
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.check.comparison import EngineComparison
from agent_eval.envs.alfworld.check.plays import View
from agent_eval.envs.alfworld.check.reference import Reference
from agent_eval.envs.alfworld.fast.game import FastGame
from agent_eval.envs.alfworld.games import game_parts, make_task, read_game
from agent_eval.envs.alfworld.perturb.changes import Changes
from agent_eval.envs.process import Worker
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from support.games import SOLUTIONS, key_game, write_game
from support.play import cli

GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


@pytest.fixture(scope="module")
def stock():
    worker = Worker(Reference)
    yield worker
    worker.stop()


def first_real_game(real_games, wording, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games[wording]))
    return make_world(WorldSettings(env="alfworld_unseen", episodes=1)).tasks()[0]


def played_on_both(stock, parts, commands):
    """The fast engine's views and the actions that it took, once the package has given the same views."""
    game = FastGame(*parts)
    views, taken = [View.of(game)], []
    for command in commands:
        taken.append(game.action_of(command))
        game.step(command)
        views.append(View.of(game))
    stock.call("load", parts)
    assert views == stock.call("play", commands)
    return views, taken


@pytest.mark.parametrize("wording", ["0.4", "old"])
def test_a_real_game_plays_the_same(wording, stock, real_games, monkeypatch):
    comparison = EngineComparison(seed=0, max_steps=20)
    assert comparison.add(first_real_game(real_games, wording, monkeypatch), Changes(), stock) is None
    assert comparison.wins and comparison.steps > comparison.actions.total() > 20


KITCHEN = """(define (problem kitchen) (:domain alfred)
  (:objects agent1 - agent  loc_bar_0 loc_bar_1 loc_bar_2 - location
    table_bar_1 sink_bar_1_bar_sinkbasin fridge_bar_1 microwave_bar_1 - receptacle
    egg_bar_1 knife_bar_1 lamp_bar_1 bowl_bar_1 spoon_bar_1 - object
    TableType SinkType SinkBasinType FridgeType MicrowaveType - rtype  EggType KnifeType ButterKnifeType - otype)
  (:init (atLocation agent1 loc_bar_0) (= (distance loc_bar_0 loc_bar_1) 3)
    (receptacleAtLocation table_bar_1 loc_bar_1) (receptacleType table_bar_1 TableType)
    (receptacleAtLocation sink_bar_1_bar_sinkbasin loc_bar_1) (receptacleType sink_bar_1_bar_sinkbasin SinkBasinType)
    (receptacleAtLocation fridge_bar_1 loc_bar_2) (receptacleType fridge_bar_1 FridgeType) (openable fridge_bar_1)
    (receptacleAtLocation microwave_bar_1 loc_bar_2) (receptacleType microwave_bar_1 MicrowaveType)
    (canContain TableType KnifeType) (canContain SinkBasinType EggType) (canContain FridgeType EggType)
    (objectType egg_bar_1 EggType) (inReceptacle egg_bar_1 table_bar_1) (objectAtLocation egg_bar_1 loc_bar_1)
    (pickupable egg_bar_1) (sliceable egg_bar_1) (cleanable egg_bar_1) (heatable egg_bar_1) (coolable egg_bar_1)
    (objectType knife_bar_1 KnifeType) (inReceptacle knife_bar_1 table_bar_1) (pickupable knife_bar_1)
    (toggleable lamp_bar_1) (inReceptacle lamp_bar_1 table_bar_1) (inReceptacle lamp_bar_1 sink_bar_1_bar_sinkbasin)
    (isReceptacleObject bowl_bar_1) (inReceptacleObject spoon_bar_1 bowl_bar_1) (pickupable bowl_bar_1)
    (inReceptacle bowl_bar_1 microwave_bar_1))
  (:goal (and (isSliced egg_bar_1) (isToggled lamp_bar_1) (holds agent1 bowl_bar_1))))"""
TOUR = """look; help; go to table 1; use lamp 1; use lamp 1; take egg 1 from table 1; examine egg 1; inventory
move egg 1 to sinkbasin 1; look; take knife 1 from table 1; slice egg 1 with knife 1; move knife 1 to table 1
take egg 1 from sinkbasin 1; examine egg 1; clean egg 1 with sinkbasin 1; examine egg 1; go to fridge 1
heat egg 1 with microwave 1; examine egg 1; cool egg 1 with fridge 1; examine egg 1; examine fridge 1; open fridge 1
move egg 1 to fridge 1; close fridge 1; take bowl 1 from microwave 1; examine bowl 1"""


@pytest.mark.parametrize("wording", ["0.4", "old"])
def test_every_action_of_the_real_domain_plays_the_same(wording, stock, real_games, monkeypatch):
    domain, grammar, _ = game_parts(first_real_game(real_games, wording, monkeypatch))
    commands = TOUR.replace("\n", "; ").split("; ")
    if wording == "old":
        commands = [c.replace("move", "put").replace("1 to", "1 in/on") for c in commands if c != "help"]
    views, taken = played_on_both(stock, (domain, grammar, KITCHEN), commands)
    assert set(taken) == set(FastGame(domain, grammar, KITCHEN).actions)
    assert views[-1].won and "This is a hot and clean sliced egg 1." in [view.observation for view in views]


def with_action(pddl, template, feedback="Done."):
    wording = f'action Extra {{ template :: "{template}"; feedback :: "{feedback}"; }}'
    return {"(:action look": f"(:action Extra {pddl}) (:action look", "action help {": f"{wording} action help {{"}


def says(text):
    return {"You now have the {o.name}.": text}


TAKE_PEN = ["go to desk 1", "take pen 1 from desk 1"]
EDITS = {
    "a renamed action": (
        {"Take": "Grab", "take {o} from {r}": "snatch {o} off {r}", "You now have the": "Yours is the"},
        ["go to desk 1", "take pen 1 from desk 1", "snatch pen 1 off desk 1"],
        "Yours is the pen 1.",
    ),
    "a renamed predicate": ({"holdsAny": "busy"}, TAKE_PEN, "You now have the pen 1."),
    "expressions": (
        says("{o} {o.id} {o.type} {o.definite + '-' + (o.adj or '' or r.name)} {o.noun}"),
        TAKE_PEN,
        "pen 1 pen_bar_1 item the-desk 1 None",
    ),
    "dropped blanks and a dropped tail": (says("\n // note\n Got\t{o}\t!<b>lost</b>"), TAKE_PEN, "Got\tpen 1!"),
    "a value that is taken": (says("[{x | !inreceptacle(x:item, r:receptacle)}]"), TAKE_PEN, "nothing"),
    "a deleted fact": (says("{o | not_inreceptacle(o:item, r:receptacle)}."), TAKE_PEN, "pen 1."),
    "matches of subtypes": (
        says("[{x.id | objecttype(x:object, k:kind)}], [{x | receptacleatlocation(x:receptacle, y:object)}]"),
        TAKE_PEN,
        "key_bar_1, drawer 1, and shelf 1",
    ),
    "a parameter of a subtype": (
        with_action(":parameters (?x) :precondition (holds ?x) :effect (idled)", "wave {x}", "[{x | holds(x:object)}]"),
        [*TAKE_PEN, "wave pen 1"],
        "nothing",
    ),
    "names without a number": ({"pen_bar_1": "ink_dot_pen"}, ["go to desk 1"], "holds a ink.pen ."),
    "numbers that count down": ({"key_bar_1": "pen_bar_0"}, ["go to drawer 1", "open drawer 1"], "holds a pen 2."),
    "forall and when": (
        with_action(
            ":parameters (?r - receptacle) :precondition (forall (?o - item) (not (inReceptacle ?o ?r))) "
            ":effect (and (idled) (forall (?o - item) (when (not (holds ?o)) (heatable ?o))))",
            "dust {r}",
        ),
        ["dust desk 1", *TAKE_PEN, "dust desk 1"],
        "Done.",
    ),
    "an action that would change nothing": (
        with_action(
            ":parameters (?a ?b - item) :precondition (and (holds ?a) (pickupable ?b)) "
            ":effect (and (not (holds ?a)) (holds ?b))",
            "swap {a} for {b}",
        ),
        [*TAKE_PEN, "swap pen 1 for key 1", "swap key 1 for key 1"],
        "Nothing happens.",
    ),
    "a task in other letters": ({"put a key": "lege den Schlüssel", "\n": "\r\n"}, ["look"], "Around the room"),
}


@pytest.mark.parametrize(("edits", "commands", "answer"), EDITS.values(), ids=EDITS)
def test_an_edited_game_plays_the_same(edits, commands, answer, stock):
    parts = key_game(edits)
    views, _ = played_on_both(stock, tuple(parts.values()), commands)
    assert answer in views[-1].observation
    path = write_game(Path.cwd(), GAME, **parts)
    assert (
        EngineComparison(seed=0, max_steps=12).add(make_task(GAME, "", path, read_game(path)[1]), Changes(), stock)
        is None
    )


def test_check_engine_counts_what_it_compared():
    done = cli("check-engine", "--env", "alfworld_demo", "--episodes", 2, "--max-steps", 4)
    report = " ".join(done.stdout.split())
    assert done.returncode == 0 and "Games 2 Plays 6, of which 1 won Steps 24," in report, done.stderr
    assert "walk (" in report and "Not covered clean, cool, heat" in report


OTHER_ALFWORLD = """
import textworld

class AlfredDemangler(textworld.core.Wrapper):
    def load(self, game):
        super().load(game | {"grammar": game["grammar"].replace("You leave", "You drop")})
        for info in self._entity_infos.values():
            info.name = info.id.replace("_bar_", " ")
"""


def test_check_engine_names_the_first_difference_from_another_release_of_the_package(monkeypatch):
    module = Path("site/alfworld/agents/environment/alfred_tw_env.py").absolute()
    module.parent.mkdir(parents=True)
    module.write_text(OTHER_ALFWORLD)
    Path("site/alfworld/__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(module.parents[3]), prepend=os.pathsep)
    write_game(Path(os.environ["ALFWORLD_DATA"]), GAME)
    done = cli("check-engine", "--env", "alfworld_seen", "--max-steps", 5)
    report = " ".join(done.stdout.split())
    assert done.returncode == 1 and f"game: {GAME} play: expert step: 5 commands: {SOLUTIONS['pick']}" in report
    assert "fast: 'You leave the key 1 at the shelf 1.' textworld: 'You drop the key 1 at the shelf 1.'" in report


def test_check_engine_refuses_doom():
    done = cli("check-engine", "--env", "deadly_corridor")
    assert done.returncode == 2 and "--env alfworld_unseen" in done.stderr


def test_the_fast_engine_is_the_default_and_needs_neither_package(monkeypatch):
    Path("site").mkdir()
    hide = "import sys; sys.modules.update(alfworld=None, textworld=None, fast_downward=None)"
    Path("site/sitecustomize.py").write_text(hide)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=os.pathsep)
    assert cli("--model", "expert", "--env", "alfworld_demo", "--out", "run").returncode == 0
    manifest = json.loads(Path("run/run.json").read_text())
    assert manifest["config"]["engine"] == "fast" and "textworld" not in manifest["versions"]
    refused = cli("--model", "expert", "--env", "alfworld_demo", "--engine", "textworld")
    assert refused.returncode == 2 and "pip install '.[alfworld]'" in refused.stderr
