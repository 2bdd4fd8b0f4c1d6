"""An episode as the viewer's script reads it. `assets/data.js` unpacks it."""

import base64
import gzip
from typing import Any

from pydantic import TypeAdapter

from ..record.episodes import Episode, Step
from .failures import step_faults

_JSON = TypeAdapter(Any)
_IN_ITS_ROW = {"task", "split", "repeat", "trial", "restarts", "task_type"}
_NOT_SHOWN = {"served_model", "provider", "server", "frame", "action_admissible", "in_flight", "lag_s"}
_NOT_SHOWN |= {"format_version", "game_sha256", "started_at", "ended_at"}
_USUAL = {"calls": [{"purpose": "act"}], "deciding": 0}


def packed(episode: Episode) -> bytes:
    """Base64 has no `<`, so nothing that a model wrote reaches the HTML parser."""
    record = episode.model_dump(exclude_none=True, exclude={"steps", *_IN_ITS_ROW, *_NOT_SHOWN})
    record["steps"] = list(map(_step, episode.steps))
    text = _JSON.dump_json([record, step_faults(episode.steps)])
    return base64.b64encode(gzip.compress(text, compresslevel=6, mtime=0))


def deciding_call(step: Step) -> int | None:
    """The place of the call whose reply was read for the action. Of several that are alike, the first."""
    calls = list(enumerate(step.calls))
    whole = [at for at, call in calls if (call.reply, call.tool_calls) == (step.reply, step.tool_calls)]
    asked = [at for at in whole if step.calls[at].request == step.request]
    # With constrained decoding after reasoning, the step's reply joins those of two calls.
    ending = [at for at, call in calls if call.action and step.reply and step.reply.endswith(call.reply or "")]
    return next(iter(asked or whole or [at for at in ending if step.calls[at].action == step.action]), None)


def _step(step: Step) -> dict[str, Any]:
    """A call keeps only the fields in which it differs from its step, so no request or reply is there twice."""
    own = step.model_dump(exclude_none=True, exclude={"calls", *_NOT_SHOWN})
    dumped = (call.model_dump(exclude={"action", *_NOT_SHOWN}) for call in step.calls)
    calls = [{name: value for name, value in call.items() if value != own.get(name)} for call in dumped]
    made = {"calls": calls, "deciding": deciding_call(step)}
    return own if made == _USUAL else own | made
