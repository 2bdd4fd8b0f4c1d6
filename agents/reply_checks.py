"""What must hold for all replies of a run together, before any is taken as play."""

from dataclasses import dataclass, field

from ..envs.errors import FatalModelError
from .core import Reply

REASON = "reason"
"""The purpose of a call for reasoning alone, which needs no answer."""
_MOST_UNANSWERED = 10


def lacks_answer(reply: Reply) -> bool:
    """Whether the token limit or a server's reasoning parser may have taken its answer away."""
    return reply.blank and (reply.cut_off or bool(reply.reasoning))


@dataclass
class ReplyChecks:
    served_models: set[str] = field(default_factory=set)
    any_reply: bool = False
    any_answer: bool = False
    _cut_off: int = 0
    _only_reasoning: int = 0

    def learn(self, reply: Reply) -> None:
        """From a reply that is on record."""
        self.any_reply = True
        self.any_answer = self.any_answer or not lacks_answer(reply)
        if reply.served_model:
            self.served_models.add(reply.served_model)

    def admit(self, reply: Reply, purpose: str) -> None:
        """Raises `FatalModelError` if the run must not go on."""
        if not self.same_model(reply):
            raise FatalModelError(
                f"The server answers as {reply.served_model!r}, but {min(self.served_models)!r} began this run. "
                "Serve that model, or start a new run."
            )
        self.learn(reply)
        if not self.any_answer and purpose != REASON:
            self._cut_off += reply.cut_off
            self._only_reasoning += not reply.cut_off
            if self._cut_off + self._only_reasoning >= _MOST_UNANSWERED and (error := self.doubt()):
                raise error

    def same_model(self, reply: Reply) -> bool:
        return not (reply.served_model and self.served_models) or reply.served_model in self.served_models

    def doubt(self) -> FatalModelError | None:
        """The error for a run in which there have been replies, and no answer in any."""
        if self.any_answer or not (self._cut_off or self._only_reasoning):
            return None
        if self._cut_off >= self._only_reasoning:
            return FatalModelError(
                "No reply has held an answer: the model's reasoning used up the token limit each time. "
                "Raise --max-tokens, or have it think less with --no-thinking or --reasoning-effort."
            )
        return FatalModelError(
            "No reply has held an answer outside its reasoning field. Start the server with the model's own "
            "reasoning parser or with none, and check that no --stop string ends the reasoning."
        )
