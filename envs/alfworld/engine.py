"""ALFWorld games on the alfworld package's own engine."""

import os
import re
from pathlib import Path
from typing import Any

from ..core import Observation, Task, Transition
from .expert import Room, plan_commands, read_goal
from .games import GAME_PARTS, read_game

_TASK_PREFIX = "Your task is to:"


class TextWorldEnv:
    def __init__(self) -> None:
        # Importing alfworld creates this folder. Games are passed by content, so the scratch folder will do.
        os.environ["ALFWORLD_DATA"] = str(Path.cwd())
        import textworld
        from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
        from textworld.envs import PddlEnv

        # One engine serves every game, because each new one loads another copy of the planner's library.
        self._engine: Any = AlfredDemangler(PddlEnv(textworld.EnvInfos(won=True, admissible_commands=True)))
        self._variables: dict[str, str] = {}

    def reset(self, task: Task) -> Observation:
        assert task.path
        game, sha256 = read_game(task.path)
        if sha256 != task.sha256:
            raise ValueError(f"{task.path} has changed since the run began")
        # Only these parts are passed on, so nothing here can read the game's walkthrough.
        self._engine.load({part: game[part] for part in GAME_PARTS})
        self._problem = game["pddl_problem"]
        state = self._engine.reset()
        self._variables = {**_opening(state.feedback), **_put_wording(game["grammar"])}
        return self._observe(state)

    def step(self, action: str | None, latency_tics: int) -> Transition:
        # An empty command matches none, so the engine stays as it is and answers "Nothing happens."
        state, _, _ = self._engine.step(action or "")
        won = bool(state["won"])
        return Transition(self._observe(state), float(won), "won" if won else None, success=won)

    def expert_action(self, latency_tics: int) -> str | None:
        facts = ((fact.name, *(argument.name for argument in fact.arguments)) for fact in self._state["_facts"])
        names = {entity_id: entity.name for entity_id, entity in self._state["_entity_infos"].items()}
        room = Room(facts, names, self._variables["put_command"])
        return next(iter(plan_commands(room, read_goal(self._problem))), None)

    def close(self) -> None:
        self._engine.close()

    def _observe(self, state: Any) -> Observation:
        self._state = state
        admissible = tuple(state["admissible_commands"])
        choices = tuple(command for command in admissible if command != "help")
        return Observation(admissible, choices, text=state.feedback, variables=self._variables)


def _opening(intro: str) -> dict[str, str]:
    scene, found, task = intro.rpartition(_TASK_PREFIX)
    if not found:
        return {"room": intro.strip(), "task": intro.strip().rpartition("\n")[2]}
    return {"room": scene.strip().rpartition("\n\n")[2], "task": task.strip()}


def _put_wording(grammar: str) -> dict[str, str]:
    """Games from before ALFWorld 0.4.0 say `put X in/on Y`, and later ones `move X to Y`."""
    command = re.search(r'action\s+PutObject\s*\{\s*template\s*::\s*"([^"]*)"', grammar)
    feedback = re.search(r'"PutObject\.feedback"\s*:\s*\[\s*\{\s*"rhs"\s*:\s*"([^"]*)"', grammar)
    return {
        "put_command": command[1] if command else "",
        "put_feedback": feedback[1].replace(".name}", "}") if feedback else "",
    }
