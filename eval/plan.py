"""From a configuration to a checked plan and a ready player. Cheap checks come first and the model last."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from ..agents.backends.choice import choose_backend, open_backend, reject_unused_settings
from ..agents.baselines import make_baseline
from ..agents.core import Agent
from ..agents.model_agent import ModelAgent
from ..envs.core import Task, World
from ..envs.errors import InputError
from ..envs.latency.delays import Delays, with_told_latency
from ..envs.latency.modes import Latency, parse_latency, to_tics
from ..envs.process import EnvProcess
from ..envs.registry import make_world
from ..prompts.template import Prompt
from ..prompts.variables import Round
from .config import RunConfig
from .record.folder import load_run
from .traffic import Traffic

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    """With every default filled in."""
    world: World
    tasks: list[Task]
    prompt: Prompt
    agent: Agent
    delays: Delays
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def episode_count(self) -> int:
        return len(self.tasks) * self.config.repeats


@asynccontextmanager
async def open_plan(config: RunConfig) -> AsyncIterator[Plan]:
    world = make_world(config)
    prompt = Prompt.of(config, world)
    defaults = {**world.defaults, **prompt.defaults}
    open_settings = {name: value for name, value in defaults.items() if getattr(config, name) is None}
    config = config.model_copy(update={**open_settings, **dict(world.settings)})
    delays = Delays(resolve_latency(config.latency), config.told_tics)
    tasks = world.tasks()

    def plan_for(agent: Agent) -> Plan:
        alone = config.watch or delays.latency.timed
        concurrency = config.concurrency or (1 if alone else agent.concurrency)
        return Plan(config.model_copy(update={"concurrency": concurrency}), world, tasks, prompt, agent, delays)

    if baseline := make_baseline(config.model, world.action_kind, tasks):
        reject_unused_settings(config, "baseline")
        yield plan_for(baseline)
    elif config.model.partition(":")[0].strip().lower() == "python":
        from ..agents.policy import load_policy

        reject_unused_settings(config, "python")
        _require_no_queue(config, delays.latency)
        yield plan_for(load_policy(config, world.action_kind))
    else:
        config = config.model_copy(update=choose_backend(config))
        if config.backend == "transformers":
            _require_no_queue(config, delays.latency)
        images, text = await _try_prompt(config, prompt, world, tasks[0])
        if config.decode != "free" and config.reasoning is None:
            config = config.model_copy(update={"reasoning": "<think>" in text})
        async with open_backend(config, images) as backend:
            history, tagged = config.history or 0, "<action>" in text
            yield plan_for(ModelAgent(prompt, backend, world.action_kind, config, history, tagged))


def resolve_latency(given: int | str | None) -> Latency:
    """In recorded mode, this reads the times of the earlier run."""
    latency = parse_latency(given or 0)
    if latency.run is None:
        return latency
    steps = (step for episode in load_run(latency.run).episodes() for step in episode.steps)
    tics = sorted(to_tics(step.model_s) for step in steps if step.model_s is not None)
    if not tics:
        raise InputError(f"{latency.run} has no recorded times. Name a run that a model or a policy played.")
    return replace(latency, values=tuple(tics))


def _require_no_queue(config: RunConfig, latency: Latency) -> None:
    """For players that answer one request at a time. Our own queue would run the game's clock against them."""
    if latency.mode == "realtime" and (config.capacity != 1 or (config.concurrency or 1) > 1):
        raise InputError(
            "This player answers one request at a time, so --latency realtime needs --capacity 1 and "
            "--concurrency 1. Use --latency measured, or serve the model."
        )


async def _try_prompt(config: RunConfig, prompt: Prompt, world: World, task: Task) -> tuple[bool, str]:
    """Render a real observation without and with earlier rounds. Returns whether it has images, and its text."""
    async with EnvProcess(world) as env:
        observation = with_told_latency(await env.reset(task), 0)
    action = observation.choices[0]
    earlier = [Round(step, observation, action, action) for step in range(min(config.history or 0, 3))]
    messages = prompt.render(observation, 0, []) + prompt.render(observation, max(len(earlier), 1), earlier)
    images = any(message.pictures for message in messages)
    if observation.frame and not images:
        logger.warning("The template %s has no {{ image }}, so the model plays blind.", prompt.name)
    if config.history and "history" not in prompt.variables:
        logger.warning("The template %s does not use history, so the model sees no earlier round.", prompt.name)
    if config.told_latency is not None and not {"latency", "latency_ms"} & set(prompt.variables):
        logger.warning("The template %s states no latency, so --told-latency does nothing. Try mixed.", prompt.name)
    return images, "".join(message.text for message in messages)
