"""From a run folder to the configuration that completes it."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...agents.aliases import model_id
from ...agents.backends.keys import HIDDEN, body_secrets, redact_url
from ...envs.errors import InputError
from ...envs.settings import Trait, flag
from ..analysis.runs import Run, load_run
from ..config import RunConfig
from ..record.folder import MANIFEST, SUMMARY, locked
from ..record.manifest import FROM_OUTSIDE, GUEST
from ..record.studies import is_sweep

logger = logging.getLogger(__name__)

CHANGEABLE = RunConfig.having(Trait.INCIDENTAL) - {"out"}
ADJUSTABLE = RunConfig.having(Trait.ADJUSTABLE)


def open_run(folder: Path) -> Run:
    """Refuses a folder that is being written now, before a model is loaded for it."""
    if is_sweep(folder):
        raise InputError(f"{folder} is a sweep. Run its command again, which plays only what is missing.")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}, so no run was begun there. Check the path, or start the run.")
    with suppress(OSError), locked(folder):  # A read-only folder takes no lock, and needs none.
        pass
    return load_run(folder)


def resumed_config(run: Run, changes: Mapping[str, Any]) -> RunConfig | None:
    """`None` if there is nothing to do. A change that shapes episodes is refused, unless it changes nothing."""
    recorded, player = run.manifest.config, run.manifest.model
    if player.backend == FROM_OUTSIDE:
        raise InputError(f"{run.folder} was saved from rollouts, so it has no player to go on with. Start a new run.")
    if player.backend == GUEST:
        raise InputError(
            f"{run.folder} was played from outside. Give its serve or play command again, with this --out."
        )
    given = RunConfig.model_validate({**dict(recorded), **changes})
    if model_id(given.model) not in (model_id(recorded.model), player.id):
        raise InputError(f"{run.folder} was begun by {player.id}, not {given.model}. For that model, start a new run.")
    for name in changes.keys() - CHANGEABLE - {"model"} - (set() if run.summary.scored else ADJUSTABLE):
        if _as_recorded(given, name) != _as_recorded(recorded, name):
            raise InputError(
                f"{run.folder} was begun with another {flag(name)}, and its episodes must be alike. "
                "Leave it out, or start a new run."
            )
    if run.summary.complete and not run.summary.failed and (run.folder / SUMMARY).exists() and given == recorded:
        logger.info("%s is complete, so there is nothing to play.", run.folder)
        return None
    limit, paid = given.token_limit, run.summary.paid_tokens
    if limit and paid >= limit and (run.summary.scored < run.summary.planned or run.summary.errors):
        raise InputError(f"{run.folder} has used {paid:,} tokens, and its limit is {limit:,}. Raise --token-limit.")
    pinned: dict[str, Any] = {"model": recorded.model, "out": run.folder}
    if player.backend in ("transformers", "vllm"):
        pinned["revision"] = player.revision
    if "base_url" not in changes and any("***" in url for url in recorded.base_urls):
        pinned["base_url"] = _address_with_key(recorded)
    if given.decode != recorded.decode and "reasoning" not in changes:
        pinned["reasoning"] = None
    if hidden := [name for name, value in given.headers.items() if value == HIDDEN]:
        raise InputError(f"The value of the header {hidden[0]} is not recorded. Give it again with --header.")
    if HIDDEN in body_secrets(given.extra_body):
        raise InputError("A key in --extra-body is not recorded. Give that flag again.")
    if recorded.api_key_env and "api_key_env" not in changes:  # A folder from elsewhere could name any secret.
        raise InputError(f"A run folder cannot ask for a key. Give --api-key-env {recorded.api_key_env} again.")
    return given.changed(pinned)


def _as_recorded(config: RunConfig, setting: str) -> object:
    return config.model_dump(mode="json", include={setting})


def _address_with_key(recorded: RunConfig) -> str:
    address = os.environ.get("OPENAI_BASE_URL", "").strip()
    if redact_url(address) != recorded.base_url:
        raise InputError("The server's address may hold a key, which is not recorded. Give it again with --base-url.")
    return address
