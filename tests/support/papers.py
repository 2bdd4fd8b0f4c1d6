"""Scripted replies and stand-in texts with which the papers' own loops were run. See test_protocol_requests.py."""

import hashlib
import json

GAMES = {
    "pick": "pick_and_place_simple-Mug-None-Desk-308/trial_T20190908_125200_737896",
    "look": "look_at_obj_in_light-AlarmClock-None-DeskLamp-308/trial_T20190908_222917_366542",
    "clean": "pick_clean_then_place_in_recep-Bowl-None-Cabinet-10/trial_T20190909_061130_844814",
    "heat": "pick_heat_then_place_in_recep-Apple-None-Fridge-10/trial_T20190906_182259_116320",
    "cool": "pick_cool_then_place_in_recep-Bread-None-CounterTop-10/trial_T20190908_091747_866951",
    "two": "pick_two_obj_and_place-CD-None-Safe-308/trial_T20190907_050942_897916",
}
WINNING = {
    "pick": "go to shelf 2, take mug 1 from shelf 2, go to desk 2, move mug 1 to desk 2",
    "look": "go to desk 2, take alarmclock 1 from desk 2, go to desk 1, use desklamp 1",
    "clean": "go to countertop 3, take bowl 1 from countertop 3, go to sinkbasin 1, "
    "clean bowl 1 with sinkbasin 1, go to cabinet 4, move bowl 1 to cabinet 4",
    "heat": "go to sinkbasin 1, take apple 3 from sinkbasin 1, go to microwave 1, heat apple 3 with microwave 1, "
    "go to fridge 1, open fridge 1, move apple 3 to fridge 1",
    "cool": "go to countertop 3, take bread 1 from countertop 3, go to fridge 1, "
    "cool bread 1 with fridge 1, go to countertop 3, move bread 1 to countertop 3",
    "two": "go to drawer 5, take cd 3 from drawer 5, go to safe 1, open safe 1, move cd 3 to safe 1, "
    "go to desk 2, take cd 2 from desk 2, go to safe 1, move cd 2 to safe 1",
}
_FIELDS = "\n<first> {current_observation} \n[{admissible_actions}]\n"
_MORE_FIELDS = "{task_description} {step_count} {history_length} {action_history} {current_step}"


def stand_in(protocol, start):
    """For the paper's text whose SHA-256 starts so."""
    if protocol in ("tcod", "gigpo"):
        return _FIELDS if start == "2ef46eb6" else f"{_FIELDS}{_MORE_FIELDS}\n"
    # The papers' code also searches for these two, which it has as literals of their own.
    special = {"69fc15be": " <list>: ", "c4903e1d": "<list>", "7dd0a3fe": "\n<task>\n", "d8e01ada": "<task>"}
    return special.get(start, f"\n<{start} {{not a field}}> \n.")


def stand_in_chats():
    """Long enough for AgentBench to trim a chat."""
    names = ("put", "examine", "clean", "heat", "cool", "puttwo")
    return {name: [f"{name} {turn}: {'householder, ' * 50}\n" for turn in range(14)] for name in names}


def replies(protocol, task_type):
    """Every reply of one game in order: slips of each kind, and then a win, an early end or the step limit."""
    win = WINNING[task_type].split(", ")
    if protocol in ("react", "reflexion", "agentbench"):
        win = [c.replace("move", "put").replace(" to ", " in/on ") if c.startswith("move") else c for c in win]
    wander = [f"go to {place} {1 + n // 2 % 2}" for n, place in enumerate(["shelf", "drawer"] * 30)]
    return _SCRIPTS[protocol](task_type, win, wander)


def _tagged(task_type, win, wander):
    slips = ["", "No tag, but a long Reply that ends in inventory", "look", "<action> help ", "<ACTION>LOOK</ACTION>"]
    slips += ["</action><action>look", "<action>look<action>inventory</action>", "<think>{é}</think><action></action>"]
    return slips + [f"<think>x</think>\n<action> {c} </action>\n" for c in (wander if task_type == "two" else win)]


def _react(task_type, win, wander):
    slips = [" think: where is it?", "", " Inventory", " move mug 1 to desk 1", " help", "look ", "think:"]
    return slips + [f" {command}" for command in (wander if task_type == "two" else win)]


def _reflexion(task_type, win, wander):
    repeating = [" think: try", " look", "", f" {win[0]}", f" {win[0]} "]
    losses = {"pick": [], "look": [["", "a", "look", " ", "", "ab"]], "clean": [wander[:49]], "heat": [repeating] * 5}
    trials = losses.get(task_type, [repeating] * (10 if task_type == "cool" else 1))
    return [reply for n, trial in enumerate(trials) for reply in (*trial, f" Plan {n}\nin two lines. ")] + win


def _agentbench(task_type, win, wander):
    slips = ["ACTION: Look"] * 3 + [
        "THOUGHT: a\n ACTION: go to the shelf 1.\nACTION: look",
        "ACTION: fly",
        "ACTION:shelf",
    ]
    ends = {"look": ["ACTION: inventory"] * 3, "heat": ["THOUGHT: no action"], "cool": ["ACTION:\nlook"]}
    plays = wander if task_type == "two" else [command.replace("in/on", "in") for command in win]
    return slips + ends.get(task_type, [f"THOUGHT: {'so, ' * 9}\nACTION: {command}" for command in plays])


_SCRIPTS = {"tcod": _tagged, "gigpo": _tagged, "react": _react, "reflexion": _reflexion, "agentbench": _agentbench}


def digest(requests):
    """Of what a model is sent. A field that the paper's code leaves out is the server's default."""
    kept = [[r.get("prompt") or r["messages"], float(r["temperature"]), r.get("stop")] for r in requests]
    return hashlib.sha256(json.dumps(kept).encode()).hexdigest()[:16]
