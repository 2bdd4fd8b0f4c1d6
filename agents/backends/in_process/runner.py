"""The interface between choosing tokens and running a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch

from ...core import Request
from .chat import EncodedPrompt

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Ask:
    """Asks for the logits that follow the prompt and `tokens`, or for the log-probability of each of `endings` there.

    It holds the whole reply so far, so a runner may be asked to take tokens back, or to start again from nothing.
    """

    tokens: Tokens
    endings: Sequence[Tokens] = ()


class Context(Protocol):
    """What a runner keeps for one request."""

    cached_tokens: int


C = TypeVar("C", bound=Context)


class Runner(Protocol[C]):
    def open(self, prompt: EncodedPrompt, request: Request) -> C: ...

    def fits(self, contexts: Sequence[C]) -> bool:
        """Whether these may be worked on together."""
        ...

    def advance(self, asks: Mapping[C, Ask]) -> Mapping[C, torch.Tensor | None]:
        """One forward pass. Returns the contexts that took part, each with its float32 answer if that is ready.

        After an exception, the same may be asked again.
        """
        ...

    def shrink(self) -> bool:
        """Use less memory from now on. Returns whether there was anything left to give up."""
        ...


def branches(endings: Sequence[Tokens]) -> dict[Tokens, list[int]]:
    """The endings as a prefix tree: each node that has children, with their tokens. Parents come first."""
    tree: dict[Tokens, list[int]] = {(): []}
    for ending in endings:
        for depth, token in enumerate(ending):
            children = tree.setdefault(ending[:depth], [])
            if token not in children:
                children.append(token)
    return tree


def path_sums(endings: Sequence[Tokens], log_probs: Mapping[Tokens, float]) -> torch.Tensor:
    """`log_probs` gives, for each path from the root, the log-probability of its last token."""
    return torch.tensor([sum(log_probs[ending[: n + 1]] for n in range(len(ending))) for ending in endings]).float()
