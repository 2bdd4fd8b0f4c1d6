"""Which key a server gets. One from the environment goes only to those for whom it was set."""

import os
from urllib.parse import urlsplit

from ...envs.errors import InputError

OPENAI_HOSTS = ("api.openai.com",)
ANTHROPIC_HOSTS = ("api.anthropic.com",)
_AZURE_HOSTS = ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "azure-api.net")


def key_for(url: str, variable: str | None) -> str:
    """`variable` is the value of `--api-key-env`. The key is empty where there is none."""
    if not variable:
        return _read("OPENAI_API_KEY") if is_openai(url) else ""
    if not (key := _read(variable)):  # It is not quoted, since it may be the key itself.
        raise InputError("The variable that --api-key-env names is not set. Export the key, and pass only its name.")
    return key


def azure_keys_for(url: str) -> list[str]:
    if not _is_at(url, _AZURE_HOSTS, "AZURE_OPENAI_ENDPOINT"):
        return []
    return list(filter(None, map(_read, ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"))))


def is_openai(url: str) -> bool:
    """Or the gateway that the user has put in its place, as OpenAI's own client would take it."""
    return _is_at(url, OPENAI_HOSTS, "OPENAI_BASE_URL")


def is_under(host: str, domains: tuple[str, ...]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def _is_at(url: str, hosts: tuple[str, ...], variable: str) -> bool:
    parts = urlsplit(url)
    if parts.scheme == "https" and is_under(parts.hostname or "", hosts):
        return True
    return f"{os.environ.get(variable, '').strip()}/".startswith(f"{parts.scheme}://{parts.netloc}/")


def _read(variable: str) -> str:
    if not ((key := os.environ.get(variable, "").strip()).isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key
