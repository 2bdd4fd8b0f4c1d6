"""Trying a template on a real observation, before any request is made."""

import logging
from dataclasses import dataclass

from ...envs.core import Observation, Task
from ...prompts.messages import Message
from ...prompts.template import Prompt
from ...prompts.variables import Round
from ..config import RunConfig

logger = logging.getLogger(__name__)

_SAMPLE_ROUNDS = 3


@dataclass(frozen=True)
class Sample:
    """A template's requests on a real observation, in the first round and after `rounds` earlier ones."""

    first: list[Message]
    later: list[Message]
    rounds: int

    @property
    def has_images(self) -> bool:
        return any(message.pictures for message in self.first + self.later)

    def mentions(self, text: str) -> bool:
        return any(text in message.text for message in self.first + self.later)


def try_prompt(config: RunConfig, prompt: Prompt, task: Task, observation: Observation) -> Sample:
    action, rounds = observation.choices[0], min(config.history or 0, _SAMPLE_ROUNDS)
    earlier = [Round(step, observation, action, action) for step in range(rounds)]
    first = prompt.render(observation, 0, [], task_type=task.type)
    sample = Sample(first, prompt.render(observation, max(rounds, 1), earlier, task_type=task.type), rounds)
    if observation.frame and not sample.has_images:
        without = "".join(f" without {block}" for block in config.without)
        logger.warning("The template %s%s has no {{ image }}, so the model plays blind.", prompt.name, without)
    if config.history and "history" not in prompt.variables:
        logger.warning("The template %s does not use history, so the model sees no earlier round.", prompt.name)
    if config.told_latency is not None and not {"latency", "latency_ms"} & set(prompt.variables):
        logger.warning("The template %s states no latency, so --told-latency does nothing. Try mixed.", prompt.name)
    return sample
