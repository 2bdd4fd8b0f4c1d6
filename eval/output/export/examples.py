"""From a replayed episode to what a model is asked at each step, and what it should answer."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ....agents.agent import PLANNED
from ....agents.baselines import require_expert, scripted_player
from ....agents.core import Reply
from ....agents.episode import Episode, Step
from ....agents.parsing.parser import parse_lenient, parse_strict
from ....envs.actions import ActionSpace
from ....envs.built_in import PLAYERS
from ....envs.core import Observation, Task, World
from ....envs.errors import InputError
from ....envs.registry import make_world
from ....prompts.conversation import Conversation, Round
from ....prompts.examples import read_examples
from ....prompts.messages import Message
from ....prompts.settings import PromptSettings
from ....prompts.template import Prompt
from ...play.checks import require_observation
from ...record.manifest import Manifest, TemplateRecord
from ..replay.replayer import ReplayedStep
from .settings import ExportSettings

_TAGGED = "<action>{action}</action>"


class AnswerForm(NamedTuple):
    pattern: str
    thinks: bool
    actions: ActionSpace

    @classmethod
    def asked_by(cls, first_request: Sequence[Message], actions: ActionSpace, pattern: str | None) -> Self:
        """An episode's first request holds no reply, so any tag in it is the template's own."""
        text = "".join(message.text for message in first_request)
        return cls(pattern or (_TAGGED if "<action>" in text else "{action}"), "<think>" in text, actions)

    def write(self, action: str | None, reasoning: str | None, admissible: Sequence[str]) -> str | None:
        """`None` unless evaluation would read the reply as `action`. Reasoning that stands in the way is left out."""
        if action is None:
            return None
        answer = self.pattern.replace("{action}", action)
        replies = (
            [f"<think>{thought}</think>\n{answer}" for thought in (reasoning or "", "")] if self.thinks else [answer]
        )
        parsers = (parse_lenient, parse_strict) if _TAGGED in self.pattern else (parse_lenient,)
        for reply in replies:
            if all(parse(Reply(reply), self.actions, admissible).action == action.strip() for parse in parsers):
                return reply
        return None


class Example(NamedTuple):
    number: int
    step: Step
    observation: Observation
    request: list[Message]
    action: str | None
    """The target."""
    reply: str | None
    """The target as the template asks for it."""
    trial: int | None
    """`None` where the agent has only one."""
    tics_per_s: float
    action_id: int | None
    """The target's place among the world's labels, or else among the admissible actions."""


class Examples:
    """The requests of the agent `single` are taken from the record. All others are rendered from the template.

    Those of other agents ask for more than one action, or hold texts and tools that the template does not give.
    """

    def __init__(self, manifest: Manifest, settings: ExportSettings) -> None:
        self.world = make_world(manifest.config)
        self._settings = settings
        self._prompt = _prompt(manifest, settings, self.world)
        same_prompt = not settings.model_dump(include=set(PromptSettings.model_fields), exclude_defaults=True)
        self._keep_chat = settings.keep_chat or (manifest.config.keep_chat and not settings.prompt)
        asks_for_a_line = manifest.config.parser == "agentbench" and not settings.prompt
        self._pattern = settings.answer or ("ACTION: {action}" if asks_for_a_line else None)
        self._as_recorded = same_prompt and manifest.config.agent == "single" and settings.format != "episode"
        self._has_trials = manifest.trials > 1
        usual = (
            {**self.world.defaults, **self._prompt.defaults}["history"] if settings.prompt else manifest.config.history
        )
        self.history: int = (usual or 0) if settings.history is None else settings.history
        # An expert that was told the true delay has played its own labels.
        own_labels = manifest.model.privileged and manifest.config.told_latency is None
        self._label = "action" if settings.target == "player" or own_labels else "expert_action"
        on_record = manifest.config.expert_labels and manifest.config.teacher == "expert"
        self._teacher = scripted_player(settings.target, self.world) if settings.target in PLAYERS else None
        self.needs_expert = self._label == "expert_action" and not (on_record or self._teacher)
        """Whether the replay has to ask the expert."""
        if self.needs_expert:
            require_expert(self.world, (Task(task.id, task.split) for task in manifest.tasks), "--target expert")
        if settings.only_successes and not manifest.has_success:
            raise InputError(f"{manifest.config.env} has no success, so --only-successes keeps none. Use --min-return.")

    @property
    def template(self) -> TemplateRecord:
        return TemplateRecord.of(self._prompt)

    def of(self, episode: Episode, moments: Sequence[ReplayedStep]) -> list[Example]:
        if self._settings.format != "rollout" and moments:  # A rollout has the observation in a column of its own.
            require_observation(self._prompt, moments[0].observation)
        frames = {number: seen.frame for number, (seen, _) in enumerate(moments) if seen.frame}
        chat = Conversation(self.history, self._keep_chat)
        examples, form, teacher = [], None, self._teacher and self._teacher()
        for number, (step, (seen, expert_action)) in enumerate(zip(episode.steps, moments, strict=True)):
            recorded = step.request if self._as_recorded else None
            if recorded:
                request = [message.with_frames(frames) for message in recorded]
            else:
                of_episode = {"task_type": episode.task_type, "repeat": episode.repeat}
                request = chat.request(self._prompt.render(seen, number, chat.history, **of_episode))
            form = form or AnswerForm.asked_by(request, self.world.actions, self._pattern)
            played = form.write(step.action, step.reasoning, seen.admissible)
            if teacher:
                action, reason = teacher.advise(episode.steps[number - 1].action if number else None, seen)
                reply = form.write(action, reason, seen.admissible)
            else:
                action = expert_action if self.needs_expert else getattr(step, self._label)
                reply = played if action == step.action else form.write(action, None, seen.admissible)
            if step.parsed_by == PLANNED and self._label == "action":  # It is no answer to this observation.
                action = reply = None
            trial = episode.trial if self._has_trials else None
            ids = self.world.actions.labels or seen.admissible
            action_id = ids.index(action) if action in ids else None
            examples.append(
                Example(number, step, seen, request, action, reply, trial, self.world.tics_per_s, action_id)
            )
            # The model that learns from this will meet its own replies in the history, and they will have this form.
            chat = chat.after(Round(number, seen, played or step.reply or "", step.action), request)
        return examples


def _prompt(manifest: Manifest, settings: ExportSettings, world: World) -> Prompt:
    if settings.prompt:
        return Prompt.of(settings, world)
    config, recorded = manifest.config, manifest.template
    return Prompt(
        recorded.name if recorded else config.prompt,
        world,
        variables=config.variables | settings.variables,
        without=settings.without or config.without,
        sources=recorded.sources if recorded else None,
        examples=read_examples(settings.examples, world.task_type_names)
        if settings.examples
        else recorded and recorded.examples,
        verbatim=settings.verbatim or config.verbatim,
        system=settings.system and config.system,
    )
