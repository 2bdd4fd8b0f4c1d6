"""Laying a batch of chats end to end, with the words that they have in common only once.

A request is mostly fixed text, which comes after the frame and so could not be shared exactly. Here each chat has its
own frame and answer, and a shared word sees the frame of the first chat that has it. That is some other frame than the
one to be answered, so the model learns to look at the frame itself. A batch of one chat is computed as in play.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from student import Chat


class Pack(NamedTuple):
    ids: torch.Tensor
    positions: torch.Tensor
    sees: torch.Tensor
    """Whether the token of a row attends to the token of a column."""
    asked: torch.Tensor
    """The places at which a token of an answer is to be predicted, chat by chat."""
    answers: torch.Tensor


def pack(chats: Sequence[Chat], image_token: int) -> Pack:
    shared: dict[tuple[int, ...], int] = {}
    ids, positions, paths, asked, answers = [], [], [], [], []
    for chat in chats:
        path, new, last = [], [], len(chat.request) - 1
        for at, token in enumerate(chat.request + chat.answer[:-1]):
            own = token == image_token or at >= last
            path.append(len(ids) if own else shared.setdefault(chat.request[: at + 1], len(ids)))
            if path[-1] == len(ids):
                ids.append(token)
                new.append(at)
        positions.append(chat.positions[..., new])
        paths.append((torch.tensor(path), torch.tensor(new)))
        asked += path[last:]
        answers += chat.answer
    sees = torch.zeros(len(ids), len(ids), dtype=torch.bool)
    for path, new in paths:
        sees[path[new, None], path] = torch.arange(len(path)) <= new[:, None]
    return Pack(torch.tensor(ids), torch.cat(positions, -1), sees, torch.tensor(asked), torch.tensor(answers))
