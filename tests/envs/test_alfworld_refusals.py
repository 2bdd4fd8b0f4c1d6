"""Games that the fast engine will not play."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from agent_eval.envs.alfworld.fast.game import FastGame
from agent_eval.envs.alfworld.fast.refusals import GameError
from agent_eval.envs.alfworld.games import MAX_GAME_BYTES
from agent_eval.eval import InputError
from support.games import SOLUTIONS, key_game, write_game
from support.play import play

GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"
LOOK = "(:action look :parameters () :precondition () :effect (idled))"


def look(precondition="()", effect="(idled)", parameters=""):
    return {LOOK: f"(:action look :parameters ({parameters}) :precondition {precondition} :effect {effect})"}


def room(text, **rules):
    more = "".join(f'"{symbol}": {json.dumps([{"rhs": rhs}])}, ' for symbol, rhs in rules.items())
    return {"Around the room": text, '"intro"': f'{more}"intro"'}


def win(parts):
    game = FastGame(*parts.values())
    for command in SOLUTIONS["pick"]:
        game.step(command)
    return game.won


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({LOOK: "(:derived (idled) (holdsAny))"}, "':derived'"),
        ({LOOK: "(:durative-action wait)"}, "':durative-action'"),
        (look(parameters="?x - (either item kind)"), "'either'"),
        (look("(> (fuel) 0)"), "numeric PDDL construct '(> (fuel) 0)'"),
        (look(effect="(decrease (fuel) 1)"), "numeric PDDL construct '(decrease (fuel) 1)'"),
        (look(effect="(when (holdsAny) (idled))"), "'look', which has no sure effect"),
        ({"(idled))\n\n": "(idled) (not_done))\n\n"}, "'not_done'"),
        (look(effect="(and (idled) (forall (?o - item) (when (idled) (holds ?o))))"), "'holds', a fact that a `when`"),
        (room("{o | not_ishot(o:item)}"), "'not_ishot', a fact that an action deletes without requiring it"),
        (room("{o | holds(o:thing)}"), "undeclared type 'thing'"),
        ({"item kind)": "- object item - kind kind)", "(o:item)": "(o:object)"}, "whose subtypes have subtypes"),
        (room("{o | holds(o:item) or idled()}"), "condition 'holds(o:item) or idled()'"),
        (room("{open('written', 'w')}"), "expression \"open('written', 'w')\""),
        (room("{r.__class__ | opened(r:receptacle)}"), "expression 'r.__class__'"),
        ({"go to {r}": "go to drawer 1"}, "several actions with different results: 'go to drawer 1'"),
        ({"pen_bar_1": "p"}, "name 'p'"),
        (look("(not " * 60 + "(idled)" + ")" * 60), "nested more than 50 deep"),
        ({"(:types": "(:types a - b b - a"}, "circle"),
        (room("{" + "'a' + " * 60 + "'a'}"), "expression"),
        (room("#room#"), "nested more than 50 deep, as 'room' is"),
        (look("(and" + " (or (idled) (holdsAny))" * 30 + ")"), "more than 64 alternatives"),
        (look("(and (or (idled) (holdsAny))" + " (and)" * 20_000 + ")"), "more than 50,000 parts"),
        (look(parameters="?a ?b ?c ?d ?e ?f ?g ?h"), "more than 1,000,000"),
        (room("#a0#", **{f"a{n}": f"#a{n + 1}#" * 9 for n in range(30)}, a30="ha"), "more than 1,000,000"),
        (room("a" * 200_000), "more than 200,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_construct_is_refused_by_name(edits, named):
    with pytest.raises(GameError, match=rf"{re.escape(named)}.*Use --engine textworld"):
        win(key_game(edits))
    assert not any(Path.cwd().iterdir())


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        (look("(idled"), "lacks a ')'"),
        (look("(tired)"), "'(tired)' matches no declared predicate"),
        (look("(holds ?o)"), "'?o' is not declared"),
        ({"(atLocation door)": "(atLocation roof)"}, "'roof' is not among its objects"),
        ({"(:domain household)": "(:domain office)"}, "not for the domain 'household'"),
        ({"action Use {": "action Employ {"}, "lacks the action 'use'"),
        ({"action Use {": "act Use {"}, "cannot be read from 'act Use {"),
        ({'"intro":': '"intro"'}, "not valid JSON"),
        (room("#hall#"), "no rule for 'hall'"),
        (room("{r.name}"), "where 'r' has no value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_game_is_told_what_is_wrong(edits, named):
    with pytest.raises(GameError, match=rf"malformed: .*{re.escape(named)}"):
        win(key_game(edits))


def test_a_refusal_comes_before_any_episode_and_the_other_engine_plays_the_game():
    path = write_game(Path(os.environ["ALFWORLD_DATA"]), GAME, **key_game(look(effect="(when (holdsAny) (idled))")))
    with pytest.raises(InputError, match=rf"{re.escape(str(path))}: .*'look'.*--engine textworld"):
        play(model="expert", env="alfworld_seen")
    assert not Path("runs").exists()
    (episode,) = play(model="expert", env="alfworld_seen", engine="textworld").episodes()
    assert episode.success


def test_a_huge_game_file_is_refused():
    write_game(Path(os.environ["ALFWORLD_DATA"]), GAME, notes=" " * MAX_GAME_BYTES)
    with pytest.raises(InputError, match="over the limit of 4 MiB"):
        play(model="expert", env="alfworld_seen")


WHOLE = key_game()
PIECES = {part: re.findall(r"\([^()]*\)|[\w?:-]+\s*|\s+|.", text) for part, text in WHOLE.items()}
STRAY = ["", "()", "(())", "- ", "?", "\0", "é", "null", "[]", '"""', "\\", "(= ?o ?o)", "(forall (?o) (holds ?o))"]


@pytest.mark.parametrize("part", WHOLE)
@settings(max_examples=300)
@given(draw=st.randoms(use_true_random=True))
def test_a_damaged_game_is_played_or_refused(part, draw):
    pieces = list(PIECES[part])
    for _ in range(draw.randint(1, 3)):
        pieces[draw.randrange(len(pieces))] = draw.choice(draw.choice([STRAY, PIECES[part]]))
    with contextlib.suppress(GameError):
        assert win(WHOLE | {part: "".join(pieces)}) in (True, False)
