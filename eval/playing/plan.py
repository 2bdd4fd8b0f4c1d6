"""From a configuration to a checked plan. No model is loaded, so a sweep can check all its arms first."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

from ...agents.agent import Player
from ...agents.backends.choice import (
    check_model,
    choose_backend,
    player_kind,
    reads_only_text,
    reject_unused_settings,
    require_thinking_switch,
)
from ...agents.baselines import Scripted, make_baseline, require_expert, scripted_player
from ...agents.catalog import FoundAgent, find_agent
from ...agents.importing import split_spec
from ...agents.kind import AgentKind
from ...envs.contract import checked_tasks
from ...envs.core import Observation, Task, World
from ...envs.errors import InputError
from ...envs.latency.delays import with_told_latency
from ...envs.latency.modes import Latency, parse_latency, to_tics
from ...envs.metrics import known_metric, metrics_of
from ...envs.process import EnvProcess
from ...envs.registry import files_of_world, make_world
from ...envs.settings import WorldSettings
from ...envs.user_code import files_of
from ...prompts.agent_templates import AgentTemplates, load_agent_templates
from ...prompts.examples import Examples
from ...prompts.settings import PromptSettings
from ...prompts.template import Prompt
from ..config import RunConfig
from ..dashboards import check_dashboards
from ..protocols.applying import record_protocol, with_protocol
from ..record.folder import load_run
from ..record.manifest import Manifest
from ..record.protocol import ProtocolRecord
from .rollout import as_shown
from .sample import Sample, require_effect, require_examples, require_one_text, try_prompt

logger = logging.getLogger(__name__)

_OF_A_ROLLOUT = {"parser", *PromptSettings.model_fields}


@dataclass(frozen=True)
class Recorded:
    """What a run folder recorded. It stands in for files that may have changed since."""

    tasks: list[Task]
    template_sources: dict[str, str] | None
    latency_pool: dict[str, int] | None
    agent_templates: dict[str, str] = field(default_factory=dict)
    examples: Examples | None = None
    protocol: ProtocolRecord | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(
            [Task(task.id, task.split, sha256=task.game_sha256) for task in manifest.tasks],
            manifest.template and manifest.template.sources,
            manifest.latency_pool,
            manifest.agent_templates,
            manifest.template and manifest.template.examples,
            manifest.protocol,
        )


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    """With every default filled in but that of `concurrency`, which depends on the opened back end."""
    world: World
    tasks: list[Task]
    prompt: Prompt
    latency: Latency
    player: Player | Scripted | Sample
    """A baseline or a policy is ready to play. For a model there is a sample of what it will be sent."""
    fingerprint: str | None
    """It changes when the player's weights, script or code do. A server's cannot be seen."""
    recorded: Recorded | None
    agent: FoundAgent
    agent_templates: AgentTemplates
    protocol: ProtocolRecord | None

    def files(self) -> set[str]:
        """Those that the user's world, agent and policy have read in this process so far."""
        is_policy = player_kind(self.config.model) == "python"
        module = split_spec(self.config.model, "--model", "")[0] if is_policy else self.agent.module
        return files_of_world(self.world) | (files_of(module) if module else set())


