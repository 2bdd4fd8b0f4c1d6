"""Playing the episodes that a configuration asks for, as ordinary runs."""

import hashlib
import json
import logging
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from ....agents.player import player_kind
from ....envs.errors import AgentEvalError, InputError
from ....envs.process import cores
from ....envs.settings import Trait
from ....prompts.settings import PromptSettings
from ...api import play
from ...config import RunConfig
from ...record.folder import file_name, numbered
from .configuration import ExportConfiguration
from .settings import ExportSettings, PlaySettings
from .splits import SourceRun

logger = logging.getLogger(__name__)

_PLAYING = ".playing"


class ConfiguredPlay:
    """A configuration with the flags over it. Making one checks both, and names the keys that have no effect."""

    def __init__(self, configuration: ExportConfiguration, play: PlaySettings, settings: ExportSettings) -> None:
        if not play.model:
            raise InputError("A configuration needs a player, since its checkpoints are not ours. Add --model expert.")
        if play.latency is not None:
            raise InputError("The configuration's latencies apply, so leave out --latency.")
        if "validation" in settings.model_fields_set:
            raise InputError("The configuration's val_episode_count applies, so leave out --validation.")
        self._configuration = configuration
        self._player = player_kind(play.model)
        self._baseline = self._player == "baseline"
        self._flags = {
            **play.model_dump(exclude_unset=True),
            **settings.model_dump(include=set(PromptSettings.model_fields), exclude_defaults=True),
        }
        self._seed = play.seed
        self.unused_keys = dict(configuration.other_keys()) | self._idle_keys(settings)
        """Each with the reason."""
        by_reason = defaultdict(list)
        for key, reason in self.unused_keys.items():
            by_reason[reason].append(key)
        for reason, keys in by_reason.items():
            logger.warning("No meaning here: %s, because %s", ", ".join(keys), reason)

    def _idle_keys(self, settings: ExportSettings) -> dict[str, str]:
        given, flags = self._configuration, self._flags
        resized = settings.image_size or given.export_image_size
        reasons = {
            "prompt": "prompt" in flags and "--prompt replaces it.",
            "mixed_prompt_template": ("prompt" in flags and "--prompt replaces it.")
            or (not given.mixed and "dataset_mode is fixed_latency."),
            "deterministic": (self._baseline and "a baseline has no such setting.")
            or ({"temperature", "deterministic"} & set(flags) and "a flag sets how the player samples."),
            "num_envs": "concurrency" in flags and "--concurrency replaces it.",
            "export_image_size": settings.image_size and "--image-size replaces it.",
            "image_writer_workers": not resized and "the games encode the frames, and none is resized.",
        }
        return {key: reason for key, reason in reasons.items() if reason and getattr(given, key) is not None}

    def _shared_settings(self) -> dict[str, Any]:
        given = self._configuration
        shared: dict[str, Any] = {"env": given.env_name, "max_steps": given.max_steps_per_episode, "frames": False}
        if given.deterministic is not None and not self._baseline:
            policy = self._player == "python"
            shared |= {"deterministic": given.deterministic} if policy else {"temperature": 1 - given.deterministic}
        shared["concurrency"] = given.num_envs
        if (self._baseline or self._player == "python") and (given.num_envs or 0) > cores():
            shared["concurrency"] = cores()
            if "concurrency" not in self._flags:
                logger.info("num_envs is lowered to %d, since this player keeps each game's core busy.", cores())
        return shared

    def _folder(self, out: Path) -> Path:
        """That of an unfinished export to the same place and with the same settings, or else a new one."""
        flags = {name: value for name, value in self._flags.items() if name not in RunConfig.having(Trait.INCIDENTAL)}
        same = json.dumps([out.resolve(), self._configuration.known_values(), flags], sort_keys=True, default=str)
        folders = numbered(
            Path("runs", f"export-{file_name(out.name)}-{hashlib.sha256(same.encode()).hexdigest()[:6]}")
        )
        return next(folder for folder in folders if not folder.exists() or (folder / _PLAYING).exists())

    async def sources(self, out: Path) -> list[SourceRun]:
        """A run for each latency, on seeds of its own. They stay under `runs/`, whatever becomes of the export."""
        folder = self._folder(out)
        template = folder / "prompt.jinja"
        shared, seed, planned = {**self._shared_settings(), "prompt": str(template), **self._flags}, self._seed, []
        for index, entry in enumerate(self._configuration.latencies):
            if episodes := entry.episode_count + entry.val_episode_count:
                tics = self._configuration.tics(entry)
                own = {"seed": seed, "episodes": episodes, "latency": tics, "out": folder / f"{index}-latency-{tics}"}
                held_out = {str(seed + number) for number in range(entry.episode_count, episodes)}
                planned.append((RunConfig.model_validate(shared | own), held_out))
                seed += episodes
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _PLAYING).touch()
        if "prompt" not in self._flags and not template.exists():
            template.write_text(self._configuration.template_source(), encoding="utf-8")
        try:
            sources = [await _play(config, held_out) for config, held_out in planned]
        finally:
            if set(folder.iterdir()) <= {template, folder / _PLAYING}:
                shutil.rmtree(folder)
        (folder / _PLAYING).unlink(missing_ok=True)
        return sources


async def _play(config: RunConfig, held_out: set[str]) -> SourceRun:
    run = await play(config, progress=True, go_on=True)
    if not run.summary.complete:
        raise AgentEvalError(
            f"Only {run.summary.scored} of {run.summary.planned} episodes were played, so nothing is exported. "
            f"They are kept in {run.folder}, and the same command goes on with them. "
            + next(iter(run.summary.errors), "")
        )
    return SourceRun(run, held_out)
