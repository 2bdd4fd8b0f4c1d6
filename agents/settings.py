"""The settings that choose a player and how it samples."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from pydantic import Field, SerializationInfo, field_serializer, field_validator

from ..envs.settings import Settings
from .backends.redaction import redact_url

if TYPE_CHECKING:
    Addresses = str | tuple[str, ...] | None
else:  # Given that union, Cyclopts would keep the first of several flags and drop the rest.
    Addresses = tuple[str, ...] | None


class SamplingSettings(Settings):
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Sampling temperature. Default 0 in Doom and 0.4 in ALFWorld."""
    max_tokens: int | None = Field(default=None, ge=1)
    """Tokens in a reply. Default 64 in Doom and 512 in ALFWorld, unless the template states its own."""
    top_p: float | None = Field(default=None, gt=0, le=1)
    """Nucleus sampling. By default it is off for local models and left to the server for others."""
    stop: tuple[str, ...] = ()
    """A string that ends a reply. Repeat the flag for several."""
    thinking: bool | None = None
    """Switch thinking in chat templates that take enable_thinking, such as Qwen3's."""
    decode: Literal["free", "constrained", "score"] = "free"
    """constrained lets the model write only a legal action. score takes the likeliest legal action."""
    reasoning: bool | None = None
    """With constrained or score: let the model reason freely first. By default it does if the prompt has <think>."""
    parser: Literal["lenient", "strict"] = "lenient"
    """How a reply is read. strict takes only the first <action> tag, as papers do."""

    @field_validator("stop")
    @classmethod
    def _not_empty(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if "" in value:
            raise ValueError("should not be empty")
        return value


class BackendSettings(Settings):
    backend: Literal["auto", "transformers", "vllm", "openai"] = "auto"
    """What runs the model. auto takes vLLM where it is installed and there is a GPU, else transformers."""
    base_url: Addresses = Field(default=None, repr=False)
    """An OpenAI-compatible server, such as http://localhost:8000/v1. A key is read from OPENAI_API_KEY. Repeat the
    flag to share the episodes among several servers of one model."""
    revision: str | None = None
    """The model's branch, tag or commit on the Hugging Face Hub."""
    device: str | None = None
    """transformers: cpu, cuda, cuda:1, mps, or auto to spread over GPUs. Default: the first GPU, else the CPU."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """Local models: the precision. Default: the checkpoint's own where the device computes in it, else float32."""
    trust_remote_code: bool = False
    """Local models: run the Python code that the checkpoint brings. Read it first, and pin it with --revision."""
    image_splitting: bool = False
    """Local models: let the processor cut a frame into tiles, which is about ten times slower."""
    vllm_args: str | None = None
    """More arguments for `vllm serve`, as in --vllm-args='--tensor-parallel-size 2'."""
    omit: tuple[Literal["temperature", "seed"], ...] = ()
    """Servers: a sampling setting not to send, for a model that rejects it."""
    timeout_s: float = Field(default=600, gt=0, allow_inf_nan=False)
    """Servers: seconds to wait for one reply."""
    retries: int = Field(default=5, ge=0, le=100)
    """Servers: further tries after a failure that may pass."""
    requests_per_minute: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Servers: space the requests evenly, at this rate at most. Further tries count too."""
    cache: Path | None = None
    """A folder of replies. A request that was made before, by the same model and repeat, is answered from it."""
    checkpoint: Path | None = None
    """python:MODULE:FACTORY: the file or folder to pass to the factory."""
    deterministic: bool = True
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


class AgentSettings(BackendSettings, SamplingSettings, PlayerChoice):
    """Everything that an `Agent` is built from, apart from its prompt."""