class Planner:
    """Makes plans. Those with the same world or policy share the slow parts of the work."""

    def __init__(self) -> None:
        self._tasks: dict[WorldSettings, list[Task]] = {}
        self._openings: dict[WorldSettings, Observation] = {}
        self._policies: dict[tuple[object, ...], Player] = {}

    async def plan(self, config: RunConfig, recorded: Recorded | None = None) -> Plan:
        given, config = config, config if recorded else with_protocol(config)
        world = await _world_for_the_player(config)
        prompt = _prompt(config, world, recorded)
        protocol = recorded.protocol if recorded else record_protocol(config, prompt)
        defaults = {**world.defaults, **prompt.defaults}
        open_settings = {name: value for name, value in defaults.items() if getattr(config, name) is None}
        config = config.model_copy(update={**open_settings, **dict(world.settings), **_judging(config, world)})
        latency = resolve_latency(config.latency, recorded.latency_pool if recorded else None)
        check_dashboards(config)
        _require_consistent(config, latency)
        if not recorded and world.settings not in self._tasks:
            self._tasks[world.settings] = checked_tasks(world)
        tasks = list(map(world.find, recorded.tasks)) if recorded else self._tasks[world.settings]
        if config.expert_labels and config.teacher == "expert":
            require_expert(world, tasks, "--expert-labels")

        if (kind := player_kind(config.model)) != "model":
            reject_unused_settings(config, kind)
        if config.blind_control and (config.blind or kind == "baseline"):
            raise InputError("--blind-control is for a model or a policy that sees. Leave it out, or --blind.")
        found = find_agent(config.agent)
        if recorded:
            templates = AgentTemplates(recorded.agent_templates, world)
        else:
            templates = load_agent_templates(found.kind.templates, config.agent_templates, world)

        if kind != "model":
            if kind == "python":
                _require_no_queue(config, latency)
            agent = make_baseline(config.model, world, tasks) or self._policy(config)
            fingerprint = agent.info.fingerprint
            return Plan(config, world, tasks, prompt, latency, agent, fingerprint, recorded, found, templates, protocol)

        config = config.model_copy(update=choose_backend(config, found.kind.uses_tools))
        if config.backend == "transformers":
            _require_no_queue(config, latency)
        opening = await self._opening(world, tasks[0])
        sample = try_prompt(config, prompt, tasks[0], opening, agent_shows_history=found.kind.uses_tools)
        if config.agent == "single" and not recorded:  # Another may show the history or the delay by itself.
            require_effect(given, prompt)
        if config.decode == "free" and config.reasoning is not None:
            raise InputError("--reasoning and --no-reasoning are for --decode constrained or score. Leave it out.")
        if config.decode != "free" and config.reasoning is None:
            config = config.model_copy(update={"reasoning": sample.mentions("<think>")})
        _require_fitting_agent(config, latency, found.kind, prompt)
        require_examples(prompt, tasks)
        if config.completions:
            require_one_text(config, sample, found.kind.uses_tools)
        if config.decode == "free" and config.parser == "strict":
            _require_closing_tag(config)
        if config.cache and latency.timed:
            logger.warning("The reply cache is off, because --latency %s times the model.", latency.mode)
            config = config.model_copy(update={"cache": None})
        fingerprint = check_model(config, sample.has_images, found.kind.uses_tools)
        if config.thinking is not None and not recorded:
            await require_thinking_switch(config)
        return Plan(config, world, tasks, prompt, latency, sample, fingerprint, recorded, found, templates, protocol)

    async def plan_rollouts(self, config: RunConfig) -> Plan:
        """For a configuration whose baseline stands in for a player from outside."""
        plan = await self.plan(config.model_copy(update=_of_a_rollout(config)))
        if plan.latency.timed:
            raise InputError(f"The latency {plan.latency.mode} needs a run, which times the model. Give it in tics.")
        try_prompt(plan.config, plan.prompt, plan.tasks[0], await self._opening(plan.world, plan.tasks[0]))
        return plan

    async def _opening(self, world: World, task: Task) -> Observation:
        if world.settings not in self._openings:
            async with EnvProcess(world) as env:
                self._openings[world.settings] = as_shown(with_told_latency(await env.reset(task), 0), world.settings)
        return self._openings[world.settings]

    def _policy(self, config: RunConfig) -> Player:
        from ...agents.policy import load_policy

        key = (config.model, config.checkpoint, config.deterministic)
        if key not in self._policies:
            self._policies[key] = load_policy(config)
        return self._policies[key]


async def _world_for_the_player(config: RunConfig) -> World:
    world = make_world(config)
    open_choice = world.settings.observation and not config.observation and player_kind(config.model) == "model"
    if open_choice and await reads_only_text(config):
        logger.info("%s reads only text, so it gets --observation text.", config.model)
        return make_world(config.model_copy(update={"observation": "text"}))
    return world


