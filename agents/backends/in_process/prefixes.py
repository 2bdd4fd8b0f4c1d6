"""The keys and values of recent prompts, for later prompts that start the same way."""

from collections.abc import Hashable

import numpy as np

from .attention import KeyValues
from .recent import Recent


def shared_length(first: np.ndarray, second: np.ndarray) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


class Prefixes:
    """Holds the last prompt of each episode. A prompt is given as its tokens, with identities in place of images."""

    def __init__(self, max_bytes: int, token_bytes: int, reuse_tokens: int) -> None:
        self._token_bytes = token_bytes
        self._reuse_tokens = reuse_tokens
        self._recent: Recent[tuple[np.ndarray, KeyValues]] = Recent(max_bytes, max_entries=128)

    def keep(self, episode: Hashable, prompt: np.ndarray, held: KeyValues) -> None:
        tokens = self._whole(min(len(prompt), self._recent.max_bytes // self._token_bytes))
        self._recent.put(episode, (prompt[:tokens], held.copy(tokens, tokens)), tokens * self._token_bytes)

    def longest(self, prompt: np.ndarray) -> tuple[int, KeyValues | None]:
        """How many tokens can be reused, and from where. The last never is, since its logits are wanted."""
        matches = [(shared_length(prompt[:-1], cached), key) for key, (cached, _) in self._recent.items()]
        length, episode = max(reversed(matches), key=lambda match: match[0], default=(0, None))
        found = self._recent.get(episode)
        return self._whole(length), found[1] if found else None

    def shrink(self) -> None:
        self._recent.shrink()

    def _whole(self, tokens: int) -> int:
        return tokens - tokens % self._reuse_tokens
