"""Who may connect."""

import ipaddress
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from ...envs.errors import InputError

LOOPBACK = "127.0.0.1"
TOKEN = "AGENT_EVAL_TOKEN"
MAX_MESSAGE_BYTES = 1 << 18


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


class Door:
    """A socket that listens, and the check of each request that comes to it."""

    def __init__(self, host: str, port: int, token: str = "") -> None:
        self._token = token
        if not (self._token or _is_loopback(host)):
            raise InputError(f"Other machines can reach --host {host}, so it needs a token. Set {TOKEN} to a secret.")
        try:
            self.socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.socket.getsockname()[1]}"

    def refusal(self, headers: Mapping[str, str]) -> str | None:
        """For headers by their names in lower case. A page of another site has its own Origin, or else its own Host."""
        host = headers.get("host", "")
        if headers.get("origin", f"http://{host}").partition("://")[2] != host:
            return "A page of another site may not play here."
        if self._token:
            given, wanted = (text.encode(errors="replace") for text in (headers.get("authorization", ""), self._token))
            is_right = secrets.compare_digest(given, b"Bearer " + wanted)
            return None if is_right else f"Send the server's {TOKEN} in the header Authorization: Bearer TOKEN."
        with suppress(ValueError):
            if _is_loopback(urlsplit(f"//{host}").hostname):
                return None
        return f"Use the address {self.url}."