def _prompt(config: RunConfig, world: World, recorded: Recorded | None) -> Prompt:
    if recorded and not recorded.template_sources:  # The player reads none, and its file may be gone.
        return Prompt("default", world)
    if recorded:
        return Prompt.of(config, world, recorded.template_sources, recorded.examples)
    return Prompt.of(config, world)


def _of_a_rollout(config: RunConfig) -> dict[str, object]:
    """A protocol's prompt and parser, which the baseline that stands in would not get."""
    of_a_model = with_protocol(config, has_model=True)
    return {name: getattr(of_a_model, name) for name in of_a_model.model_fields_set & _OF_A_ROLLOUT}


def _judging(config: RunConfig, world: World) -> dict[str, object]:
    """The settings for labels and verdicts, checked against the world."""
    if config.teacher != "expert":
        scripted_player(config.teacher, world)
    decide_by = config.decide_by and known_metric(config.decide_by, metrics_of(world), world.has_success)
    return {"expert_labels": config.expert_labels or config.teacher != "expert", "decide_by": decide_by}


def resolve_latency(given: int | str | None, pool: dict[str, int] | None = None) -> Latency:
    """In recorded mode without a `pool`, this reads the times of the earlier run."""
    latency = parse_latency(given or 0)
    if latency.run is None:
        return latency
    if pool:
        return replace(latency, values=tuple(sorted(map(int, Counter(pool).elements()))))
    steps = (step for episode in load_run(latency.run).episodes() for step in episode.steps)
    tics = sorted(to_tics(step.model_s) for step in steps if step.model_s is not None)
    if not tics:
        raise InputError(f"{latency.run} has no recorded times. Name a run that a model or a policy played.")
    return replace(latency, values=tuple(tics))


def _require_fitting_agent(config: RunConfig, latency: Latency, kind: AgentKind, prompt: Prompt) -> None:
    if unused := next((name for name in kind.prompt_variables if name not in prompt.variables), None):
        raise InputError(
            f"--agent {config.agent} needs a template that uses {unused}, and {prompt.name} does not. "
            "Start from protocol_reflexion, or use --agent reflexion:N."
        )
    for check in kind.checks:
        check(config)
    if latency.mode == "realtime" and config.capacity != 1 and not kind.stateless:
        raise InputError(
            f"--agent {config.agent} decides each turn after the one before it, so --latency realtime needs "
            "--capacity 1. Add that, or use --latency measured."
        )


def _require_closing_tag(config: RunConfig) -> None:
    if lost := next((stop for stop in config.stop if stop in "</action>" or stop.startswith("</action")), None):
        raise InputError(
            f"--stop {lost!r} ends each reply before the </action> that --parser strict needs. "
            "Leave out that --stop, or use --parser lenient."
        )


def _require_consistent(config: RunConfig, latency: Latency) -> None:
    if config.ray_workers and not config.ray:
        raise InputError("--ray-workers has no meaning without --ray. Add --ray auto, or leave it out.")
    if config.ray and latency.timed:
        raise InputError(f"--latency {latency.mode} times one machine, so it does not go with --ray. Leave it out.")
    if config.requests_per_minute and latency.mode == "realtime":
        raise InputError("The game would run on while --requests-per-minute holds a request. Use --latency measured.")
    if latency.mode == "realtime" and (config.early_end or config.keep_chat):
        raise InputError("--early-end and --keep-chat do not go with --latency realtime. Use --latency measured.")
    prices = (config.prompt_price, config.reply_price)
    if None in prices and {*prices, config.cached_price} != {None}:
        raise InputError("A cost needs both --prompt-price and --reply-price. Give the missing one, even if it is 0.")


def _require_no_queue(config: RunConfig, latency: Latency) -> None:
    """For players in this process. Our own queue would run the game's clock against them."""
    if latency.mode == "realtime" and (config.capacity != 1 or (config.concurrency or 1) > 1):
        raise InputError(
            "Requests to this player wait for each other, so --latency realtime needs --capacity 1 and "
            "--concurrency 1. Use --latency measured, or serve the model."
        )
