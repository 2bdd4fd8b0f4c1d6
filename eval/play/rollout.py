"""One episode, for whoever drives it: the scheduler, the realtime pacer, a trainer or a test."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...agents.agent import ABANDONED, PLANNED, Decision, Recalled, TextFormat, Turn
from ...agents.core import Reply
from ...agents.episode import Episode, Step
from ...agents.memory.core import Memory, start_of
from ...agents.model import NotAsRecordedError, seed_of
from ...envs.contract import blaming
from ...envs.core import Frame, Observation, ScriptedPlayer, Task, Transition
from ...envs.errors import InputError, SettingError, did_you_mean
from ...envs.latency.delays import Delays, with_told_latency
from ...envs.latency.sticky import StickyActions
from ...envs.metrics import Metric, checked_metrics, reduced
from ...envs.process import RemoteGame
from ...envs.settings import RealTimeSettings
from ...prompts.conversation import Conversation, Round
from ..config import EarlyEnd, RunConfig
from ..record.folder import frames_folder
from ..record.journal import Unfinished
from ..record.times import charged_s
from .steps import Delivery, make_step, scored_episode

OnStep = Callable[[Step, Frame | None], None]
"""Takes each new step, with the frame that belongs in the file that it names."""

_OF_THE_GAME = ("observation", "admissible", "frame_sha256", "tic_observed", "tic_applied", "reward")


@dataclass(frozen=True)
class RolloutSetup:
    """What the rollouts of one split share."""

    config: RunConfig
    text_format: TextFormat
    delays: Delays
    metrics: Mapping[str, Metric]
    has_success: bool
    privileged: bool = False
    teacher: Callable[[], ScriptedPlayer] | None = None
    """Makes the one who gives the labels, unless that is the expert."""
    goal_prefix: str | None = None
    reward: str = "return"
    """What a trainer's rewards add up to: "return", "success" or a metric."""


def as_shown(observation: Observation, settings: RealTimeSettings) -> Observation:
    """With `--observation text`, a frame is for the record alone."""
    return replace(observation, frame=None) if settings.observation == "text" else observation


