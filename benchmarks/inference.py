"""Decisions a second of the transformers back end, against a plain one-at-a-time `generate` loop.

    python benchmarks/inference.py [--quick]

Ours is a whole run with default settings, from the start of its first episode to the end of its last. The plain loop
only answers requests that the free run recorded: once in our precision, and once in float32. It is too slow for all of
them, so it gets an even sample by length of reply, and is made to write as many tokens on average as our run did.
"""

import argparse
import asyncio
import io
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
import transformers
from PIL import Image

from agent_eval.eval import Run, RunConfig, run
from agent_eval.eval.output.replay.requests import recorded_request
from agent_eval.prompts.messages import Message

MODES = ("free", "constrained", "score")


class Case(NamedTuple):
    settings: dict[str, Any]
    plain_requests: int


FULL = (
    Case(
        {"model": "smollm", "env": "alfworld_unseen", "episodes": 16, "max_steps": 2, "max_tokens": 128},
        plain_requests=3,
    ),
    Case({"model": "smolvlm", "env": "deadly_corridor", "episodes": 4, "max_steps": 4}, plain_requests=4),
)
QUICK = (
    Case({"model": "smollm", "env": "alfworld_demo", "max_steps": 1, "max_tokens": 32}, plain_requests=1),
    Case({"model": "smolvlm", "env": "deadly_corridor", "episodes": 2, "max_steps": 2}, plain_requests=1),
)


def decisions_per_s(result: Run) -> float:
    episodes = list(result.episodes())
    return sum(e.rounds for e in episodes) / (max(e.ended_at for e in episodes) - min(e.started_at for e in episodes))


def sample(result: Run, count: int) -> list[tuple[list[Message], int]]:
    """The middle request of each of `count` bands of reply length, with the mean length of its band."""
    steps = sorted((s.completion_tokens, e.task, n) for e in result.episodes() for n, s in enumerate(e.steps))
    bands = [steps[len(steps) * index // count : len(steps) * (index + 1) // count] for index in range(count)]
    requests = []
    for band in bands:
        _, task, step = band[len(band) // 2]
        requests.append((asyncio.run(recorded_request(result, task, 0, step)), round(fmean(s[0] for s in band))))
    return requests


def _content(message: Message) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "image": Image.open(io.BytesIO(part.frame.data))}
        for part in message.parts
    ]


def chat_of(messages: list[Message], vision: bool = True) -> list[dict[str, Any]]:
    return [{"role": m.role, "content": _content(m) if vision else m.text} for m in messages]


def plain_per_s(result: Run, requests: list[tuple[list[Message], int]], dtype: str) -> float:
    player, config = result.manifest.model, result.manifest.config
    vision = player.details["image"] is not None
    processor = transformers.AutoProcessor.from_pretrained(player.id)
    if vision:
        processor.image_processor.do_image_splitting = config.image_splitting
    auto = transformers.AutoModelForImageTextToText if vision else transformers.AutoModelForCausalLM
    model = auto.from_pretrained(player.id, dtype=dtype, device_map=player.details["device"])
    sampling = {"do_sample": True, "temperature": config.temperature} if config.temperature else {"do_sample": False}

    def answer(messages: list[Message], tokens: int) -> None:
        inputs = processor.apply_chat_template(
            chat_of(messages, vision), add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        processor.decode(model.generate(**inputs, **sampling, min_new_tokens=tokens, max_new_tokens=tokens)[0])

    answer([Message("user", ("Warm up.",))], 2)
    started = time.perf_counter()
    for messages, tokens in requests:
        answer(messages, tokens)
    return len(requests) / (time.perf_counter() - started)


def measure_case(case: Case, folder: Path) -> list[dict[str, Any]]:
    runs = {}
    for mode in MODES:
        runs[mode] = run(RunConfig(**case.settings, backend="transformers", decode=mode, out=folder / mode))
        if not runs[mode].summary.complete:
            raise SystemExit(f"The {mode} run is incomplete: {next(iter(runs[mode].summary.errors))}")
    dtype = str(runs["free"].manifest.model.details["dtype"])
    requests = sample(runs["free"], case.plain_requests)
    plain = {name: plain_per_s(runs["free"], requests, name) for name in dict.fromkeys([dtype, "float32"])}
    rows = []
    for mode, result in runs.items():
        steps, ours = [step for episode in result.episodes() for step in episode.steps], decisions_per_s(result)
        frames = {step.frame_sha256 for step in steps} - {None}
        rows.append(
            {
                "model": case.settings["model"],
                "env": case.settings["env"],
                "mode": mode,
                "dtype": dtype,
                "decisions": len(steps),
                "reply_tokens": fmean(step.completion_tokens for step in steps),
                "cached_share": sum(s.cached_tokens for s in steps) / sum(s.prompt_tokens for s in steps),
                # A frame that comes again skips the vision tower.
                "repeated_frame_share": 1 - len(frames) / len(steps) if frames else None,
                "ours_per_s": ours,
                "plain_per_s": plain[dtype],
                "plain_float32_per_s": plain["float32"],
                "ratio": ours / plain[dtype],
                "ratio_float32": ours / plain["float32"],
            }
        )
    return rows


def measure(quick: bool) -> list[dict[str, Any]]:
    """A row for each model and mode. The quick form is too short to fill a batch, and only shows that all runs."""
    with tempfile.TemporaryDirectory() as folder:
        cases = QUICK if quick else FULL
        return [row for case in cases for row in measure_case(case, Path(folder, case.settings["model"]))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the transformers back end against a plain generate loop.")
    parser.add_argument("--quick", action="store_true", help="a few short decisions, with no need for ALFWorld's games")
    table = measure(parser.parse_args().quick)
    print(f"torch {torch.__version__} on {torch.get_num_threads()} threads, transformers {transformers.__version__}\n")
    print("|", " | ".join(table[0]), "|\n" + "|---" * len(table[0]) + "|")
    for row in table:
        print("|", " | ".join(f"{v:.3g}" if isinstance(v, float) else str(v or "") for v in row.values()), "|")
