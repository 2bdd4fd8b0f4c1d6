"""The second stage: teaching the rest of the decoder to read the request and to write the expert's answer."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from fitting import fit, relative_rates
from packing import pack
from student import DEVICE, Row, Student
from torch.nn.functional import cross_entropy

_ROWS_IN_A_STEP = 32
_ROWS_WITH_ONE_REQUEST = 8
"""They share all their words, which keeps a batch short."""


def teach_to_answer(student: Student, rows: Sequence[Row], steps: int, saved: Path) -> None:
    decoder, head = student.model.get_decoder(), student.model.lm_head
    words = torch.tensor(sorted({token for row in rows for token in row.chat.answer}), device=DEVICE)

    def loss_of(batch: Sequence[Row]) -> torch.Tensor:
        """The whole vocabulary costs more than a short decoder, so only the first row is weighed against all of it."""
        hidden, answers = before_answers(student, batch)
        first = len(batch[0].chat.answer)
        among_all = cross_entropy(head(hidden[:first]), answers[:first], reduction="sum")
        with torch.autocast(DEVICE.type, enabled=False):
            logits = hidden[first:].float() @ head.weight[words].float().T
        among_answers = cross_entropy(logits, torch.searchsorted(words, answers[first:]), reduction="sum")
        return (among_all + among_answers) / len(batch)

    share = 0.012 / (len(decoder.layers) - 1) ** 0.5
    rates = relative_rates(decoder.layers[1:], share) | relative_rates(decoder.norm, share)
    fit(rates, loss_of, _batches(rows), steps, saved)


def before_answers(student: Student, rows: Sequence[Row]) -> tuple[torch.Tensor, torch.Tensor]:
    """The decoder's output wherever a token of an answer comes next, and those tokens."""
    decoder, image_token = student.model.get_decoder(), student.model.config.image_token_id
    ids, positions, sees, asked, answers = (part.to(DEVICE) for part in pack([row.chat for row in rows], image_token))
    top, *deeper = student.embed(rows).flatten(1, 2)
    embeddings, is_image = decoder.embed_tokens(ids).float(), ids == image_token
    embeddings[is_image] = top
    last = decoder.layers[-1].mlp  # Nothing reads what it makes of the other tokens.
    with (
        last.register_forward_pre_hook(lambda _, given: given[0][:, asked]),
        last.register_forward_hook(lambda _, __, made: made.new_zeros(1, *embeddings.shape).index_copy(1, asked, made)),
    ):
        output = decoder(
            inputs_embeds=embeddings[None],
            position_ids=positions,
            attention_mask=sees[None, None],
            use_cache=False,
            **({"visual_pos_masks": is_image[None], "deepstack_visual_embeds": deeper} if deeper else {}),
        )
    return output.last_hidden_state[0, asked], answers


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Epoch after epoch."""
    rng, by_request, batch = random.Random(0), defaultdict(list), []
    for row in rows:
        by_request[row.chat.request].append(row)
    while True:
        groups = []
        for alike in by_request.values():
            rng.shuffle(alike)
            groups += [alike[at : at + _ROWS_WITH_ONE_REQUEST] for at in range(0, len(alike), _ROWS_WITH_ONE_REQUEST)]
        rng.shuffle(groups)
        for group in groups:
            batch += group
            if len(batch) >= _ROWS_IN_A_STEP:
                yield batch
                batch = []
