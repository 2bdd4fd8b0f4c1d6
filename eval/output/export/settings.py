"""The flags of `agent-eval export`."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from ....agents.settings import AgentChoice, BackendSettings, SamplingSettings
from ....envs.built_in import PLAYERS
from ....envs.settings import RealTimeSettings
from ....prompts.settings import PromptSettings

_LONGEST_SIDE = 4096


def _image_size(given: str) -> str:
    size = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", given)
    sides = [int(size[1]), int(size[2] or size[1])] if size else [0]
    if not all(1 <= side <= _LONGEST_SIDE for side in sides):
        raise ValueError(f"should be a width and a height of at most {_LONGEST_SIDE}, such as 160x120")
    return "{}x{}".format(*sides)


ImageSize = Annotated[str, AfterValidator(_image_size)]

if TYPE_CHECKING:
    Target = str
else:
    Target = Literal[("player", "expert", *PLAYERS)]


class ExportSettings(PromptSettings):
    prompt: str = ""
    """A built-in template's name, a file or a template's text. By default the run's, or the configuration's."""
    format: Literal["rollout", "chat", "episode"] = "rollout"
    """rollout has each decision's observation, action and reward. chat has its request and answer, for TRL's SFT
    trainer. episode has a whole episode as one chat."""
    target: Target = "player"
    """Whose action is to be learnt: the one that was played, or that of the expert or a scripted player."""
    answer: str | None = None
    """How an action is written, as in 'Action: {action}'. By default in <action> tags if the template asks for them."""
    only_successes: bool = False
    """Keep only the episodes that were won."""
    min_return: float | None = Field(default=None, allow_inf_nan=False)
    """Keep only the episodes with at least this return."""
    evaluation_tasks: bool = False
    """Keep the tasks that evaluation plays. By default they are left out."""
    validation: float = Field(default=0.1, ge=0, lt=1)
    """The share of a run's tasks that goes to the validation split."""
    image_size: ImageSize | None = None
    """Resize the frames to WxH."""

    @field_validator("answer")
    @classmethod
    def _has_a_place_for_the_action(cls, value: str | None) -> str | None:
        if value is not None and "{action}" not in value:
            raise ValueError("should hold {action}, as in 'Action: {action}'")
        return value


class PlaySettings(RealTimeSettings, SamplingSettings, BackendSettings, AgentChoice):
    """Who plays a configuration's episodes, and under which of the rules that it leaves open."""

    model: str | None = None
    """The player, as for a run: expert, a model, or python:MODULE:FACTORY."""
    seed: int = Field(default=2_000_000, ge=0, lt=2**31)
    """The first episode's game seed. Evaluation starts at 0, and under --protocol lagen at 1000000."""
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    """Episodes in flight, in place of num_envs."""
