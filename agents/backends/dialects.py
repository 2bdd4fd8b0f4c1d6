"""Where known servers part from OpenAI's API: the settings that they spell differently, or accept and ignore."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...envs.errors import InputError
from ..settings import SamplingSettings
from .keys import ANTHROPIC_HOSTS, OPENAI_HOSTS, is_under

Body = dict[str, Any]


def _by_chat_template(on: bool) -> Body | None:
    return {"chat_template_kwargs": {"enable_thinking": on}}


def _by_effort(on: bool) -> Body | None:
    return None if on else {"reasoning_effort": "none"}


@dataclass(frozen=True)
class Dialect:
    name: str | None = None
    hosts: tuple[str, ...] = ()
    """The endings of its host names."""
    owner: str | None = None
    """The `owned_by` of the models that it lists."""
    thinking: Callable[[bool], Body | None] = _by_chat_template
    """The fields that switch thinking on or off, or `None` where none do."""
    seed: str | None = "seed"
    """The field of the seed, if it has one."""
    ignores: Callable[[Body], Mapping[str, str]] = field(default=lambda _: {})
    """The fields that have no effect in a request like this one, each with the fix."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Sent unless a flag says otherwise. The server would take its own, or the checkpoint's, and not say so."""

    def is_at(self, host: str) -> bool:
        """Whether that is its maker's own service."""
        return is_under(host, self.hosts)

    def sent_defaults(self, omit: tuple[str, ...]) -> Body:
        return {name: value for name, value in self.defaults.items() if name not in omit and "defaults" not in omit}

    def body(self, sampling: SamplingSettings, seed: int, omit: tuple[str, ...]) -> Body:
        """The fields for these settings, without the token limit. Raises `InputError` if one would have no effect."""
        if sampling.completions and self is OLLAMA:
            raise InputError(
                "Ollama puts the model's template around a text at /completions too. Serve the model with llama.cpp "
                "or vLLM, or pass --no-completions."
            )
        switch = {} if sampling.thinking is None else self.thinking(sampling.thinking)
        if switch is None:
            raise InputError(f"{self.name} has no switch for --thinking. Use --reasoning-effort or --extra-body.")
        given = {
            "temperature": sampling.temperature,
            self.seed: None if "seed" in omit else seed,
            "top_p": sampling.top_p,
            "stop": list(sampling.stop) or None,
            "reasoning_effort": sampling.reasoning_effort,
        }
        body = switch | {
            name: value for name, value in given.items() if name and name not in omit and value is not None
        }
        for name, value in (sampling.extra_body or {}).items():
            body[name] = _merged(name, body[name], value) if name in body else value
        for name, value in self.sent_defaults(omit).items():
            both = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = value | body[name] if both else body.get(name, value)
        for name, fix in self.ignores(body).items():
            if name in body:
                raise InputError(f"{self.name} would ignore {name}, and the record would say that it applied. {fix}")
        return body


def _merged(name: str, ours: object, theirs: object) -> Body:
    if isinstance(ours, dict) and isinstance(theirs, dict) and not ours.keys() & theirs.keys():
        return ours | theirs
    raise InputError(f"--extra-body sets {name}, and so does another flag. Keep one of the two.")


def _anthropic_ignores(body: Body) -> dict[str, str]:
    capped = {"temperature": "It takes a --temperature of 1 at most."} if body.get("temperature", 0) > 1 else {}
    return capped | {"reasoning_effort": """Use --extra-body '{"thinking": {...}}' in place of --reasoning-effort."""}


def _deepseek_ignores(body: Body) -> dict[str, str]:
    if body.get("thinking") == {"type": "disabled"}:
        return {}
    return {
        "temperature": "It does so while the model thinks. Pass --omit temperature, or --no-thinking.",
        "top_p": "It does so while the model thinks. Pass --omit top_p, or --no-thinking.",
    }


def _ollama_ignores(body: Body) -> dict[str, str]:
    fields = ("options", "think", "top_k", "min_p", "num_ctx", "repeat_penalty", "chat_template_kwargs")
    return dict.fromkeys(fields, "Set it in a Modelfile, and take it out of --extra-body.")


_NEUTRAL = {"top_p": 1.0, "min_p": 0.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}

UNKNOWN = Dialect()
VLLM = Dialect("vLLM", owner="vllm", defaults=_NEUTRAL | {"top_k": -1, "repetition_penalty": 1.0})
SGLANG = Dialect("SGLang", owner="sglang", defaults=VLLM.defaults)
LLAMA_CPP = Dialect("llama.cpp", owner="llamacpp", defaults=_NEUTRAL | {"top_k": 0, "repeat_penalty": 1.0})
OLLAMA = Dialect(
    "Ollama",
    ("ollama.com",),
    "library",
    thinking=lambda on: {"reasoning_effort": "medium" if on else "none"},
    ignores=_ollama_ignores,
)
DIALECTS = (
    *(VLLM, SGLANG, LLAMA_CPP, OLLAMA),
    Dialect("OpenAI", (*OPENAI_HOSTS, "openai.azure.com"), thinking=_by_effort),
    Dialect("Gemini", ("generativelanguage.googleapis.com",), "google", thinking=_by_effort, seed=None),
    Dialect(
        "Anthropic",
        ANTHROPIC_HOSTS,
        thinking=lambda on: None if on else {"thinking": {"type": "disabled"}},
        seed=None,
        ignores=_anthropic_ignores,
    ),
    Dialect(
        "DeepSeek",
        ("api.deepseek.com",),
        "deepseek",
        thinking=lambda on: {"thinking": {"type": "enabled" if on else "disabled"}},
        seed=None,
        ignores=_deepseek_ignores,
    ),
    Dialect("Mistral", ("api.mistral.ai",), "mistralai", thinking=_by_effort, seed="random_seed"),
    Dialect(
        "OpenRouter",
        ("openrouter.ai",),
        thinking=lambda on: {"reasoning": {"enabled": on}},
        # Or it may choose a provider that ignores a setting, and cut the middle out of a long prompt.
        defaults={"provider": {"require_parameters": True}, "transforms": []},
    ),
)


def recognise(host: str, owners: set[str | None]) -> Dialect:
    """By the address, or else by the models' owner. A gateway lists several owners, and is none of them."""
    by_host = (dialect for dialect in DIALECTS if dialect.is_at(host))
    by_owner = (dialect for dialect in DIALECTS if dialect.owner and owners == {dialect.owner})
    return next(by_host, None) or next(by_owner, UNKNOWN)


def translated_thinking(server: str | None, thinking: bool | None) -> Body | None:
    """The switch that this server is sent, where that is not the usual one."""
    dialect = next((dialect for dialect in DIALECTS if dialect.name == server), UNKNOWN)
    return None if thinking is None or dialect.thinking is _by_chat_template else dialect.thinking(thinking)
