"""Finding the weights of a local model, before anything large is imported or downloaded."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, RevisionNotFoundError

from ...envs.errors import InputError, did_you_mean
from ..aliases import ALIASES, model_id
from ..settings import AgentSettings


@dataclass(frozen=True)
class Checkpoint:
    id: str
    """A Hub id or a folder."""
    commit: str | None
    model_type: str
    vision: bool

    def fingerprint(self) -> str:
        """The commit. For a folder, a hash of its files' names, sizes and times, since reading them takes minutes."""
        if self.commit:
            return self.commit
        files = ((file.name, file.stat()) for file in sorted(Path(self.id).iterdir()) if file.is_file())
        listing = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
        return hashlib.sha256(repr(listing).encode()).hexdigest()


def find_checkpoint(settings: AgentSettings) -> Checkpoint:
    """Reads the model's `config.json` alone. An alias wins over a folder of the same name."""
    name = model_id(settings.model)
    folder = Path(name).expanduser()
    if folder.is_dir():
        if settings.revision:
            raise InputError(f"--revision has no meaning for the folder {name}. Leave it out.")
        name, config_file, commit = str(folder.absolute()), folder / "config.json", None
    else:
        config_file = _fetch_config(name, settings.revision)
        commit = config_file.parent.name  # The Hub's cache keeps each snapshot under its commit.
    try:
        config = dict(json.loads(config_file.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{name} has no readable config.json. Pass a folder written by save_pretrained.") from None
    vision = any(re.search("vision|visual|image|img", key) for key in config)
    return Checkpoint(name, commit, str(config.get("model_type")), vision)


def _fetch_config(name: str, revision: str | None) -> Path:
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        raise InputError(
            f"Unknown model {name!r}: it is no alias, baseline, folder or Hugging Face id (owner/name)."
            f"{did_you_mean(name, [*ALIASES, 'random', 'expert'])} `agent-eval list` shows the names. "
            "For a served or API model, add --base-url or --backend openai."
        )
    try:
        return Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision))
    except RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision!r}. Correct --revision or leave it out.") from None
    except (OSError, ValueError, EntryNotFoundError) as error:
        raise cannot_fetch(name, error) from None


def cannot_fetch(name: str, error: BaseException) -> InputError:
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    status = next((c.response.status_code for c in causes if isinstance(c, HfHubHTTPError)), None)
    if status in (401, 404):
        why = f"the Hub answered HTTP {status}, so the id is wrong, or the model is private or gated"
    elif status == 403:
        why = "the Hub answered HTTP 403, so the model is gated or this network does not allow it"
    elif status:
        why = f"the Hub answered HTTP {status}"
    elif huggingface_hub.is_offline_mode():
        why = "HF_HUB_OFFLINE is set and the model is not in the cache"
    else:
        why = " ".join(str(causes[-1]).split())[:300]
    return InputError(
        f"Cannot fetch {name}: {why}. Check the id and log in with `hf auth login`, or run "
        f"`hf download {name} --local-dir FOLDER` on a machine that can and pass --model FOLDER."
    )
