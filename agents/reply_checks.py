"""What must hold for all replies of a run together, before any is taken as play."""

from dataclasses import dataclass, field

from ..envs.errors import FatalModelError, SettingError
from .core import Reply
from .episode import Step

REASON = "reason"
"""The purpose of a call for reasoning alone, which needs no answer."""
_MOST_UNANSWERED = 10
_NEARLY_ALL = 0.9
_FEWEST_DECISIONS = 20


def lacks_answer(reply: Reply) -> bool:
    """Whether the token limit or a server's reasoning parser may have taken its answer away."""
    return reply.blank and (reply.cut_off or bool(reply.reasoning))


@dataclass
class _Answers:
    replies: int = 0
    answers: int = 0
    cut_off: int = 0
    only_reasoning: int = 0
    """The last two count new replies that lack an answer."""


@dataclass
class CutOffs:
    """Whether the limit on tokens decides the score, and not the model."""

    decisions: int = 0
    lost: int = 0
    """Those whose reply was cut off before it gave an action."""

    def learn(self, step: Step) -> None:
        self.decisions += step.reply is not None
        self.lost += step.finish_reason == "length" and step.action is None

    @property
    def nearly_all(self) -> bool:
        return self.lost > 0 and self.lost >= _NEARLY_ALL * self.decisions

    def error(self) -> FatalModelError | None:
        if not self.nearly_all or self.decisions < _FEWEST_DECISIONS:
            return None
        return SettingError(
            "Nearly all replies were cut off before they gave an action, so a score would measure the limit on tokens. "
            "Raise --max-tokens, or use --decode constrained."
        )


@dataclass
class ReplyChecks:
    served_models: set[str] = field(default_factory=set)
    cut_offs: CutOffs = field(default_factory=CutOffs)
    _to_act: _Answers = field(default_factory=_Answers)
    _to_others: _Answers = field(default_factory=_Answers)

    @property
    def any_reply(self) -> bool:
        return bool(self._telling.replies)

    @property
    def any_answer(self) -> bool:
        return bool(self._telling.answers)

    @property
    def _telling(self) -> _Answers:
        """Notes that are whole say nothing of the calls for an action, which may have fewer tokens."""
        return self._to_act if self._to_act.replies else self._to_others

    def learn(self, reply: Reply, purpose: str) -> None:
        """From a reply that is on record."""
        counts = self._to_act if purpose == "act" else self._to_others
        counts.replies += 1
        counts.answers += not lacks_answer(reply)
        if reply.served_model:
            self.served_models.add(reply.served_model)

    def admit(self, reply: Reply, purpose: str) -> None:
        """Raises `FatalModelError` if the run must not go on."""
        if not self.same_model(reply):
            raise FatalModelError(
                f"The server answers as {reply.served_model!r}, but {min(self.served_models)!r} began this run. "
                "Serve that model, or start a new run."
            )
        self.learn(reply, purpose)
        if lacks_answer(reply) and purpose != REASON:
            counts = self._to_act if purpose == "act" else self._to_others
            counts.cut_off += reply.cut_off
            counts.only_reasoning += not reply.cut_off
            if self._telling.cut_off + self._telling.only_reasoning >= _MOST_UNANSWERED and (
                error := self.lack_of_answers()
            ):
                raise error

    def same_model(self, reply: Reply) -> bool:
        return not (reply.served_model and self.served_models) or reply.served_model in self.served_models

    def lack_of_answers(self) -> FatalModelError | None:
        """The error for a run in which there have been replies, and no answer in any."""
        counts = self._telling
        if counts.answers or not (counts.cut_off or counts.only_reasoning):
            return None
        if counts.cut_off >= counts.only_reasoning:
            return SettingError(
                "No reply has held an answer: the model's reasoning used up the token limit each time. "
                "Raise --max-tokens, or have it think less with --no-thinking or --reasoning-effort."
            )
        return FatalModelError(
            "No reply has held an answer outside its reasoning field. Start the server with the model's own "
            "reasoning parser or with none, and check that no --stop string ends the reasoning."
        )
