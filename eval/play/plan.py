"""Resolving a configuration into a plan. No model is loaded, so a sweep can plan all its arms first."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...agents.backends.choice import check_model, choose_backend, reads_only_text, require_thinking_switch
from ...agents.baselines import make_baseline
from ...agents.catalog import FoundAgent, find_agent
from ...agents.memory.catalog import find_memory
from ...agents.player import Player, player_kind
from ...agents.settings import NO_MEMORY
from ...envs.contract import checked_tasks
from ...envs.core import Observation, Task, World
from ...envs.errors import InputError
from ...envs.latency.delays import with_told_latency
from ...envs.latency.modes import Latency, to_tics
from ...envs.latency.traces import read_trace
from ...envs.metrics import known_metric
from ...envs.plugins import Plugin, in_a_module
from ...envs.process import EnvProcess
from ...envs.registry import files_of_world, make_world
from ...envs.settings import WorldSettings
from ...envs.user_code import files_of
from ...prompts.agent_templates import AgentTemplates, load_agent_templates
from ...prompts.examples import Examples
from ...prompts.settings import PromptSettings
from ...prompts.template import Prompt
from ..config import RunConfig
from ..record.manifest import Manifest, ProtocolRecord
from ..record.times import decision_times_s
from ..studies.protocols import record_protocol, with_protocol
from .checks import Preview, check_model_settings, check_settings, try_prompt
from .memory_plan import MemoryPlan, memory_defaults, plan_memory
from .rollout import as_shown

logger = logging.getLogger(__name__)

_OF_A_ROLLOUT = {"parser", *PromptSettings.model_fields}


@dataclass(frozen=True)
class RecordedInputs:
    """What a run folder recorded. It stands in for files that may have changed since."""

    tasks: list[Task]
    template_sources: dict[str, str] | None
    delays_tics: Sequence[int]
    agent_templates: dict[str, str] = field(default_factory=dict)
    examples: Examples | None = None
    protocol: ProtocolRecord | None = None
    split_sizes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(
            [Task(task.id, task.split, sha256=task.game_sha256) for task in manifest.tasks],
            manifest.template and manifest.template.sources,
            manifest.delays_tics,
            manifest.agent_templates,
            manifest.template and manifest.template.examples,
            manifest.protocol,
            manifest.world.split_sizes,
        )


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    """With every default filled in but that of `concurrency`, which depends on the opened back end."""
    world: World
    tasks: list[Task]
    prompt: Prompt
    latency: Latency
    recorded: RecordedInputs | None
    agent: FoundAgent
    agent_templates: AgentTemplates
    protocol: ProtocolRecord | None
    memory: MemoryPlan | None
    player: Player | None = None
    """A baseline or a policy. A model becomes one when it is loaded."""
    preview: Preview | None = None
    """What a model will be sent."""
    fingerprint: str | None = None
    """It changes when the player's weights, script or code do. A server's cannot be seen."""

    def files(self) -> set[str]:
        """Those that the user's world, agent, memory and policy have read in this process so far."""
        plugins = (_policy_of(self.config), self.agent.plugin, self.memory and self.memory.found.plugin)
        return files_of_world(self.world).union(*(files_of(plugin.module) for plugin in plugins if plugin))


