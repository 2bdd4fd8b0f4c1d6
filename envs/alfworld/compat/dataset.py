"""From the alfworld package's configuration to its list of games."""

import os
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from ...errors import InputError
from ..download import data_root
from ..games import GAME_FILE, TASK_TYPES, read_game, task_type_of
from .batch import BatchEnv, UnsupportedError

_PATH_KEYS = {
    "train": "data_path",
    "eval_in_distribution": "eval_id_data_path",
    "eval_out_of_distribution": "eval_ood_data_path",
}
_TYPES_BY_NUMBER = dict(enumerate(TASK_TYPES.values(), start=1))
_SECTION_OF_METHOD = {"dqn": "rl", "dagger": "dagger"}
_WHOLE, _MAYBE_WHOLE, _SWITCH = TypeAdapter(int), TypeAdapter(int | None), TypeAdapter(bool)
_TASK_TYPES = TypeAdapter(list[Annotated[int, Field(ge=1, le=len(TASK_TYPES))]])


class AlfredTWEnv:
    """`game_files` may be changed before `init_env`. A subclass may skip `__init__` if it sets these attributes."""

    config: Mapping[str, Any]
    train_eval: str
    game_files: list[str]
    sort_games = False
    """Whether they are in the order of their paths, as some forks of the package have them."""
    use_expert = True
    """Whether training with dagger gets `extra.expert_plan`."""
    perturb: str | None = None
    """A value of `--perturb`."""

    def __init__(self, config: Mapping[str, Any], train_eval: str = "train") -> None:
        self.config, self.train_eval = config, train_eval
        self.collect_game_files()

    def collect_game_files(self, verbose: bool = False) -> None:
        """By default in the file system's order, as the package has them. A type is read from the folder's name."""
        if self.train_eval not in _PATH_KEYS:
            raise InputError(f"Unknown train_eval {self.train_eval!r}. Choose from: {', '.join(_PATH_KEYS)}.")
        root = _expanded(self._setting("dataset", _PATH_KEYS[self.train_eval]))
        types = {_TYPES_BY_NUMBER[number] for number in self._checked(_TASK_TYPES, "env", "task_types")}
        files = [
            os.path.join(folder, GAME_FILE)  # noqa: PTH118 (a Path would respell the user's folder)
            for folder, _, names in os.walk(root, topdown=False)
            if GAME_FILE in names
            and not ("movable" in folder or "Sliced" in folder)
            and task_type_of(folder) in types
            and read_game(Path(folder, GAME_FILE))[0].get("solvable")
        ]
        files = sorted(files) if self.sort_games else files
        limit = self._checked(_WHOLE, "dataset", "num_train_games" if self.train_eval == "train" else "num_eval_games")
        self.game_files = files[:limit] if limit > 0 else files
        self.num_games = len(self.game_files)

    def get_game_logic(self) -> None:
        """Each game holds its own domain and grammar, so files that are missing are left out."""
        logic, keys = self.config.get("logic", {}), {"pddl_domain": "domain", "grammar": "grammar"}
        paths = {part: Path(_expanded(logic.get(key, ""))) for part, key in keys.items()}
        self.game_logic = {part: path.read_text(encoding="utf-8") for part, path in paths.items() if path.is_file()}

    def init_env(self, batch_size: int) -> BatchEnv:
        trains, method = self.train_eval == "train", self._setting("general", "training_method")
        if method not in _SECTION_OF_METHOD:
            raise UnsupportedError(f"The training_method {method!r} is not supported. Set it to dqn or dagger.")
        if trains and self._checked(_SWITCH, "env", "domain_randomization"):
            raise UnsupportedError("env.domain_randomization is not supported. Set it to false.")
        if not self.game_files:
            raise InputError(
                f"There is no game for {self.train_eval}. Check the folder under dataset, and env.task_types. "
                "To fetch the games, run: agent-eval data"
            )
        max_steps = self._checked(_MAYBE_WHOLE, _SECTION_OF_METHOD[method], "training", "max_nb_steps_per_episode")
        plans = self.use_expert and trains and method == "dagger"
        return BatchEnv(self.game_files, batch_size, max_steps, plans, self.perturb)

    def is_solvable(self, *arguments: object, **settings: object) -> None:
        raise UnsupportedError("is_solvable is not supported. Use the alfworld package to generate games.")

    def _checked(self, kind: TypeAdapter[Any], *keys: str) -> Any:
        """A number or a switch may have been written in quotes."""
        try:
            return kind.validate_python(self._setting(*keys))
        except ValidationError as error:
            raise InputError(f"The configuration's {'.'.join(keys)}: {error.errors()[0]['msg']}.") from None

    def _setting(self, *keys: str) -> Any:
        value: Any = self.config
        for key in keys:
            if not isinstance(value, Mapping) or key not in value:
                raise InputError(
                    f"The configuration lacks {'.'.join(keys)}. See the alfworld package's base_config.yaml."
                )
            value = value[key]
        return value


def _expanded(path: str) -> str:
    """Importing the alfworld package sets `ALFWORLD_DATA` where the user has not."""
    return Template(os.path.expandvars(path)).safe_substitute(ALFWORLD_DATA=data_root())


class VerlAgentEnv(AlfredTWEnv):
    """As the copy of the package in CodeTeamster/verl-agent."""

    sort_games = True
    use_expert = False


def get_environment(env_type: str, fork: Literal["verl-agent"] | None = None) -> type[AlfredTWEnv]:
    if fork not in (None, "verl-agent"):
        raise UnsupportedError(f"The fork {fork!r} is not known. Only 'verl-agent' is.")
    if env_type != "AlfredTWEnv":
        raise UnsupportedError(f"The environment {env_type!r} is not supported. Only AlfredTWEnv, the text game, is.")
    return VerlAgentEnv if fork else AlfredTWEnv
