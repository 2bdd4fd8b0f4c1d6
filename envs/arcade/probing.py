"""Finding out what a Gymnasium id is, and whether it can be scored. This runs in a worker process."""

import copy
import inspect
import random
from collections.abc import Mapping
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.utils.env_checker import data_equivalence

from ..errors import ContractError, install_hint, where_and_what
from ..hashing import path_sha256
from ..user_code import is_library
from .env import is_picture, make_game, pixels_of
from .games import Game

_TRIED_TICS = 200
_USUAL_TICS_PER_S, _USUAL_STEPS = 30, 2000


class Probe:
    def describe(self, game_id: str, kwargs: Mapping[str, Any]) -> Game:
        try:
            found = _describe(game_id, kwargs)
            plays = [_play(game_id, kwargs, seed) for seed in (0, 1, 0, 1)]
        except ModuleNotFoundError as error:
            ours = error.name in ("ale_py", "flappy_bird_gymnasium")
            fix = install_hint("arcade") if ours else "Install it, or run this where the module is."
            raise ContractError(
                f"gym:{game_id} needs a package that is missing: {str(error).partition('. ')[0]}. {fix}"
            ) from None
        except gymnasium.error.UnregisteredEnv as error:
            fix = "If a package registers it, write gym:MODULE:ID."
            raise ContractError(f"Gymnasium does not know {game_id}. {error} {fix}") from None
        except gymnasium.error.Error as error:
            raise ContractError(f"Gymnasium cannot start {game_id}: {error}") from None
        except ContractError:
            raise
        except Exception as error:
            raise ContractError(f"gym:{game_id} failed: {where_and_what(error)}") from None
        if not data_equivalence(plays[:2], plays[2:], exact=True):
            raise ContractError(
                f"gym:{game_id} does not repeat under its seed: the same actions gave another game, so no run could be "
                "compared or replayed. Have it take all its randomness from self.np_random."
            )
        return found


def _describe(game_id: str, kwargs: Mapping[str, Any]) -> Game:
    with closing(make_game(game_id, kwargs)) as game:
        inner: Any = game.unwrapped
        if not isinstance(space := game.action_space, gymnasium.spaces.Discrete):
            kind = "continuous actions" if isinstance(space, gymnasium.spaces.Box) else "several actions at once"
            raise ContractError(f"gym:{game_id} takes {kind}, {space}. Choose a game whose actions are Discrete.")
        if not (is_picture(game.observation_space) or game.render_mode):
            raise ContractError(f"gym:{game_id} has no frames. It needs an image as its observation, or rgb_array.")
        labels = [f"ACTION_{number}" for number in range(space.n)]
        if hasattr(inner, "get_action_meanings") and len(inner.get_action_meanings()) == space.n:
            labels = list(inner.get_action_meanings())
        file, module = inspect.getfile(type(inner)), type(inner).__module__.partition(".")[0]
        # Atari's metadata has a rate for watching. The console draws 60 frames a second.
        skip = inner._frameskip if module == "ale_py" and isinstance(inner._frameskip, int) else None
        return Game(
            id=game_id,
            title=game.spec.name if game.spec else game_id,
            labels=labels,
            tics_per_s=60 / skip if skip else game.metadata.get("render_fps") or _USUAL_TICS_PER_S,
            max_steps=(game.spec and game.spec.max_episode_steps) or _USUAL_STEPS,
            kwargs=kwargs,
            has_text=not is_picture(game.observation_space),
            packages=metadata.packages_distributions().get(module, []) if module != "gymnasium" else [],
            file_hashes={} if is_library(file) else {"world": path_sha256(Path(file))[:12]},
        )


def _play(game_id: str, kwargs: Mapping[str, Any], seed: int) -> list[Any]:
    draw = random.Random(seed)
    with closing(make_game(game_id, kwargs)) as game:
        space: Any = game.action_space
        observation, _ = game.reset(seed=seed)
        seen = [pixels_of(game, observation).copy()]
        for _ in range(_TRIED_TICS):
            observation, reward, *ended, _ = game.step(int(space.start) + draw.randrange(space.n))
            seen += [copy.deepcopy(observation), float(reward)]
            if any(ended):
                break
        return [*seen, pixels_of(game, observation).copy()]
