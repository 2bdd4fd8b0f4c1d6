"""Trying a template on a real observation, before any request is made."""

import codecs
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...envs.core import Observation, Task
from ...envs.errors import InputError
from ...prompts.conversation import Round
from ...prompts.examples import example_values
from ...prompts.messages import Message
from ...prompts.template import Prompt
from ..config import RunConfig

logger = logging.getLogger(__name__)

_SAMPLE_ROUNDS = 3
_OF_HISTORY = {"history", "action_history", "history_length", "stripped_history"}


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


def try_prompt(
    config: RunConfig, prompt: Prompt, task: Task, observation: Observation, *, agent_shows_history: bool = False
) -> Sample:
    """Raises `InputError` for a template that fails, or that would leave the model blind by mistake."""
    action, rounds = observation.choices[0], min(config.history or 0, _SAMPLE_ROUNDS)
    earlier = [Round(step, observation, action, action) for step in range(rounds)]
    first = prompt.render(observation, 0, [], task_type=task.type)
    sample = Sample(first, prompt.render(observation, max(rounds, 1), earlier, task_type=task.type), rounds)
    require_observation(prompt, observation)
    if observation.frame:
        unseen = not sample.has_images and "has no {{ image }}"
    elif config.observation == "text":
        shown = sample.mentions(observation.text or "") or set(prompt.world.text_variables) & set(prompt.variables)
        unseen = not shown and "has no {{ image }} or {{ observation }}"
    else:
        unseen = _ignores_text(prompt, task, observation, sample, earlier) and "does not show the current observation"
    if unseen:
        without = "".join(f" without {block}" for block in config.without)
        logger.warning("The template %s%s %s, so the model plays blind.", prompt.name, without, unseen)
    if config.history and not (agent_shows_history or _OF_HISTORY & set(prompt.variables)):
        logger.warning("The template %s does not use history, so the model sees no earlier round.", prompt.name)
    return sample


def require_effect(given: RunConfig, prompt: Prompt) -> None:
    """Of the flags that only a template can act on. `given` has no default filled in."""
    if given.told_latency is not None and not {"latency", "latency_ms"} & set(prompt.variables):
        raise InputError(
            f"The template {prompt.name} states no latency, so --told-latency would do nothing. "
            "Leave it out, or use --prompt mixed."
        )
    if given.history and not _OF_HISTORY & set(prompt.variables):
        raise InputError(
            f"The template {prompt.name} does not use history, so --history would do nothing. "
            "Leave it out, or use a template that does, such as frames in Doom."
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


def require_examples(prompt: Prompt, tasks: Sequence[Task]) -> None:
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


def require_one_text(config: RunConfig, sample: Sample, uses_tools: bool) -> None:
    """For `--completions`, which has no roles and no chat template."""
    obstacles = {
        "a template with several messages": max(len(sample.first), len(sample.later)) > 1,
        "images": sample.has_images,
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


def _ignores_text(prompt: Prompt, task: Task, observation: Observation, sample: Sample, earlier: list[Round]) -> bool:
    """Whether a template that could show the game's text sends the same for another text."""
    if set(prompt.variables) & set(prompt.world.variables) - {"observation", *prompt.world.constant_variables}:
        return False
    other = replace(observation, text=f"? {codecs.encode(observation.text or '', 'rot13')} ?")
    try:
        return prompt.render(other, max(sample.rounds, 1), earlier, task_type=task.type) == sample.later
    except InputError:  # It takes the text apart.
        return False
