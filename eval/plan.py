"""From a configuration to a checked plan and a ready player. Cheap checks come first and the model last."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ..agents.backends.choice import choose_backend, open_backend, reject_unused_settings
from ..agents.baselines import make_baseline
from ..agents.core import Agent
from ..agents.model_agent import ModelAgent
from ..envs.core import Task, World
from ..envs.process import EnvProcess
from ..envs.registry import make_world
from ..prompts.template import Prompt
from ..prompts.variables import Round
from .config import RunConfig

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    """With every default filled in."""
    world: World
    tasks: list[Task]
    prompt: Prompt
    agent: Agent

    @property
    def episode_count(self) -> int:
        return len(self.tasks) * self.config.repeats


@asynccontextmanager
async def open_plan(config: RunConfig) -> AsyncIterator[Plan]:
    world = make_world(config)
    prompt = Prompt(config.prompt, world)
    defaults = {**world.defaults, **prompt.defaults}
    open_settings = {name: value for name, value in defaults.items() if getattr(config, name) is None}
    config = config.model_copy(update={**open_settings, **dict(world.settings)})
    tasks = world.tasks()

    def plan_for(agent: Agent) -> Plan:
        concurrency = config.concurrency or (1 if config.watch else agent.concurrency)
        return Plan(config.model_copy(update={"concurrency": concurrency}), world, tasks, prompt, agent)

    if baseline := make_baseline(config.model, world.action_kind, tasks):
        reject_unused_settings(config, "baseline")
        yield plan_for(baseline)
        return
    config = config.model_copy(update=choose_backend(config))
    history = config.history or 0
    images = await _try_prompt(prompt, world, tasks[0], history)
    async with open_backend(config, history, images) as backend:
        yield plan_for(ModelAgent(prompt, backend, world.action_kind, strict=config.parser == "strict"))


async def _try_prompt(prompt: Prompt, world: World, task: Task, history: int) -> bool:
    """Render a real observation without and with earlier rounds. Returns whether the prompt sends images."""
    async with EnvProcess(world) as env:
        observation = await env.reset(task)
    action = observation.choices[0]
    earlier = [Round(step, observation, action, action) for step in range(min(history, 3))]
    messages = prompt.render(observation, 0, []) + prompt.render(observation, max(len(earlier), 1), earlier)
    images = any(message.pictures for message in messages)
    if observation.frame and not images:
        logger.warning("The template %s has no {{ image }}, so the model plays blind.", prompt.name)
    if history and "history" not in prompt.variables:
        logger.warning("The template %s does not use history, so the model sees no earlier round.", prompt.name)
    return images
