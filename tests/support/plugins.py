"""A user's own modules, written into the working folder."""

import importlib
import sys
from pathlib import Path

WORLD = """
from agent_eval.envs import Observation, Task, Transition, World
def see(text="You see a door."): return Observation(("left", "right"), ("left", "right"), text)
class Game:
    def reset(self, task):
        self.steps, self.task = 0, task
        return see()
    def step(self, action, latency_tics):
        self.steps += 1
        return self.result(self.steps == 2)
    def result(self, end): return Transition(see(), 1.0, "won" if end else None, end)
    def expert_action(self, latency_tics): return "left"
    def close(self): pass
class W(World):
    def tasks(self): return [Task(str(number), "w") for number in range(self.settings.episodes)]
    def make_env(self, *, watch, frames): return Game()
"""
DOORS = f"""{WORLD}
class Doors(Game):
    def reset(self, task):
        super().reset(task)
        return see(task.id)
    def step(self, action, latency_tics):
        self.steps += 1
        won = self.steps == 2 and action == "left"
        return Transition(see(self.task.id), float(won), "over" if self.steps == 2 else None, won)
class Many(W):
    return_range = (0, 1)
    def make_env(self, *, watch, frames): return Doors()
    shares_process = True
"""


def put(files):
    """A module of the same name from an earlier test is forgotten."""
    for name, text in files.items():
        Path(name).write_text(text)
        sys.modules.pop(Path(name).stem, None)
    importlib.invalidate_caches()
