"""From a replayed episode to what a model is asked at each step, and what it should answer."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ...agents.agent import PLANNED
from ...envs.core import Observation, World
from ...envs.registry import actions_of, make_world
from ...prompts.messages import Message
from ...prompts.template import Prompt
from ...prompts.variables import Round
from ..playing.sample import require_observation
from ..record.episodes import Episode, Step
from ..record.manifest import Manifest, TemplateRecord
from ..replay.replayer import Moment
from ..replay.requests import with_frames
from .answers import AnswerForm
from .settings import ExportSettings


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
        same_prompt = not (settings.prompt or settings.var or settings.without) and settings.history is None
        self._as_recorded = same_prompt and manifest.config.agent == "single"
        self._has_trials = manifest.trials > 1
        usual = (
            {**self.world.defaults, **self._prompt.defaults}["history"] if settings.prompt else manifest.config.history
        )
        self.history: int = (usual or 0) if settings.history is None else settings.history
        # An expert that was told the true delay has played its own labels.
        own_labels = manifest.model.privileged and manifest.config.told_latency is None
        self._label = "action" if settings.target == "player" or own_labels else "expert_action"
        self.needs_expert = self._label == "expert_action" and not manifest.config.expert_labels
        """Whether the replay has to ask the expert."""

    @property
    def template(self) -> TemplateRecord:
        name, sources = self._prompt.name, self._prompt.sources
        parents = {other: source for other, source in sources.items() if other != name}
        return TemplateRecord(name=name, source=sources[name], parents=parents, sha256=self._prompt.sha256)

    def of(self, episode: Episode, moments: Sequence[Moment]) -> list[Example]:
        if self._settings.format == "chat" and moments:  # A rollout has the observation in a column of its own.
            require_observation(self._prompt, moments[0].observation)
        frames = {number: seen.frame for number, (seen, _) in enumerate(moments) if seen.frame}
        history: deque[Round] = deque(maxlen=self.history)
        examples, form = [], None
        for number, (step, (seen, expert_action)) in enumerate(zip(episode.steps, moments, strict=True)):
            recorded = step.request if self._as_recorded else None
            if recorded:
                request = with_frames(recorded, frames)
            else:
                request = self._prompt.render(seen, number, history, task_type=episode.task_type, repeat=episode.repeat)
            form = form or AnswerForm.asked_by(request, actions_of(self.world), self._settings.answer)
            played = form.write(step.action, step.reasoning, seen.admissible)
            action = expert_action if self.needs_expert else getattr(step, self._label)
            reply = played if action == step.action else form.write(action, None, seen.admissible)
            if step.parsed_by == PLANNED and self._label == "action":  # It is no answer to this observation.
                action = reply = None
            trial = episode.trial if self._has_trials else None
            ids = actions_of(self.world).labels or seen.admissible
            action_id = ids.index(action) if action in ids else None
            examples.append(Example(number, step, seen, request, action, reply, trial, action_id))
            # The model that learns from this will meet its own replies in the history, and they will have this form.
            history.append(Round(number, seen, played or step.reply or "", step.action))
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
    )
