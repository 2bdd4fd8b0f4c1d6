"""Replies on disk, one file each, so that runs and machines can share a folder with no lock."""

import contextlib
import hashlib
import json
import uuid
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from ...envs.errors import FatalModelError, InputError
from ...prompts.messages import Picture
from ..core import Backend, Reply, Request, installed_versions
from ..settings import AgentSettings, SamplingSettings

CACHE_FORMAT = "v1"
_REPLY = TypeAdapter(Reply)
_SHAPING = set(SamplingSettings.model_fields) - {"parser"}


class CachedBackend:
    def __init__(self, backend: Backend, settings: AgentSettings, fingerprint: str | None) -> None:
        assert settings.cache
        self.info, self.concurrency = backend.info, backend.concurrency
        self._backend = backend
        self._folder = settings.cache / CACHE_FORMAT
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep replies in {settings.cache}: {error.strerror}. Change --cache.") from None
        self._player = [
            backend.info.model_dump(),
            fingerprint,
            installed_versions(("agent-eval", *backend.info.packages)),
            settings.model_dump(mode="json", include={"base_url", "omit", "image_splitting"}),
        ]

    async def complete(self, request: Request) -> Reply:
        file = self._file(request)
        with contextlib.suppress(OSError, ValueError):  # A damaged entry is asked for again.
            return replace(_REPLY.validate_json(file.read_bytes()), from_cache=True, retries=0, server=None)
        reply = await self._backend.complete(request)
        try:
            file.parent.mkdir(exist_ok=True)
            draft = file.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_bytes(_REPLY.dump_json(reply))
            draft.replace(file)
        except OSError as error:
            raise FatalModelError(f"Cannot write to {self._folder}: {error.strerror}. Change --cache.") from None
        return reply

    def _file(self, request: Request) -> Path:
        messages = [(message.role, list(map(_part, message.parts))) for message in request.messages]
        choices = None if request.sampling.decode == "free" else (request.actions, request.tagged)
        sampling = request.sampling.model_dump(include=_SHAPING)
        shaping = [self._player, sampling, request.seed, request.episode, choices, messages]
        key = hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()
        return self._folder / key[:2] / f"{key}.json"


def _part(part: str | Picture) -> str | list[str]:
    return part if isinstance(part, str) else [hashlib.sha256(part.frame.data).hexdigest()]
