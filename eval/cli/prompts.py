"""`agent-eval prompts`."""

import asyncio
import io
import json
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from ...agents.backends.wire import to_wire
from ...envs.built_in import WITHOUT_DATA
from ...envs.core import World
from ...envs.errors import InputError, did_you_mean
from ...envs.latency.delays import Delays, with_told_latency
from ...envs.process import EnvProcess
from ...envs.registry import make_world
from ...envs.settings import WorldSettings
from ...envs.terminal import plain, print_section, say, stdout
from ...prompts.catalog import AGENT_TEMPLATES, builtin_sources, description, read_template
from ...prompts.conversation import Conversation, Round
from ...prompts.messages import Message
from ...prompts.settings import PromptSettings
from ...prompts.template import Prompt
from ...prompts.variables import describe_variables
from ..analysis.runs import load_run
from ..config import RunConfig
from ..output.replay.requests import recorded_request
from ..play.plan import resolve_latency
from ..studies.protocols import with_protocol
from .flags import Switch, located


def prompts(
    name: str | None = None,
    /,
    *,
    env: str | None = None,
    prompt: str | None = None,
    protocol: str | None = None,
    examples: Path | None = None,
    task: str | None = None,
    step: int = 0,
    history: int | None = None,
    var: tuple[str, ...] = (),
    without: tuple[str, ...] = (),
    latency: str | None = None,
    observation: Literal["image", "text", "both"] | None = None,
    perturb: str | None = None,
    run: Path | None = None,
    repeat: int = 0,
    trial: int = 0,
    call: int | None = None,
    json: Switch = False,
) -> int:
    """List the built-in templates, or show the request that one makes of a real observation. No model is loaded.

    Args:
        name: A built-in template or a file to show. The same as --prompt.
        env: The environment. By default a built-in one that the template is for.
        prompt: A built-in template or a file to show.
        protocol: Show a request of this protocol.
        examples: A file of worked examples, for a template that shows any.
        task: The task's id. By default the first.
        step: The round to show, from 0. The rounds before it are played at random.
        history: Earlier rounds given to the template.
        var: A variable of your own template, as NAME=VALUE.
        without: A block of the template to leave out.
        latency: The action delay.
        observation: The frame, a text of what is in view, or both.
        perturb: How the game is changed.
        run: Show a request that was sent in this run folder.
        repeat: With --run, which play of the task.
        trial: With --run, which of the agent's trials, from 0.
        call: With --run, which call of the step, from 0. By default the one that gave the action.
        json: Print the messages as they go to a server, images included.
    """
    chosen = name or prompt
    if run:
        if any((chosen, protocol, examples, env, var, without, latency, observation, perturb)) or history is not None:
            raise InputError(
                "--run shows what was recorded, so it takes only --task, --repeat, --trial, --step, --call and --json."
            )
        _print_request(
            asyncio.run(recorded_request(load_run(located(run)), task, repeat, step, trial, call)), as_json=json
        )
    elif trial or call is not None:
        raise InputError("--trial and --call choose a request that was recorded, so they need --run.")
    elif chosen or protocol:
        given = {"prompt": chosen, "protocol": protocol, "examples": examples, "history": history, "env": env}
        given |= {"var": var or None, "without": without or None, "latency": latency, "observation": observation}
        given |= {"perturb": perturb}
        settings = {name: value for name, value in given.items() if value is not None}
        _print_request(_preview(settings, task, step), as_json=json)
    else:
        _print_catalog(env)
    return 0


def _print_catalog(env: str | None) -> None:
    for name in [env] if env else WITHOUT_DATA:
        world = make_world(WorldSettings(env=name))
        rows = []
        for template, source in builtin_sources(world).items():
            prompt = Prompt(template, world)
            uses, blocks = ", ".join(prompt.variables), ", ".join(prompt.blocks)
            rows.append((template, f"{description(source)}\nUses: {uses}\nBlocks: {blocks}"))
        print_section(f"Templates for {world.family}", rows)
        print_section(f"Variables in {world.family}", describe_variables(world).items())
    of_agents = ((file.stem, description(read_template(file))) for file in sorted(AGENT_TEMPLATES.iterdir()))
    print_section(f"Templates of the agents, in {AGENT_TEMPLATES}", of_agents)
    stdout.print("To see a request: agent-eval prompts NAME_OR_FILE --env ENV --step 2")


def _preview(given: Mapping[str, Any], task_id: str | None, step: int) -> list[Message]:
    """`given` are settings of a run."""
    if step < 0:
        raise InputError("--step should be 0 or more.")
    config = with_protocol(RunConfig.model_validate({"model": "any", "env": "", **given}))
    world = make_world(config.changed({"env": config.env or _env_for(config)}))
    prompt = Prompt.of(config, world)
    kept = {**world.defaults, **prompt.defaults}["history"] if config.history is None else config.history
    return asyncio.run(_play_until(world, prompt, task_id, step, Conversation(kept, config.keep_chat)))


def _env_for(settings: PromptSettings) -> str:
    """The first environment in which the template compiles."""
    problems = []
    for env in WITHOUT_DATA:
        try:
            Prompt.of(settings, make_world(WorldSettings(env=env)))
            return env
        except InputError as error:
            problems.append(f"In {env}: {error}")
    raise InputError("\n".join(["The template fits no environment; --env names the one to try.", *problems]))


async def _play_until(
    world: World, prompt: Prompt, task_id: str | None, step: int, chat: Conversation
) -> list[Message]:
    tasks = {task.id: task for task in world.tasks()}
    if task_id and task_id not in tasks:
        raise InputError(f"{world.settings.env} has no task {task_id!r}.{did_you_mean(task_id, tasks)}")
    draw = random.Random(0)
    task = tasks[task_id or next(iter(tasks))]
    delays = Delays(resolve_latency(world)).episode(task.id, repeat=0)
    async with EnvProcess(world) as env:
        observation = await env.reset(task)
        for index in range(step):
            action = observation.any_choice(draw)
            transition = await env.step(action, delays.expect(observation.tic or 0))
            if transition.ending:
                raise InputError(f"Random play ends this episode at step {index}. Choose a lower --step.")
            shown = prompt.render(
                with_told_latency(observation, 0, world.tics_per_s), index, chat.history, task_type=task.type
            )
            chat = chat.after(
                Round(index, observation, f"<action>{action or ''}</action>", action), chat.request(shown)
            )
            observation = transition.observation
    observation = with_told_latency(observation, delays.expect(observation.tic or 0), world.tics_per_s)
    return chat.request(prompt.render(observation, step, chat.history, task_type=task.type))


def _print_request(messages: list[Message], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(to_wire(messages), indent=2))
        return
    for message in messages:
        stdout.print(plain(f"--- {message.role} ---", "bold"))
        for part in message.parts:
            if isinstance(part, str):
                say(part)
            else:
                width, height = Image.open(io.BytesIO(part.frame.data)).size
                stdout.print(plain(f"[image of step {part.step}: {width}x{height} {part.frame.format}]", "cyan"))
        for call in message.tool_calls:
            say(f"[tool call: {call}]", "cyan")
