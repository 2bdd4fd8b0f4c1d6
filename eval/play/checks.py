"""What must hold of a resolved configuration, and of its template on a real observation, before anything is played."""

import codecs
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...agents.backends.choice import reject_unused_settings
from ...agents.baselines import require_expert, scripted_player
from ...agents.kind import AgentKind
from ...agents.player import player_kind
from ...envs.core import Observation, Task, World
from ...envs.errors import InputError
from ...envs.latency.modes import Latency
from ...prompts.conversation import Round
from ...prompts.examples import example_values
from ...prompts.messages import Message
from ...prompts.template import Prompt
from ..config import RunConfig
from ..output.dashboards import check_dashboards

logger = logging.getLogger(__name__)

_PREVIEW_ROUNDS = 3
_OF_HISTORY = {"history", "action_history", "history_length", "stripped_history"}


@dataclass(frozen=True)
class Preview:
    """A template's requests on a real observation, in the first round and after `rounds` earlier ones."""

    first: list[Message]
    later: list[Message]
    rounds: int

    @property
    def has_images(self) -> bool:
        return any(message.pictures for message in self.first + self.later)

    def mentions(self, text: str) -> bool:
        return any(text in message.text for message in self.first + self.later)


def check_settings(config: RunConfig, world: World, tasks: Sequence[Task], latency: Latency) -> None:
    """For any player."""
    check_dashboards(config)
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
    if config.teacher != "expert":
        scripted_player(config.teacher, world)
    elif config.expert_labels:
        require_expert(world, tasks, "--expert-labels")
    if (kind := player_kind(config.model)) != "model":
        reject_unused_settings(config, kind)
    if kind == "python":
        _require_no_queue(config, latency)
        if latency.mode == "tokens":
            raise InputError("A policy writes no tokens, so --latency tokens would cost it nothing. Use measured.")
    if config.blind_control and (config.blind or kind == "baseline"):
        raise InputError("--blind-control is for a model or a policy that sees. Leave it out, or --blind.")


def check_model_settings(
    config: RunConfig, given: RunConfig | None, prompt: Prompt, preview: Preview, kind: AgentKind, tasks: Sequence[Task]
) -> None:
    """`given` is the configuration of a new run, with no default filled in."""
    if config.backend == "transformers":
        _require_no_queue(config, prompt.world.latency)
    if given and config.agent == "single":  # Another may show the history or the delay by itself.
        _require_effect(given, prompt)
    if config.decode == "free" and config.reasoning is not None:
        raise InputError("--reasoning and --no-reasoning are for --decode constrained or score. Leave it out.")
    if unused := next((name for name in kind.prompt_variables if name not in prompt.variables), None):
        raise InputError(
            f"--agent {config.agent} needs a template that uses {unused}, and {prompt.name} does not. "
            "Start from protocol_reflexion, or use --agent reflexion:N."
        )
    for check in kind.checks:
        check(config)
    if prompt.world.latency.mode == "realtime" and config.capacity != 1 and not kind.stateless:
        raise InputError(
            f"--agent {config.agent} decides each turn after the one before it, so --latency realtime needs "
            "--capacity 1. Add that, or use --latency measured."
        )
    _require_examples(prompt, tasks)
    if config.completions:
        _require_one_text(config, preview, kind.uses_tools)
    if config.decode == "free" and config.parser == "strict" and (lost := config.stop_in_closing_tag):
        raise InputError(
            f"--stop {lost!r} ends each reply before the </action> that --parser strict needs. "
            "Leave out that --stop, or use --parser lenient."
        )


def _require_no_queue(config: RunConfig, latency: Latency) -> None:
    """For players in this process. Our own queue would run the game's clock against them."""
    if latency.mode == "realtime" and (config.capacity != 1 or (config.concurrency or 1) > 1):
        raise InputError(
            "Requests to this player wait for each other, so --latency realtime needs --capacity 1 and "
            "--concurrency 1. Use --latency measured, or serve the model."
        )


