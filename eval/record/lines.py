"""Episodes, steps and calls as they are stored, with each text once.

A call keeps only the fields in which it differs from its step. A request that goes on from the one before it, as in a
kept chat, opens with `{"earlier": N}` in place of the first N messages of that one.
"""

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from ...agents.episode import Call, Exchange, Step
from ...prompts.messages import RecordedMessage

Stored = dict[str, Any]
DAMAGE = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a file that is not as it was written can raise."""
_SHARED = frozenset(Exchange.model_fields)


def json_line(stored: Stored) -> bytes:
    return to_json(stored, inf_nan_mode="null") + b"\n"


class Packer:
    """Packs, or unpacks, the parts of one episode in the order in which they are stored."""

    def __init__(self) -> None:
        self._last: list[RecordedMessage] = []
        self._opening = 0
        """The length of the first request. A prompt that is no longer than that is stored whole."""

    def episode(self, episode: Any) -> Stored:
        """For an `Episode`, or one that is `Unfinished`."""
        return BaseModel.model_dump(episode, exclude={"steps", "unfinished_calls"}) | {
            "steps": list(map(self.step, episode.steps)),
            "unfinished_calls": list(map(self.call, episode.unfinished_calls)),
        }

    def step(self, step: Step) -> Stored:
        stored = step.model_dump(exclude={"request", "calls"})
        stored["request"] = self._shortened(step.request)
        stored["calls"] = [self._beside(call, step) for call in step.calls]
        return stored

    def call(self, call: Call) -> Stored:
        return call.model_dump(exclude={"request"}) | {"request": self._shortened(call.request)}

    def _beside(self, call: Call, step: Step) -> Stored:
        own = {name: v for name, v in vars(call).items() if (v != getattr(step, name) if name in _SHARED else v)}
        if "request" in own:
            own["request"] = self._shortened(call.request)
        elif step.request:
            call.request = step.request
        return own | {"purpose": call.purpose}

    def _shortened(self, request: list[RecordedMessage] | None) -> list[Any] | None:
        """It also makes equal messages one object, so that a chat takes no more memory than its record does."""
        if not request:
            return request
        last, self._last, self._opening = self._last, request, self._opening or len(request)
        pairs = enumerate(zip(last, request, strict=False))
        same = next((place for place, (a, b) in pairs if a is not b and a != b), min(len(last), len(request)))
        request[:same] = last[:same]
        return [{"earlier": same}, *request[same:]] if same > self._opening else request

    def read_episode(self, stored: Stored) -> Stored:
        for part in (*stored["steps"], *stored.get("unfinished_calls", ())):
            self.read(part)
        return stored

    def read(self, stored: Stored) -> Stored:
        """Fills in a step or a call."""
        if request := stored.get("request"):
            earlier = request[0].get("earlier", 0)
            self._last = [*self._last[:earlier], *map(RecordedMessage.model_validate, request[bool(earlier) :])]
            stored["request"] = self._last
        if calls := stored.get("calls"):
            shared = {name: value for name, value in stored.items() if name in _SHARED}
            stored["calls"] = [shared | self.read(call) for call in calls]
        return stored