class Planner:
    """Makes plans. Those with the same world or policy share the slow parts of the work."""

    def __init__(self) -> None:
        self._tasks: dict[WorldSettings, list[Task]] = {}
        self._openings: dict[WorldSettings, Observation] = {}
        self._policies: dict[tuple[object, ...], Player] = {}

    async def plan(self, config: RunConfig, recorded: RecordedInputs | None = None) -> Plan:
        plan = await self._resolve(config, recorded)
        check_settings(plan.config, plan.world, plan.tasks, plan.latency)
        if player_kind(config.model) != "model":
            player = self._policy(plan.config) or make_baseline(config.model, plan.world, plan.tasks)
            return replace(plan, player=player, fingerprint=player.info.fingerprint)
        plan, kind = await self._resolve_model(plan), plan.agent.kind
        assert plan.preview
        check_model_settings(plan.config, None if recorded else config, plan.prompt, plan.preview, kind, plan.tasks)
        fingerprint = check_model(plan.config, plan.preview.has_images, kind.uses_tools)
        if plan.config.thinking is not None and not recorded:
            await require_thinking_switch(plan.config)
        return replace(plan, fingerprint=fingerprint)

    async def plan_rollouts(self, config: RunConfig, timed: bool = False) -> Plan:
        """For a configuration whose baseline stands in for a player from outside. It gets a model's protocol.

        If it is `timed`, its real delay can be charged.
        """
        of_a_model = with_protocol(config, has_model=True)
        shared = {name: getattr(of_a_model, name) for name in of_a_model.model_fields_set & _OF_A_ROLLOUT}
        plan = await self.plan(config.changed(shared))
        if plan.latency.is_the_players and not (timed and plan.latency.timed):
            raise InputError(f"The latency {plan.latency.mode} needs a run, which calls the model. Give it in tics.")
        await self._preview(plan)
        return plan

    async def _resolve(self, config: RunConfig, recorded: RecordedInputs | None) -> Plan:
        """All that does not depend on a model's back end."""
        config = config if recorded else with_protocol(config)
        world = await _world_for_the_player(config)
        prompt = _prompt(config, world, recorded)
        protocol = recorded.protocol if recorded else record_protocol(config, prompt)
        defaults = {**world.defaults, **prompt.defaults}
        values = {name: value for name, value in defaults.items() if getattr(config, name) is None}
        values["expert_labels"] = config.expert_labels or config.teacher != "expert"
        values["decide_by"] = config.decide_by and known_metric(config.decide_by, world.metric_names)
        config = config.changed(values | memory_defaults(config) | dict(world.settings))
        if not recorded and world.settings not in self._tasks:
            self._tasks[world.settings] = checked_tasks(world)
        tasks = list(map(world.find, recorded.tasks)) if recorded else self._tasks[world.settings]
        latency, agent = (
            resolve_latency(world, recorded.delays_tics if recorded else ()),
            find_agent(config.agent, config.agent_set),
        )
        found = find_memory(config) if config.memory != NO_MEMORY and player_kind(config.model) == "model" else None
        if recorded:
            templates = AgentTemplates(recorded.agent_templates, world)
        else:
            templates = load_agent_templates(
                {**(found.templates if found else {}), **agent.kind.templates}, config.agent_templates, world
            )
        memory = found and plan_memory(config, found, tasks, templates.text)
        return Plan(config, world, tasks, prompt, latency, recorded, agent, templates, protocol, memory)

    async def _resolve_model(self, plan: Plan) -> Plan:
        config = plan.config
        values: dict[str, Any] = choose_backend(config, plan.agent.kind.uses_tools)
        preview = await self._preview(plan)
        if config.decode != "free" and config.reasoning is None:
            values["reasoning"] = preview.mentions("<think>")
        if config.cache and plan.latency.timed:
            logger.warning("The reply cache is off, because --latency %s times the model.", plan.latency.mode)
            values["cache"] = None
        return replace(plan, config=config.changed(values), preview=preview)

    async def _preview(self, plan: Plan) -> Preview:
        world, task = plan.world, plan.tasks[0]
        if world.settings not in self._openings:
            async with EnvProcess(world) as env:
                opening = with_told_latency(await env.reset(task), 0, world.tics_per_s)
                self._openings[world.settings] = as_shown(opening, world.settings)
        shows_history = plan.agent.kind.uses_tools
        return try_prompt(plan.config, plan.prompt, task, self._openings[world.settings], shows_history)

    def _policy(self, config: RunConfig) -> Player | None:
        key = (config.model, config.checkpoint, config.deterministic)
        if key not in self._policies and (plugin := _policy_of(config)):
            from ...agents.policy import load_policy

            self._policies[key] = load_policy(plugin, config)
        return self._policies.get(key)


def _policy_of(config: RunConfig) -> Plugin | None:
    is_policy = player_kind(config.model) == "python"
    return in_a_module(config.model, "--model", "python:examples.linear_policy:load") if is_policy else None


async def _world_for_the_player(config: RunConfig) -> World:
    world = make_world(config)
    open_choice = world.settings.observation and not config.observation and player_kind(config.model) == "model"
    if open_choice and await reads_only_text(config):
        logger.info("%s reads only text, so it gets --observation text.", config.model)
        return make_world(config.changed({"observation": "text"}))
    return world


def _prompt(config: RunConfig, world: World, recorded: RecordedInputs | None) -> Prompt:
    if recorded and not recorded.template_sources:  # The player reads none, and its file may be gone.
        return Prompt("default", world)
    if recorded:
        return Prompt.of(config, world, recorded.template_sources, recorded.examples)
    return Prompt.of(config, world)


def resolve_latency(world: World, on_record: Sequence[int] = ()) -> Latency:
    """In recorded and trace modes, this reads the delays unless they are `on_record`."""
    latency = world.latency
    if latency.run is None:
        return latency
    source = Path(latency.run)
    if on_record:
        tics = on_record
    elif latency.mode == "trace" and not source.is_dir():
        tics = read_trace(source, latency.tics_per_s)
    elif not (tics := [to_tics(seconds, latency.tics_per_s) for seconds in decision_times_s(source)]):
        raise InputError(f"{latency.run} has no recorded times. Name a run that a model or a policy played.")
    return replace(latency, values=tuple(tics if latency.mode == "trace" else sorted(tics)))
