"""A training loop that goes on from where it was stopped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import torch
from student import DEVICE, DTYPE

Batch = TypeVar("Batch", bound=Sequence[object])
_STEPS_BETWEEN_SAVES = 200
_WARM_UP_STEPS = 30


def relative_rates(module: torch.nn.Module, share: float) -> dict[torch.Tensor, float]:
    """A learning rate for each weight, by its size. SmolVLM's are ten times as large as Qwen's."""
    return {weight: share * weight.detach().pow(2).mean().sqrt().item() for weight in module.parameters()}


def fit(
    rates: Mapping[torch.Tensor, float],
    loss_of: Callable[[Batch], torch.Tensor],
    batches: Iterator[Batch],
    steps: int,
    saved: Path,
) -> None:
    """Trains the weights that have `rates`, and no others. They are kept in `saved` as it goes."""
    optimizer = torch.optim.AdamW(
        [{"params": [weight.requires_grad_()], "lr": rate} for weight, rate in rates.items()],
        betas=(0.9, 0.98),
        weight_decay=0,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1, 1.5 * (1 - step / steps))
    )
    if saved.exists():
        weights, of_optimizer, of_schedule = torch.load(saved, map_location=DEVICE)
        for weight, value in zip(rates, weights, strict=True):
            weight.data.copy_(value)
        optimizer.load_state_dict(of_optimizer)
        schedule.load_state_dict(of_schedule)
    losses, done = [], schedule.last_epoch
    for step, batch in enumerate(islice(batches, done, steps), start=done + 1):
        torch.manual_seed(step)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=torch.bfloat16 == DTYPE):
            loss = loss_of(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(list(rates), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        if step % _STEPS_BETWEEN_SAVES == 0 or step == steps:
            state = [weight.detach() for weight in rates], optimizer.state_dict(), schedule.state_dict()
            torch.save(state, draft := saved.with_suffix(".unfinished"))
            draft.replace(saved)
            print(f"Step {step} of {steps}: loss {fmean(losses[-_STEPS_BETWEEN_SAVES:]):.3f}", flush=True)
    for weight in rates:
        weight.requires_grad_(False)
