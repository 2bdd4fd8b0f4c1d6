"""Both worlds as Gymnasium environments, under the rules that runs are scored by. Importing this registers them.

env = gymnasium.make("agent_eval.envs.gym:AgentEval/DeadlyCorridor-v0", latency=2)
"""

import gymnasium

from ..alfworld.world import Alfworld
from ..doom.world import DeadlyCorridor
from .latency import ActionLatency

__all__ = ["ActionLatency"]

gymnasium.register("AgentEval/DeadlyCorridorTics-v0", f"{__name__}.doom:DeadlyCorridorTics")
gymnasium.register(
    "AgentEval/DeadlyCorridor-v0",
    f"{__name__}.doom:deadly_corridor",
    max_episode_steps=DeadlyCorridor.defaults["max_steps"],
)
gymnasium.register(
    "AgentEval/ALFWorld-v0", f"{__name__}.alfworld:AlfworldEnv", max_episode_steps=Alfworld.defaults["max_steps"]
)