def try_prompt(
    config: RunConfig, prompt: Prompt, task: Task, observation: Observation, agent_shows_history: bool = False
) -> Preview:
    """Raises `InputError` for a template that fails, or that would leave the model blind by mistake."""
    action, rounds = next(iter(observation.choices), "..."), min(config.history or 0, _PREVIEW_ROUNDS)
    earlier = [Round(step, observation, action, action) for step in range(rounds)]
    first = prompt.render(observation, 0, [], task_type=task.type)
    preview = Preview(first, prompt.render(observation, max(rounds, 1), earlier, task_type=task.type), rounds)
    require_observation(prompt, observation)
    if observation.frame:
        unseen = not preview.has_images and "has no {{ image }}"
    elif config.observation == "text":
        shown = preview.mentions(observation.text or "") or set(prompt.world.text_variables) & set(prompt.variables)
        unseen = not shown and "has no {{ image }} or {{ observation }}"
    else:
        unseen = _ignores_text(prompt, task, observation, preview, earlier) and "does not show the current observation"
    if config.decode != "free" and not observation.choices:
        raise InputError(
            f"--decode {config.decode} chooses among listed actions, and {config.env} lists none. Leave it out."
        )
    if unseen:
        without = "".join(f" without {block}" for block in config.without)
        logger.warning("The template %s%s %s, so the model plays blind.", prompt.name, without, unseen)
    if config.history and not (agent_shows_history or _OF_HISTORY & set(prompt.variables)):
        logger.warning("The template %s does not use history, so the model sees no earlier round.", prompt.name)
    return preview


def _require_effect(given: RunConfig, prompt: Prompt) -> None:
    """Of the flags that only a template can act on. `given` has no default filled in."""
    if given.told_latency is not None and not {"latency", "latency_ms"} & set(prompt.variables):
        raise InputError(
            f"The template {prompt.name} states no latency, so --told-latency would do nothing. "
            "Leave it out, or use --prompt mixed."
        )
    if given.history and not _OF_HISTORY & set(prompt.variables):
        raise InputError(
            f"The template {prompt.name} does not use history, so --history would do nothing. "
            "Leave it out, or use a template that does, such as frames."
        )


def require_observation(prompt: Prompt, observation: Observation) -> None:
    """A blind player is also a control: Jinja may leave out the frame, or show only earlier rounds, and so may a block
    that is left out. A run that has begun goes on as it began.
    """
    world, used = prompt.world, set(prompt.variables)
    if observation.frame or world.settings.observation:
        wanted, shown = "image", "image" in used or observation.text is not None or not prompt.has_format_string
    else:
        changing = {*world.variables, "current_observation", "stripped_observation"} - set(world.constant_variables)
        earlier = set() if prompt.has_format_string else {"history"}
        wanted, shown = "observation", bool(used & (changing | earlier)) or "observation" not in world.variables
    if not (shown or prompt.recorded):
        others = ", ".join(f"{{{{ {name} }}}}" for name in prompt.variables)
        raise InputError(
            f"The template {prompt.name} never shows the observation{f', only {others}' if others else ''}. "
            f"Add {{{{ {wanted} }}}}, or {{{wanted}}} in a format string. "
            "For a blind control, put it in a block and pass --without."
        )


def _require_examples(prompt: Prompt, tasks: Sequence[Task]) -> None:
    """That the template shows those of `--examples`, and finds some for every task."""
    if not prompt.examples:
        return
    if not (used := {"examples", "example_turns"} & set(prompt.variables)):
        raise InputError(f"The template {prompt.name} shows no examples from a file. Leave out --examples.")
    for task_type in dict.fromkeys(task.type for task in tasks):
        if not any(example_values(prompt.examples, task_type)[name] for name in used):
            form = "a text, as ReAct's" if "examples" in used else "a list of turns, as AgentBench's"
            raise InputError(
                f"--examples has none that {prompt.name} can show for the type {task_type}. Add one that is {form}."
            )
    if not prompt.recorded and (doubt := prompt.world.doubt_about_examples(str(prompt.examples), tasks[0])):
        raise InputError(doubt)


def _require_one_text(config: RunConfig, preview: Preview, uses_tools: bool) -> None:
    """For `--completions`, which has no roles and no chat template."""
    obstacles = {
        "a template with several messages": max(len(preview.first), len(preview.later)) > 1,
        "images": preview.has_images,
        "--keep-chat": config.keep_chat,
        f"--agent {config.agent}": uses_tools,
        f"--decode {config.decode}": config.decode != "free",
        "--thinking or --no-thinking": config.thinking is not None,
        "--reasoning-effort": config.reasoning_effort is not None,
    }
    if obstacle := next((name for name, found in obstacles.items() if found), None):
        raise InputError(
            f"--completions sends one plain text, so it does not go with {obstacle}. "
            "Change that, or pass --no-completions to send a chat."
        )


def _ignores_text(prompt: Prompt, task: Task, observation: Observation, preview: Preview, earlier: list[Round]) -> bool:
    """Whether a template that could show the game's text sends the same for another text."""
    if set(prompt.variables) & set(prompt.world.variables) - {"observation", *prompt.world.constant_variables}:
        return False
    other = replace(observation, text=f"? {codecs.encode(observation.text or '', 'rot13')} ?")
    try:
        return prompt.render(other, max(preview.rounds, 1), earlier, task_type=task.type) == preview.later
    except InputError:  # It takes the text apart.
        return False
