"""Replies on disk, one file each, so that runs and machines can share a folder with no lock."""

import contextlib
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from ..envs.drafts import drafting
from ..envs.errors import FatalModelError, InputError, ModelError
from ..prompts.messages import Picture
from .backends.dialects import translated_thinking
from .backends.endings import require_own_ending
from .backends.keys import without_login_and_query
from .core import PlayerInfo, Reply, Request, installed_versions
from .settings import AgentSettings

CACHE_FORMAT = "v1"
_REPLY = TypeAdapter(Reply)

# Entries are found by a hash of these, so they stay as they are. What is added later counts only where it is set.
_PLAYER = {"id", "backend", "privileged", "revision", "details", "packages"}
_SAMPLING = {"temperature", "max_tokens", "top_p", "stop", "thinking", "decode", "reasoning"}
_FIRST_VERSION = {"agent-eval": "0.1.0"}
_ADDED_SAMPLING = {"reasoning_effort", "extra_body"}


class ReplyCache:
    def __init__(self, settings: AgentSettings, player: PlayerInfo, fingerprint: str | None) -> None:
        assert settings.cache
        self._folder = settings.cache / CACHE_FORMAT
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep replies in {settings.cache}: {error.strerror}. Change --cache.") from None
        self._server = player.server
        # Older entries name this environment's packages even where another one ran the model.
        versions = [player.versions, installed_versions(player.packages)]
        urls = list(map(without_login_and_query, settings.base_urls))
        address = {
            "base_url": urls if len(urls) > 1 else next(iter(urls), None),
            "omit": [name for name in settings.omit if name != "defaults"],
            "image_splitting": settings.image_splitting,
            **({"defaults": player.sampling_defaults} if player.sampling_defaults else {}),
        }
        self._players = [
            [player.model_dump(include=_PLAYER), fingerprint, _FIRST_VERSION | each, address]
            for each in versions[: 1 + (versions[0] != versions[1])]
        ]
        if player.served:  # Only entries that were written before servers were asked for this lack it.
            self._players.insert(0, [*self._players[0], player.served])

    def get(self, request: Request) -> Reply | None:
        for player in self._players:
            with contextlib.suppress(OSError, ValueError, ModelError):  # A damaged or failed entry is asked for again.
                entry = self._file(player, request).read_bytes()
                reply = _REPLY.validate_json(entry)
                # Where the entry does not say that it was checked, an error may have stood in place of the ending.
                if reply.finish_reason or "reasoning_tokens" in json.loads(entry):
                    require_own_ending(request, reply)
                    counts = {} if reply.prompt_tokens else {"prompt_tokens": None, "completion_tokens": None}
                    return replace(reply, from_cache=True, retries=0, server=None, discarded_tokens=0, **counts)
        return None

    def put(self, request: Request, reply: Reply) -> None:
        file = self._file(self._players[0], request)
        try:
            file.parent.mkdir(exist_ok=True)
            with drafting(file) as draft:
                draft.write_bytes(_REPLY.dump_json(reply))
        except OSError as error:
            raise FatalModelError(f"Cannot write to {self._folder}: {error.strerror}. Change --cache.") from None

    def _file(self, player: object, request: Request) -> Path:
        messages = [(m.role, list(map(_part, m.parts)), *m.tool_calls, *m.native.items()) for m in request.messages]
        choices = None if request.sampling.decode == "free" else (request.actions, request.tagged)
        sampling = request.sampling.model_dump(include=_SAMPLING)
        sampling |= request.sampling.model_dump(include=_ADDED_SAMPLING, exclude_none=True)
        sampling |= {"completions": True} if request.sampling.completions else {}
        if switch := translated_thinking(self._server, request.sampling.thinking):
            sampling["thinking"] = switch
        shaping = [player, sampling, request.seed, request.episode, choices, messages, *request.tools]
        key = hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()
        return self._folder / key[:2] / f"{key}.json"


def _part(part: str | Picture) -> str | list[str]:
    return part if isinstance(part, str) else [hashlib.sha256(part.frame.data).hexdigest()]
