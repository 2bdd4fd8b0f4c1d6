"""Bringing the `run.json` of an earlier format up to date. The file itself stays as it is."""

from ...agents.backends.dialects import DIALECTS
from ...envs.core import World
from ...envs.registry import ENVS, make_world
from ...envs.settings import WorldSettings
from .manifest import Manifest


def migrated(manifest: Manifest) -> Manifest:
    for migrate in (_from_format_1, _from_format_2, _from_format_3, _from_format_4)[
        max(manifest.format_version - 1, 0) :
    ]:
        manifest = migrate(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> Manifest:
    """It had one ALFWorld engine, and no fingerprint. A model folder's stays unknown."""
    config, player = manifest.config, manifest.model
    engine = "textworld" if config.env.startswith("alfworld") else None
    fingerprint = player.revision if manifest.template else player.fingerprint
    return manifest.model_copy(
        update={"config": config.model_copy(update={"engine": engine}), "fingerprint": fingerprint}
    )


def _from_format_2(manifest: Manifest) -> Manifest:
    """Each parser had one version, and no world's measures were described."""
    parser = {"parser": "1"} if manifest.template and manifest.config.decode == "free" else {}
    env = manifest.config.env
    world = make_world(WorldSettings(env=env)) if env in ENVS else World
    declared = {name: getattr(world, name) for name in ("return_range", "metrics", "deciding_metric")}
    return manifest.model_copy(update={"versions": manifest.versions | parser, **declared})


def _from_format_3(manifest: Manifest) -> Manifest:
    """Doom ignored no decision, and at first had only frames. Servers applied sampling defaults of their own."""
    config, server = manifest.config, manifest.model.server
    sent_now = any(dialect.defaults for dialect in DIALECTS if dialect.name == server)
    if config.backend == "openai" and (sent_now or manifest.format_version < 3):
        config = config.model_copy(update={"omit": (*config.omit, "defaults")})
    if (entry := ENVS.get(config.env.partition(":")[0])) and "sticky" in entry.world.defaults:
        config = config.model_copy(update={"sticky": 0.0, "observation": config.observation or "image"})
    return manifest.model_copy(update={"config": config})


def _from_format_4(manifest: Manifest) -> Manifest:
    """A kept chat sent no reasoning back."""
    config = manifest.config
    if config.keep_chat and config.backend in ("openai", "vllm") and config.agent != "tools":
        config = config.model_copy(update={"omit": (*config.omit, "reasoning")})
    return manifest.model_copy(update={"config": config})
