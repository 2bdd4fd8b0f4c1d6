"""The alfworld package's text environment on the fast engine. `docs/reference/alfworld.md` says what differs.

from agent_eval.envs.alfworld.compat import get_environment

env = get_environment("AlfredTWEnv")(config, train_eval="train").init_env(batch_size=8)
"""

from .batch import BatchEnv, GameEnv, UnsupportedError, fresh_games, make_game_env
from .dataset import AlfredTWEnv, get_environment

__all__ = ["AlfredTWEnv", "BatchEnv", "GameEnv", "UnsupportedError", "fresh_games", "get_environment", "make_game_env"]
