"""Benchmarks and evaluations as users write them, and the built-in benchmarks."""

import json
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from ....envs.built_in import BENCHMARKS
from ....envs.errors import InputError, did_you_mean
from ....envs.file_errors import explain
from ....envs.settings import RealTimeSettings, Settings
from ....envs.user_files import read_text

Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e18, le=1e18)]
"""Bounded so that no sum overflows."""
Scorer = Literal["total_reward", "reward_per_time", "clip_average"]
Content = TypeVar("Content", bound=Settings)


class Conditions(RealTimeSettings):
    """The settings of a run that a task can lay down."""

    max_steps: int | None = Field(default=None, ge=1)
    episodes: int | None = Field(default=None, ge=1, le=1_000_000)
    seed: int | None = Field(default=None, ge=0, lt=2**31)

    @property
    def named(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class BenchmarkTask(Settings):
    env_id: str = Field(min_length=1)
    trials: int = Field(ge=1, le=1_000_000)
    reward_floor: Number
    reward_ceiling: Number
    max_timesteps: int | None = Field(default=None, ge=0)
    max_seconds: float | None = Field(default=None, ge=0)
    settings: Conditions | None = None
    """Without them, any evaluation of `env_id` counts."""

    @model_validator(mode="after")
    def _ceiling_above_floor(self) -> Self:
        if self.reward_ceiling <= self.reward_floor:
            floor, ceiling = self.reward_floor, self.reward_ceiling
            raise ValueError(f"reward_ceiling ({ceiling:g}) should be above reward_floor ({floor:g})")
        return self

    @property
    def name(self) -> str:
        """Tasks with one name are tasks of one environment."""
        named = self.settings.named if self.settings else {}
        return " ".join([self.env_id, *(f"{setting}={value}" for setting, value in named.items())])


class Benchmark(Settings):
    scorer: Scorer
    tasks: list[BenchmarkTask] = Field(min_length=1)
    num_episodes: int = Field(default=100, ge=1, le=10**9)


class Evaluation(Settings):
    """One trial of one environment, in the fields of Gym's monitor."""

    env_id: str
    initial_reset_timestamps: list[Number] = Field(min_length=1)
    data_sources: list[int]
    episode_lengths: list[Annotated[int, Field(ge=0)]]
    episode_rewards: list[Number]
    episode_types: list[Literal["t", "e"]]
    timestamps: list[Number]
    settings: Conditions | None = None

    @model_validator(mode="after")
    def _whole_episodes(self) -> Self:
        arrays = ("data_sources", "episode_lengths", "episode_rewards", "episode_types", "timestamps")
        sizes = {name: len(getattr(self, name)) for name in arrays}
        if len(set(sizes.values())) > 1:
            found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"the arrays should be of equal length, with one entry for each episode, but {found}")
        for index, worker in enumerate(self.data_sources):
            if worker not in range(len(self.initial_reset_timestamps)):
                raise ValueError(
                    f"data_sources[{index}] is worker {worker}, which has no start time. "
                    "Workers count from 0, and each needs an entry in initial_reset_timestamps"
                )
        return self


def load_benchmark(given: str | os.PathLike[str]) -> Benchmark:
    path = Path(given)
    if path.suffix.lower() in (".toml", ".json"):
        return _read(path, "benchmark", Benchmark)
    name = str(given).strip().lower().replace("-", "_")
    if name not in BENCHMARKS:
        raise InputError(
            f"The benchmark {str(given)!r} is neither a .toml or .json file nor built in."
            f"{did_you_mean(name, BENCHMARKS)} Built in: {', '.join(BENCHMARKS)}."
        )
    return Benchmark(scorer="total_reward", tasks=[BenchmarkTask(trials=1, **task) for task in BENCHMARKS[name]])


def load_evaluation(path: Path) -> Evaluation:
    return _read(path, "input", Evaluation)


def _read(path: Path, kind: str, model: type[Content]) -> Content:
    text = read_text(path, kind)
    language, parse = ("TOML", tomllib.loads) if path.suffix.lower() == ".toml" else ("JSON", json.loads)
    try:
        return model.model_validate(parse(text))
    except ValidationError as error:
        raise explain(error, model, path) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {kind} {path} is not valid {language}: {error}.") from None
