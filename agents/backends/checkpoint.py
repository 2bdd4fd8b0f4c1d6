"""Finding the weights of a local model, before anything large is imported or downloaded."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from ...envs.errors import InputError, did_you_mean
from ..aliases import ALIASES, model_id
from ..settings import AgentSettings
from .chat_template import find_template
from .layouts import (
    INNER_ADAPTERS,
    VOCABULARIES,
    WHOLE_WEIGHTS,
    Adapter,
    holds,
    inner_adapter,
    read_adapter,
    require_weights,
)

_SMOLVLM_PUBLISHER = "HuggingFaceTB/"
_HUB_ID = r"\w[\w.-]*/[\w.-]+"


@dataclass(frozen=True)
class Checkpoint:
    base: str
    """The Hub id or the folder of the whole model."""
    commit: str | None
    """Of the base."""
    model_type: str
    vision: bool
    adapter: Adapter | None = None

    @property
    def id(self) -> str:
        """What `--model` names."""
        return str(self.adapter.folder) if self.adapter else self.base

    def fingerprint(self) -> str:
        """The base's commit, and the hash of the adapter if there is one."""
        base = self.commit or _listing_hash(Path(self.base))
        return f"{base}+{self.adapter.sha256}" if self.adapter else base

    def details(self) -> dict[str, JsonValue]:
        """For `PlayerInfo.details`."""
        return {"base": self.base, "adapter": self.adapter.details()} if self.adapter else {}

    def chat_template(self) -> str | None:
        """An adapter's own comes first, because it was trained with it."""
        own = self.adapter and find_template(self.adapter.folder.joinpath, self.vision)
        return own or find_template(self._file, self.vision)

    def require_whole(self, tokenizer: bool) -> None:
        """`tokenizer` is false where the user or the model's own code brings one."""
        if tokenizer and not ((self.adapter and self.adapter.has_tokenizer) or any(map(self._has, VOCABULARIES))):
            raise InputError(
                f"{self.base} has no tokenizer. Copy the tokenizer's files of the model that it was trained from into "
                "its folder, or save them there with save_pretrained."
            )
        if self.commit and not self.adapter and self._has(f"{INNER_ADAPTERS[0]}/adapter_config.json"):
            raise InputError(
                f"{self.base} has an adapter beside its weights. Run `hf download {self.base} --local-dir FOLDER`, "
                "and pass --model FOLDER."
            )

    def _has(self, name: str) -> bool:
        return bool((file := self._file(name)) and file.is_file())

    def splits_images(self) -> bool:
        """As its processor was saved, and so as it was trained.

        The published SmolVLMs are the exception. Their tiles of an enlarged frame cost ten times as much.
        """
        if self.adapter and self.adapter.has_processor:
            locate = self.adapter.folder.joinpath
        elif self.vision and not self.base.startswith(_SMOLVLM_PUBLISHER):
            locate = self._file
        else:
            return False
        for name in ("processor_config.json", "preprocessor_config.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # Loading the model says what is damaged.
                saved = json.loads((locate(name) or Path()).read_bytes())
                return bool((saved["image_processor"] if name.startswith("processor") else saved)["do_image_splitting"])
        return False

    def _file(self, name: str) -> Path | None:
        if not self.commit:
            return Path(self.base, name)
        return _from_the_hub(self.base, name, self.commit)


def _listing_hash(folder: Path) -> str:
    """Of its files' names, sizes and times, since reading them takes minutes."""
    files = ((file.name, file.stat()) for file in sorted(folder.iterdir()) if file.is_file())
    listing = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def find_checkpoint(settings: AgentSettings) -> Checkpoint:
    """Reads configuration files alone. An alias wins over a folder of the same name."""
    name = model_id(settings.model)
    folder = Path(name).expanduser()
    if folder.is_dir() and (adapter := read_adapter(folder.absolute()) or inner_adapter(folder.absolute())):
        return replace(_base_of(adapter, settings.revision), adapter=adapter)
    if not _may_exist(name):
        raise InputError(
            f"Unknown model {name!r}: it is no alias, baseline, folder or Hugging Face id (owner/name)."
            f"{did_you_mean(name, [*ALIASES, 'random', 'expert'])} `agent-eval list` shows the names. "
            "For a served or API model, add --base-url or --backend openai."
        )
    return _whole_model(name, settings.revision)


def _may_exist(name: str) -> bool:
    return Path(name).expanduser().is_dir() or bool(re.fullmatch(_HUB_ID, name))


def _base_of(adapter: Adapter, revision: str | None) -> Checkpoint:
    name, around = adapter.config.base_model_name_or_path, adapter.folder.parent
    name = name or (str(around) if adapter.folder.name in INNER_ADAPTERS and holds(around, WHOLE_WEIGHTS) else None)
    fix = "Set base_model_name_or_path in its adapter_config.json to the base model's Hugging Face id or folder."
    if not name:
        raise InputError(f"The adapter {adapter.folder} names no base model. {fix}")
    if not _may_exist(name):
        raise InputError(f"The adapter {adapter.folder} was trained on {name}, which is not here. {fix}")
    on_hub = not Path(name).expanduser().is_dir()
    try:
        return _whole_model(name, revision or (adapter.config.revision if on_hub else None))
    except InputError as error:
        raise InputError(
            f"The adapter {adapter.folder} needs the base that its adapter_config.json names. {error}"
        ) from None


def _whole_model(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if revision:
            raise InputError(f"--revision has no meaning for the folder {name}. Leave it out.")
        require_weights(folder.absolute())
        name, config_file, commit = str(folder.absolute()), folder / "config.json", None
    else:
        config_file = _fetch_config(name, revision)
        commit = config_file.parent.name  # The Hub's cache keeps each snapshot under its commit.
    try:
        config = dict(json.loads(config_file.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{name} has no readable config.json. Pass a folder written by save_pretrained.") from None
    if scorer := re.search(r"\w+For(?:Sequence|Token)Classification", str(config.get("architectures"))):
        raise InputError(f"{name} is a {scorer[0]}, such as a reward model, and writes no text. Pass the policy.")
    vision = any(re.search("vision|visual|image|img", key) for key in config)
    return Checkpoint(name, commit, str(config.get("model_type")), vision)


def _fetch_config(name: str, revision: str | None) -> Path:
    if file := _from_the_hub(name, "config.json", revision, needed=True):
        return file
    raise InputError(
        f"{name} has no config.json. If it is a PEFT adapter, run `hf download {name} --local-dir FOLDER` "
        "and pass --model FOLDER."
    )


def _from_the_hub(model: str, file: str, revision: str | None, needed: bool = False) -> Path | None:
    """`None` if the model has no such file. Offline, only one that is `needed` has to be in the cache."""
    from huggingface_hub import errors, hf_hub_download

    absent = errors.RemoteEntryNotFoundError if needed else errors.EntryNotFoundError
    try:
        return Path(hf_hub_download(model, file, revision=revision))
    except errors.RevisionNotFoundError:
        raise InputError(f"{model} has no revision {revision!r}. Correct --revision or leave it out.") from None
    except absent:
        return None
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        raise cannot_fetch(model, error) from None


def cannot_fetch(name: str, error: BaseException) -> InputError:
    from huggingface_hub import errors, is_offline_mode

    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    status = next((c.response.status_code for c in causes if isinstance(c, errors.HfHubHTTPError)), None)
    if status in (401, 404):
        why = f"the Hub answered HTTP {status}, so the id is wrong, or the model is private or gated"
    elif status == 403:
        why = "the Hub answered HTTP 403, so the model is gated or this network does not allow it"
    elif status:
        why = f"the Hub answered HTTP {status}"
    elif is_offline_mode():
        why = "HF_HUB_OFFLINE is set and the model is not in the cache"
    else:
        why = " ".join(str(causes[-1]).split())[:300]
    return InputError(
        f"Cannot fetch {name}: {why}. Check the id and log in with `hf auth login`, or run "
        f"`hf download {name} --local-dir FOLDER` on a machine that can and pass --model FOLDER."
    )
