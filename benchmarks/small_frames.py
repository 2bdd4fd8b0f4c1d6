"""Decisions a second of a checkpoint from `examples/train_vlm`, against a plain one-at-a-time `generate` loop.

    python benchmarks/small_frames.py runs/corridor/pending

Ours is a whole run with its games, from the start of its first episode to the end of its last. The plain loop has no
game to play. It answers an even sample of that run's requests, greedily and in the same precision.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

import torch
import transformers
from inference import chat_of, decisions_per_s

from agent_eval.eval import Run, RunConfig, run
from agent_eval.eval.output.replay.requests import recorded_request

GAME = {"env": "deadly_corridor", "prompt": "pending", "latency": 4, "sticky": 0.1, "backend": "transformers"}


def plain_loop(result: Run, count: int) -> tuple[float, float]:
    """Its rate, and the share of the requests in which it writes what the run did."""
    player = result.manifest.model
    processor = transformers.AutoProcessor.from_pretrained(player.id)
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        player.id, dtype=player.details["dtype"], device_map=player.details["device"]
    )
    steps = [(e.task, number, step.reply) for e in result.episodes() for number, step in enumerate(e.steps)]
    steps = steps[:: max(len(steps) // count, 1)]
    requests = [asyncio.run(recorded_request(result, task, 0, number)) for task, number, _ in steps]

    def answer(number: int) -> str:
        inputs = processor.apply_chat_template(
            chat_of(requests[number]), add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        written = model.generate(**inputs, do_sample=False, max_new_tokens=result.manifest.config.max_tokens)
        return processor.decode(written[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    answer(0)
    started = time.perf_counter()
    same = sum(answer(number) == reply for number, (_, _, reply) in enumerate(steps))
    return len(steps) / (time.perf_counter() - started), same / len(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--max-steps", type=int, default=50)
    parser.add_argument("--plain-requests", type=int, default=200)
    parser.add_argument("--decode", action="append", choices=("constrained", "score"), help="besides free")
    given = parser.parse_args()
    sizes = {"model": given.checkpoint, "episodes": given.episodes, "max_steps": given.max_steps}
    with tempfile.TemporaryDirectory() as folder:
        modes = ["free", *(given.decode or ())]
        runs = {mode: run(RunConfig(**GAME, **sizes, decode=mode, out=Path(folder, mode))) for mode in modes}
        plain, same = plain_loop(runs["free"], given.plain_requests)
        print(f"torch {torch.__version__} on {torch.get_num_threads()} threads")
        print(f"plain: {plain:.1f} a second, with the reply of the free run in {same:.1%} of its requests")
        for mode, result in runs.items():
            frames = [step.frame_sha256 for episode in result.episodes() for step in episode.steps]
            ours, repeated = decisions_per_s(result), 1 - len(set(frames)) / len(frames)
            print(f"{mode}: {ours:.1f} a second, {ours / plain:.2f} times that; {repeated:.0%} of frames are repeats")


if __name__ == "__main__":
    main()