class Rollout:
    """Call `reset`, and then `step` until that returns `None`. `episode` is then the record.

    The game waits for each answer, and then plays out its delay.
    """

    def __init__(
        self,
        setup: RolloutSetup,
        game: RemoteGame,
        task: Task,
        so_far: Unfinished,
        on_step: OnStep | None = None,
        memory: Memory | None = None,
    ) -> None:
        """The steps of `so_far` are played again with their own actions and delays, and must come out the same."""
        self.task = task
        self._setup = setup
        self._game = game
        self._so_far = so_far.model_copy(update={"steps": list(so_far.steps)})
        self._played = so_far.model_copy(update={"steps": []})
        self._on_step = on_step
        self._memory = memory
        self._turn: Turn | None = None
        self._episode: Episode | None = None
        self._closed = False

    @property
    def ended(self) -> bool:
        return self._closed or self._episode is not None

    @property
    def episode(self) -> Episode:
        if self._episode is None:
            raise InputError("This rollout has not ended. Call step until it returns None.")
        return self._episode

    @property
    def turn(self) -> Turn | None:
        """The turn that waits for an answer."""
        return self._turn

    @property
    def total_reward(self) -> float:
        return self._reward_for(self._played.steps, won=bool(self._episode and self._episode.success))

    @property
    def reward(self) -> float:
        """What the last step added to `total_reward`."""
        return self.total_reward - self._reward_for(self._played.steps[:-1], won=False)

    async def reset(self) -> Turn:
        """Start the episode, and return its first turn."""
        if self.ended:
            raise InputError("This rollout has ended, and its game may serve another. Make a new one.")
        self._played = self._so_far.model_copy(update={"steps": [], "unfinished_calls": []})
        self._conversation = Conversation(self._setup.config.history or 0, self._setup.config.keep_chat)
        self._delays = self._setup.delays.episode(self.task.id, self._so_far.repeat)
        self._sticky = StickyActions(self._setup.config.sticky or 0, self.task.id, self._so_far.repeat)
        self._expected_tics: list[int] = []
        """For each turn so far."""
        self._last_due = 0
        self._unrecorded: dict[int, Observation] = {}
        self._teacher = self._setup.teacher and self._setup.teacher()
        first = await self._game.reset(self.task)
        self._recalled, self._tokens = self._recall(first), 0
        return await self._next_turn(first)

    async def step(self, answer: Decision | Reply | str) -> Turn | None:
        """Play a decision, or the action that the run's parser finds in a reply. Returns the next turn, if any."""
        if (turn := self._turn) is None:
            raise InputError("This rollout has no open turn. Call reset first, and step once for each turn.")
        decision = answer if isinstance(answer, Decision) else replace(turn.read(answer), request=turn.messages)
        self._require_playable(turn, decision.action)
        self._turn = None
        delivery = self._delivery(turn, decision)
        label = await self._label(turn) if self._setup.config.expert_labels else None
        transition = await self._game.step(delivery.sticky.action, delivery.latency_tics)
        before = self._on_record(turn.step)
        reply = before.reply if before else decision.reply and decision.reply.text
        ends = self._setup.config.early_end
        transition = after_early_ends(ends, self._played.steps, reply, decision.action, transition)
        self._record(turn, decision, transition, delivery, label)
        if not self._ends_with(transition):
            return await self._next_turn(transition.observation)
        self._finish(transition)
        return None

    def close(self) -> None:
        """Give up an episode that has not ended, so that its game can serve another."""
        self._closed, self._turn = True, None

    async def _follow(self, other: "Rollout") -> None:
        """Play what another rollout of the same task and repeat has played so far."""
        self._so_far.steps = list(other._played.steps)
        await self.reset()
        for step in self._so_far.steps:
            await self.step(Decision(step.action))
        self._so_far.steps = []

    def _recall(self, first: Observation) -> Recalled | None:
        if self._memory is None:
            return None
        with blaming("The memory"):
            given = self._memory.recall(start_of(first.text, self._setup.goal_prefix))
            texts = [text for text in ([given] if isinstance(given, str) else given or ()) if text.strip()]
        return Recalled(texts, self._setup.text_format.templates.text("memories", memories=texts)) if texts else None

    def _reward_for(self, steps: Sequence[Step], *, won: bool) -> float:
        name = self._setup.reward
        if name == "success":
            return float(won)
        if name == "return":
            return math.fsum(step.reward for step in steps)
        metric = self._setup.metrics.get(name)  # In a suite, only some splits have it.
        value = reduced({name: metric}, (step.metrics for step in steps)).get(name, 0.0) if metric else 0.0
        return -value if metric and not metric.higher_is_better else value

    def _require_playable(self, turn: Turn, action: object) -> None:
        labels = turn.actions.labels
        known = isinstance(action, str) and (not labels or action in labels or action in turn.observation.admissible)
        if action is not None and not known:
            raise InputError(
                f"The agent chose {action!r:.80}, which is not an action of {self._setup.config.env}."
                f"{did_you_mean(str(action), labels)} An action is {turn.actions.description}; None is no action."
            )

    def _on_record(self, step: int) -> Step | None:
        return self._so_far.steps[step] if step < len(self._so_far.steps) else None

    async def _next_turn(self, observation: Observation) -> Turn:
        setup, played, step = self._setup, self._played, len(self._expected_tics)
        self._expected_tics.append(self._delays.expect(observation.tic or 0))
        before = self._on_record(step)
        told_tics = (before.told_latency_tics or 0) if before else self._delays.tell(self._expected_tics[step])
        trial = [f"trial {played.trial}"] if played.trial else []
        self._unrecorded[step] = observation = with_told_latency(
            observation, told_tics, setup.delays.latency.tics_per_s
        )
        self._turn = Turn(
            task=self.task,
            repeat=played.repeat,
            trial=played.trial,
            step=step,
            observation=as_shown(observation, setup.config),
            history=self._conversation.history,
            seed=seed_of(setup.config.seed, self.task.id, played.repeat, step, *trial),
            # As a player the expert is misled like any other.
            expert_action=await self._game.expert_action(told_tics) if setup.privileged else None,
            _format=setup.text_format,
            conversation=self._conversation,
            recalled=self._recalled,
        )
        return self._turn

    def _delivery(self, turn: Turn, decision: Decision) -> Delivery:
        tic, latency = turn.observation.tic or 0, self._setup.delays.latency
        if before := self._on_record(turn.step):
            tics = before.latency_tics or 0
            if latency.mode == "tokens" and before.parsed_by != PLANNED:  # What it is told next depends on this.
                self._delays.settle(0, charged_s(latency, before.calls, 0) or 0)
        elif decision.planned:
            tics = max(self._last_due + (self._setup.config.frame_skip or 0) - tic, 0)
        else:
            seconds = charged_s(latency, decision.calls, decision.model_s)
            tics = self._delays.settle(self._expected_tics[turn.step], seconds or 0)
        self._last_due = max(tic + tics, self._last_due)
        self._delays.fall_due(self._last_due)
        return Delivery(tics, self._sticky.apply(decision.action))

    async def _label(self, turn: Turn) -> str | None:
        """As a teacher the expert knows the true delay."""
        if self._teacher:
            steps = self._played.steps
            return self._teacher.advise(steps[-1].action if steps else None, turn.observation).action
        delay_tics = self._last_due - (turn.observation.tic or 0)
        if self._setup.privileged and delay_tics == turn.observation.variables.get("latency", 0):
            return turn.expert_action
        return await self._game.expert_action(delay_tics)

    def _record(self, turn: Turn, decision: Decision, last: Transition, delivery: Delivery, label: str | None) -> None:
        seen = self._unrecorded.pop(turn.step)
        frame = seen.frame if self._setup.config.frames and self._on_step else None
        frame_file = frame and f"{frames_folder(*self._played.key)}/{turn.step:04d}.{frame.format}"
        last = replace(last, metrics=checked_metrics(self._setup.metrics, last))
        step = make_step(seen, turn.seed, decision, last, delivery, label, frame_file)
        if sum(call.purpose == "act" for call in step.calls) > 1:
            step.call_actions = [turn.read(c.as_reply()).action if c.purpose == "act" else None for c in step.calls]
        if before := self._on_record(turn.step):
            same = all(getattr(step, name) == getattr(before, name) for name in _OF_THE_GAME)
            if not (same and before.metrics.items() <= step.metrics.items()):  # The world may have gained a metric.
                raise NotAsRecordedError(f"The game does not repeat step {turn.step} as it is recorded.")
            step = before.model_copy(update={"metrics": step.metrics})
        elif self._on_step:
            self._on_step(step, frame)
        self._played.steps.append(step)
        if self._setup.config.episode_tokens and any(call.is_uncounted for call in step.calls):
            raise SettingError("The server reports no usage, so --episode-tokens cannot be kept. Leave it out.")
        self._tokens += (step.prompt_tokens or 0) + (step.completion_tokens or 0)
        said = step.as_reply().message if step.tool_calls or step.native or step.reply == "" else None
        played = Round(turn.step, turn.observation, step.reply or "", step.action, said)
        self._conversation = self._conversation.after(played, turn.messages if self._conversation.kept else ())

    def _ends_with(self, transition: Transition) -> bool:
        return transition.ending is not None or self._cap() is not None

    def _cap(self) -> str | None:
        config = self._setup.config
        if len(self._expected_tics) == config.max_steps:
            return "step_cap"
        return "token_cap" if self._tokens >= (config.episode_tokens or math.inf) else None

    def _finish(self, last: Transition) -> None:
        if self._on_record(len(self._played.steps)):
            raise NotAsRecordedError("The game ends earlier than it is recorded.")
        last = if_abandoned(self._played.steps, replace(last, ending=last.ending or self._cap()))
        self._episode = scored_episode(self.task, self._setup.privileged, self._played, last, self._setup.metrics)
        self._episode.memories = self._recalled.memories if self._recalled else []
        if not self._setup.has_success:
            self._episode.success = None


def if_abandoned(steps: Sequence[Step], last: Transition) -> Transition:
    """Such an episode is lost, however the game went on."""
    return replace(last, ending=ABANDONED, success=False) if steps and steps[-1].parsed_by == ABANDONED else last


def after_early_ends(
    rules: Collection[EarlyEnd], earlier: Sequence[Step], reply: str | None, action: str | None, last: Transition
) -> Transition:
    """The rules of `--early-end`, each as the paper's code that brought it has it.

    `last` is what the game made of `action`. A baseline has no `reply`, and its action stands in.
    """
    if not rules:
        return last
    said = {action if reply is None else reply, *(s.action if s.reply is None else s.reply for s in earlier[-2:])}
    # AgentBench looks for this from the fourth round on, and before it looks for a win.
    if "repeated_reply" in rules and len(earlier) >= 3 and len(said) == 1:
        return replace(last, ending="repeated_reply", success=False, reward=0.0 if last.success else last.reward)
    if last.ending:
        return last
    if "no_action" in rules and action is None:
        return replace(last, ending="no_action")
    # Reflexion starts as if no action had come before.
    if "repeated_action" in rules and action == (earlier[-1].action if earlier else None):
        return replace(last, ending="repeated_action")
    return last
