"""The settings that choose a player and how it samples."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, SerializationInfo, TypeAdapter, field_serializer, field_validator

from ..envs.pairs import Pairs
from ..envs.settings import SURROGATE, Settings, Trait, flag
from .backends.keys import HIDDEN, redact_body, redact_url

if TYPE_CHECKING:
    Addresses = str | tuple[str, ...] | None
    JsonObject = dict[str, Any] | None
else:  # Given that union, Cyclopts would keep the first of several flags, and given a dict it would want dotted flags.
    Addresses = tuple[str, ...] | None
    JsonObject = str | None

ParserName = Literal["lenient", "strict", "tcod", "gigpo", "react", "agentbench"]
Omission = Literal["temperature", "seed", "top_p", "stop", "reasoning", "defaults"]

NO_MEMORY = "none"

_JSON = TypeAdapter(Any)
_MAX_BODY_CHARACTERS = 2**16
_FLAGS_OF_FIELDS = {
    **{
        name: flag(name) for name in ("model", "temperature", "seed", "top_p", "stop", "max_tokens", "reasoning_effort")
    },
    "max_completion_tokens": "--max-tokens",
    "messages": "--prompt",
    "response_format": "--decode constrained",
    "api_key": "--api-key-env or --header, which are not recorded",
    "n": "--repeats",
    "stream": "whole replies",
}


class UsedBy(frozenset[str]):
    """Marks a setting that only some back ends or kinds of player have a use for. It is refused for the others."""


_SERVERS = UsedBy({"vllm", "openai"})
_LOCAL_MODELS = UsedBy({"transformers", "vllm"})
_MODELS = UsedBy(_SERVERS | _LOCAL_MODELS)


class SamplingSettings(Settings):
    temperature: Annotated[float | None, Trait.ADJUSTABLE] = Field(default=None, ge=0, allow_inf_nan=False)
    """Sampling temperature. By default the environment's own."""
    max_tokens: Annotated[int | None, Trait.ADJUSTABLE] = Field(default=None, ge=1)
    """Tokens in a reply. Default 512, unless the template or the protocol states its own."""
    top_p: Annotated[float | None, Trait.ADJUSTABLE] = Field(default=None, gt=0, le=1)
    """Nucleus sampling. By default it is off for local models and left to the server for others."""
    stop: Annotated[tuple[str, ...], Trait.ADJUSTABLE, Trait.LIST] = ()
    """A string that ends a reply. Repeat the flag for several."""
    thinking: Annotated[bool | None, Trait.ADJUSTABLE] = None
    """Switch thinking on or off, in chat templates such as Qwen3's and on servers that have a switch."""
    reasoning_effort: Annotated[str | None, Trait.ADJUSTABLE, _SERVERS] = None
    """Servers: how long a reasoning model thinks, such as none, low, medium or high."""
    extra_body: Annotated[JsonObject, Trait.ADJUSTABLE, _SERVERS] = None
    """Servers: more fields for each request, as a JSON object such as '{"top_k": 20}'."""
    decode: Annotated[Literal["free", "constrained", "score"], Trait.ADJUSTABLE, _MODELS] = "free"
    """constrained lets the model write only a legal action. score takes the likeliest legal action."""
    reasoning: Annotated[bool | None, Trait.ADJUSTABLE, _MODELS] = None
    """With constrained or score: let the model reason freely first. By default it does if the prompt has <think>."""
    parser: Annotated[ParserName, Trait.ADJUSTABLE] = "lenient"
    """How a reply is read. strict takes only the first <action> tag. The others read as those papers' code does."""
    completions: Annotated[bool | None, Trait.ADJUSTABLE, _MODELS] = None
    """Send the prompt as plain text to continue, as to a base model. A server gets it at /completions."""

    @property
    def stop_in_closing_tag(self) -> str | None:
        return next((stop for stop in self.stop if stop in "</action>" or stop.startswith("</action")), None)

    @field_validator("stop")
    @classmethod
    def _not_empty(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if "" in value:
            raise ValueError("should not be empty")
        return value

    @field_validator("reasoning_effort")
    @classmethod
    def _one_word(cls, value: str | None) -> str | None:
        if value is not None and not value.strip().isalnum():
            raise ValueError("should be one word, such as low or high")
        return value and value.strip().lower()

    @field_validator("extra_body", mode="plain")
    @classmethod
    def _json_object(cls, value: object) -> JsonObject:
        fields: Any = None
        text = ""
        with suppress(ValueError, TypeError, RecursionError):
            fields = json.loads(value) if isinstance(value, str) else value
            written = json.dumps(fields, allow_nan=False, ensure_ascii=False, sort_keys=True)
            text = written if not SURROGATE.search(written) and _JSON.validate_json(written) == fields else ""
        if not (text and isinstance(fields, dict | None)):
            raise ValueError("""should be a JSON object, as in '{"top_k": 20}'""")
        if len(text) > _MAX_BODY_CHARACTERS:
            raise ValueError(f"is over the limit of {_MAX_BODY_CHARACTERS:,} characters")
        if taken := next((name for name in fields or () if name in _FLAGS_OF_FIELDS), None):
            raise ValueError(f"cannot set {taken}. Use {_FLAGS_OF_FIELDS[taken]}")
        return json.loads(text) or None

    @field_serializer("extra_body")
    def _as_an_object(self, value: JsonObject, info: SerializationInfo) -> dict[str, Any] | None:
        return redact_body(value) if info.mode == "json" else value


class BackendSettings(Settings):
    backend: Annotated[Literal["auto", "transformers", "vllm", "openai"], _MODELS] = "auto"
    """What runs the model. auto takes vLLM where it is installed, has a GPU and can do the run, else transformers."""
    base_url: Annotated[Addresses, Trait.INCIDENTAL, Trait.LIST, UsedBy({"openai"})] = Field(default=None, repr=False)
    """An OpenAI-compatible server, such as http://localhost:8000/v1. Repeat the flag to share the episodes among
    several servers of one model."""
    api_key_env: Annotated[str | None, Trait.INCIDENTAL, UsedBy({"openai"})] = None
    """Servers: the environment variable that holds the key. Without it, only OpenAI gets one, from OPENAI_API_KEY."""
    header: Annotated[tuple[str, ...], Trait.INCIDENTAL, Trait.LIST, UsedBy({"openai"})] = Field(default=(), repr=False)
    """Servers: a header for each request, as 'Name: value'. Its value is never recorded. Repeat it for several."""
    revision: Annotated[str | None, Trait.BY_CONTENT, _LOCAL_MODELS] = None
    """The model's branch, tag or commit on the Hugging Face Hub."""
    device: Annotated[str | None, UsedBy({"transformers"})] = None
    """transformers: cpu, cuda, cuda:1, mps, or auto to spread over GPUs. Default: the first GPU, else the CPU."""
    dtype: Annotated[Literal["float32", "bfloat16", "float16"] | None, _LOCAL_MODELS] = None
    """Local models: the precision. Default: the checkpoint's own where the device computes in it, else float32."""
    trust_remote_code: Annotated[bool, _LOCAL_MODELS] = False
    """Local models: run the Python code that the checkpoint brings. Read it first, and pin it with --revision."""
    image_splitting: Annotated[bool, _LOCAL_MODELS] = False
    """Local models: cut a frame into tiles, which is about ten times slower. By default as the checkpoint's processor
    was saved, but off for the published SmolVLMs."""
    vllm_args: Annotated[str | None, Trait.ADJUSTABLE, UsedBy({"vllm"})] = None
    """More arguments for `vllm serve`, as in --vllm-args='--tensor-parallel-size 2'."""
    omit: Annotated[tuple[Omission, ...], Trait.ADJUSTABLE, Trait.LIST, _SERVERS] = ()
    """Servers: something not to send, for one that rejects it: temperature, seed, top_p, stop (which is then applied
    here), the reasoning of earlier turns, or the defaults that switch off a server's own top-k and penalties."""
    timeout_s: Annotated[float, Trait.INCIDENTAL, _SERVERS] = Field(default=600, gt=0, allow_inf_nan=False)
    """Servers: seconds to wait for one reply."""
    retries: Annotated[int, Trait.INCIDENTAL, _SERVERS] = Field(default=5, ge=0, le=100)
    """Servers: further tries after a failure that may pass."""
    requests_per_minute: Annotated[float | None, Trait.INCIDENTAL, _SERVERS] = Field(
        default=None, gt=0, allow_inf_nan=False
    )
    """Servers: space the requests evenly, at this rate at most. Further tries count too."""
    cache: Annotated[Path | None, Trait.INCIDENTAL, _MODELS] = None
    """A folder of replies. A request that was made before, by the same model and repeat, is answered from it."""
    checkpoint: Annotated[Path | None, Trait.BY_CONTENT, UsedBy({"python"})] = None
    """python:MODULE:FACTORY: the file or folder to pass to the factory."""
    deterministic: Annotated[bool, UsedBy({"python"})] = True
    """python:MODULE:FACTORY: ask the policy for its likeliest action, or else to sample."""

    @field_validator("base_url", mode="plain")
    @classmethod
    def _http_urls(cls, value: object) -> Addresses:
        """One address is text, and several are a tuple."""
        urls = tuple(map(_http_url, value if isinstance(value, list | tuple) else [] if value is None else [value]))
        return urls if len(urls) > 1 else next(iter(urls), None)

    @property
    def base_urls(self) -> tuple[str, ...]:
        return (self.base_url,) if isinstance(self.base_url, str) else self.base_url or ()

    @field_validator("header", mode="before")
    @classmethod
    def _named_values(cls, value: object) -> object:
        lines = [f"{name}: {text}" for name, text in value.items()] if isinstance(value, dict) else value
        found = [
            re.fullmatch(r"\s*([\w!#$%&'*+.^`|~-]+) *[:=] *([!-~](?:[ -~]*[!-~])?)\s*", str(line), re.ASCII)
            for line in (lines if isinstance(lines, list | tuple) else [] if lines is None else [lines])
        ]
        if not all(found):
            raise ValueError("should be 'Name: value', in ASCII and on one line")
        return tuple(f"{line[1]}: {line[2]}" for line in found if line)

    @property
    def headers(self) -> dict[str, str]:
        return {name: value for name, _, value in (line.partition(": ") for line in self.header)}

    @field_serializer("header")
    def _without_values(self, value: tuple[str, ...], info: SerializationInfo) -> tuple[str, ...]:
        return tuple(f"{name}: {HIDDEN}" for name in self.headers) if info.mode == "json" else value

    @field_validator("cache", "checkpoint", mode="before")
    @classmethod
    def _names_a_path(cls, value: object) -> object:
        if isinstance(value, str) and not value.strip():
            raise ValueError("is empty. Give it a path, or leave it out")
        return value

    @field_validator("vllm_args")
    @classmethod
    def _no_keys(cls, value: str | None) -> str | None:
        if value and any(name in value.replace("_", "-") for name in ("--api-key", "--hf-token")):
            raise ValueError("is recorded, so it must hold no key. Set HF_TOKEN; the server's own key is set for you")
        return value

    @field_serializer("base_url")
    def _without_keys(self, value: Addresses, info: SerializationInfo) -> object:
        if value is None or info.mode != "json":
            return value
        return redact_url(value) if isinstance(value, str) else list(map(redact_url, value))


def _http_url(value: object) -> str:
    try:
        url = urlsplit(str(value).strip())
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("should be an address such as http://localhost:8000/v1")
    return str(value).strip()


class PlayerChoice(Settings):
    model: str = Field(min_length=1)
    """An alias such as qwen, a Hugging Face id, a folder, a served name, random, expert, constant:LABEL,
    script:FILE or python:MODULE:FACTORY."""


def _spelt_one_way(value: str) -> str:
    name, *rest = (part.strip() for part in value.split(":"))
    return ":".join((name.lower(), *(re.sub(r"^0+(?=\d+$)", "", part) for part in rest)))


class AgentChoice(Settings):
    agent: Annotated[str, _MODELS] = "single"
    """How the model is asked: single, retry:N, vote:N, notes, tools, chunk:N, reflexion:N, react_reflexion:N or
    python:MODULE:FACTORY."""
    agent_templates: Annotated[Path | None, Trait.BY_CONTENT, _MODELS] = None
    """A folder of templates that replace the agent's own, such as retry.jinja. `agent-eval prompts` lists them."""
    agent_set: Annotated[Pairs, _MODELS] = ()
    """A setting of your own agent, as NAME=VALUE. Repeat the flag for several."""
    episode_tokens: Annotated[int | None, _MODELS] = Field(default=None, ge=1)
    """End an episode once its prompts and replies add up to this many tokens, so that methods meet at equal cost."""

    _agent_spelt = field_validator("agent")(_spelt_one_way)


class MemorySettings(Settings):
    memory: Annotated[str, _MODELS] = NO_MEMORY
    """What the model is shown of other tasks: recent:K, similar:K, lessons:K, rules or python:MODULE:CLASS."""
    memory_from: Annotated[Path | None, Trait.BY_CONTENT, _MODELS] = None
    """A run to build the memory from, after which it stays as it is. Without this it learns as it plays, and each of
    --repeats is a stream of the tasks in another order."""
    memory_batch: Annotated[int | None, _MODELS] = Field(default=None, ge=1, le=1024)
    """Episodes between two updates of the memory, which can be played at once. Default 1, or 8 with --memory-from."""
    memory_set: Annotated[Pairs, _MODELS] = ()
    """A setting of your own memory, as NAME=VALUE. Repeat the flag for several."""

    _memory_spelt = field_validator("memory")(_spelt_one_way)

    @property
    def learns_online(self) -> bool:
        return self.memory != NO_MEMORY and not self.memory_from


class AgentSettings(BackendSettings, SamplingSettings, MemorySettings, AgentChoice, PlayerChoice):
    """Everything that an `Agent` is built from, apart from its prompt."""
