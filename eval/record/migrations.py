"""All that brings a run folder of an earlier format up to date as it is read. Its files stay as they are."""

import math
from collections import Counter

from ...agents.backends.dialects import DIALECTS
from ...agents.episode import Episode, Exchange, Step
from ...envs.built_in import FIRST_ENGINE
from ...envs.core import World
from ...envs.registry import built_in_class, make_world
from ...envs.settings import WorldSettings
from .lines import Stored
from .manifest import Manifest, WorldRecord

_SWAYED_TICS = 35


def migrated_episode(stored: Stored) -> Stored:
    if stored.get("format_version", 3) > 3:
        return stored
    fields = {name: stored[name] for name in ("kills", "cost") if stored.get(name) is not None}
    for step in stored["steps"]:  # Before format 3 a step was its own call.
        if not step.get("calls") and (step["reply"] is not None or step["prompt_tokens"] is not None):
            forced = step["action"] if step["parsed_by"] in ("constrained", "score") else None
            call = {name: value for name, value in step.items() if name in Exchange.model_fields}
            step["calls"] = [call | {"action": forced, "purpose": "act"}]
    return stored | {"metrics": fields | stored.get("metrics", {})}


def frame_repeats(episode: Episode, step: Step) -> bool:
    """Before format 4, a weapon could begin an episode with the sway of the one before. It is gone within a second."""
    return episode.format_version >= 4 or step.tic_observed is None or step.tic_observed >= _SWAYED_TICS


def _usual_world(manifest: Manifest) -> type[World]:
    """A world of the user's is not imported only to read a folder."""
    return built_in_class(manifest.config.env) or World


def migrated(manifest: Manifest) -> Manifest:
    steps = (_from_format_1, _from_format_2, _from_format_3, _from_format_4, _from_format_5)
    for migrate in steps[max(manifest.format_version - 1, 0) :]:
        manifest = migrate(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> Manifest:
    """It had only the stock engine, and no fingerprint. A model folder's stays unknown."""
    config, player = manifest.config, manifest.model
    engine = FIRST_ENGINE if "engine" in _usual_world(manifest).defaults else None
    fingerprint = player.revision if manifest.template else player.fingerprint
    return manifest.model_copy(
        update={"config": config.model_copy(update={"engine": engine}), "fingerprint": fingerprint}
    )


def _from_format_2(manifest: Manifest) -> Manifest:
    """Each parser had one version, and no world's measures were described."""
    parser = {"parser": "1"} if manifest.template and manifest.config.decode == "free" else {}
    env = manifest.config.env
    world = make_world(WorldSettings(env=env)) if built_in_class(env) else World
    declared = {name: getattr(world, name) for name in ("return_range", "metrics", "deciding_metric")}
    return manifest.model_copy(update={"versions": manifest.versions | parser, **declared})


def _from_format_3(manifest: Manifest) -> Manifest:
    """No decision was ignored, and at first there were only frames. Servers applied sampling defaults of their own."""
    config, server = manifest.config, manifest.model.server
    sent_now = any(dialect.defaults for dialect in DIALECTS if dialect.name == server)
    if config.backend == "openai" and (sent_now or manifest.format_version < 3):
        config = config.model_copy(update={"omit": (*config.omit, "defaults")})
    if "sticky" in _usual_world(manifest).defaults:
        config = config.model_copy(update={"sticky": 0.0, "observation": config.observation or "image"})
    return manifest.model_copy(update={"config": config})


def _from_format_4(manifest: Manifest) -> Manifest:
    """A kept chat sent no reasoning back, and the record did not say what a world is."""
    config = manifest.config
    world = WorldRecord.of(_usual_world(manifest), has_clock=config.latency is not None)
    if config.keep_chat and config.backend in ("openai", "vllm") and config.agent != "tools":
        config = config.model_copy(update={"omit": (*config.omit, "reasoning")})
    return manifest.model_copy(update={"config": config, "world": world})


def _from_format_5(manifest: Manifest) -> Manifest:
    """It did not say which tasks belong together, or whether a split has more."""
    config, group_of = manifest.config, _usual_world(manifest).group_of
    tasks = [task.model_copy(update={"group": group_of(task.id)}) for task in manifest.tasks]
    planned = Counter(() if config.sample or config.task_type else (task.split for task in tasks))
    sizes = {split: count for split, count in planned.items() if count < (config.episodes or math.inf)}
    return manifest.model_copy(
        update={"tasks": tasks, "world": manifest.world.model_copy(update={"split_sizes": sizes})}
    )
