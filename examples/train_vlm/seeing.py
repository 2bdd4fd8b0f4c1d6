"""The first stage: teaching the projection and the decoder's first layer to bring out what matters in a frame.

A small head stands in for the rest of the decoder, and is thrown away. It gets the request as a number and gives the
answer as a number, so only the frame's tokens are computed, and a row costs a third of what it does in the next stage.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from pathlib import Path

import torch
from fitting import fit, relative_rates
from student import DEVICE, Row, Student
from torch import nn

_ROWS_IN_A_STEP = 64
_HEAD_WIDTH = 256
_DROPOUT = 0.2


def teach_to_see(student: Student, rows: Sequence[Row], steps: int, saved: Path) -> None:
    requests, answers = _numbered(row.chat.request for row in rows), _numbered(row.chat.answer for row in rows)
    decoder, chat, image_token = student.model.get_decoder(), rows[0].chat, student.model.config.image_token_id
    start = chat.request.index(image_token)
    end = start + chat.request.count(image_token)
    opening = decoder.embed_tokens(torch.tensor(chat.request[:start], device=DEVICE)).float()
    turns = decoder.rotary_emb(opening, chat.positions[..., :end].to(DEVICE))

    torch.manual_seed(0)
    of_frame = nn.Linear(opening.shape[-1], _HEAD_WIDTH).to(DEVICE)
    of_request = nn.Embedding.from_pretrained(torch.zeros(len(requests), _HEAD_WIDTH)).to(DEVICE)
    choose = nn.Sequential(
        nn.GELU(), nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH), nn.GELU(), nn.Linear(_HEAD_WIDTH, len(answers))
    ).to(DEVICE)

    def loss_of(batch: Sequence[Row]) -> torch.Tensor:
        tokens = torch.cat([opening.expand(len(batch), -1, -1), student.embed(batch, _DROPOUT)[0]], 1)
        seen = decoder.layers[0](tokens, position_embeddings=turns, attention_mask=None)[:, start:]
        # A mean is what the next layer's attention finds easiest, so each token has to say where it lies.
        frame = 3 * nn.functional.rms_norm(seen, seen.shape[-1:]).mean(1)
        asked = torch.tensor([requests[row.chat.request] for row in batch], device=DEVICE)
        wanted = torch.tensor([answers[row.chat.answer] for row in batch], device=DEVICE)
        return nn.functional.cross_entropy(choose(of_frame(frame) + of_request(asked)), wanted)

    rates = relative_rates(decoder.layers[0], 0.01) | {student.change.weight: 5e-4, of_request.weight: 3e-2}
    rates |= dict.fromkeys([*of_frame.parameters(), *choose.parameters()], 1e-3)
    batches = (random.Random(step).choices(rows, k=_ROWS_IN_A_STEP) for step in count())
    fit(rates, loss_of, batches, steps, saved)


def _numbered(values: Iterable[Hashable]) -> dict[Hashable, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(values))}
