"""Teach a vision-language model to play a game from pixels, under a delay. Run it again to go on from where it stopped.

python examples/train_vlm runs/corridor
python examples/train_vlm runs/basic --env basic --prompt base --prompt mixed --prompt pending

The model first copies an expert's play. In each round of DAgger it then plays itself, and learns what the expert
would have done there. The checkpoint is FOLDER/PROMPT.
"""

import argparse
import contextlib
import hashlib
import json
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow.parquet as pq
import torch
import transformers
from answering import teach_to_answer
from seeing import teach_to_see
from student import Row, Student, shrink

LATENCIES = "mixed:0,4,8"
FIRST_SEED = 2_000_000
"""Far from evaluation's seeds, and from the tape's."""
SIZES = {
    "deadly_corridor": {"episodes": 240, "rounds": 2, "own_episodes": 80, "seeing_steps": 900, "answering_steps": 2000},
    "basic": {"episodes": 600, "rounds": 1, "own_episodes": 200, "seeing_steps": 500, "answering_steps": 900},
    "flappy_bird": {"episodes": 90, "rounds": 1, "own_episodes": 60, "seeing_steps": 700, "answering_steps": 900},
}
FULLEST = "pending"
"""The prompt that tells the model most. It plays the rounds of DAgger."""
WHITENING_FRAMES = 200
FRAMES_IN_A_FILE = 2000


def agent_eval(*arguments: object) -> None:
    if subprocess.run([Path(sysconfig.get_path("scripts"), "agent-eval"), *map(str, arguments)]).returncode:
        raise SystemExit("That command failed. All that is finished is kept, so mend the cause and run this again.")


@contextlib.contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{path.name}.unfinished")
    shutil.rmtree(draft, ignore_errors=True)
    yield draft
    draft.rename(path)


class Recipe:
    """Each step leaves a file or a folder, and is skipped if that is there."""

    def __init__(self, given: argparse.Namespace) -> None:
        self._given, self._folder = given, given.folder
        self._start, self._whitening = self._folder / "start", self._folder / "whitening.pt"
        self._rows: dict[tuple[int, str], list[Row]] = {}

    def checkpoint(self, prompt: str) -> Path:
        given = self._given
        if not self._start.exists():
            with appearing_whole(self._start) as draft:
                shrink(given.model, given.pixels, given.vision_layers, given.text_layers, draft)
        return self._trained(given.rounds, prompt, given.answering_steps, self._folder / prompt)

    def _trained(self, last_round: int, prompt: str, steps: int, checkpoint: Path) -> Path:
        """On the plays of the rounds so far. All prompts get the same frames, labels and first stage."""
        if checkpoint.exists():
            return checkpoint
        rows = [self._rows_of(number, FULLEST) for number in range(last_round + 1)]
        student = Student(self._start)
        for number in range(last_round + 1):
            print(f"Learning to see, round {number}.", flush=True)
            so_far, saved = list(chain(*rows[: number + 1])), self._round(number) / "seeing.pt"
            teach_to_see(student, so_far, self._given.seeing_steps, saved)
        own = [row for number in range(last_round + 1) for row in self._rows_of(number, prompt)]
        print(f"Learning to answer {prompt}, from {len(own):,} rows.", flush=True)
        teach_to_answer(student, own, steps, self._round(last_round) / f"answering-{prompt}.pt")
        with appearing_whole(checkpoint) as draft:
            student.save(torch.load(self._whitening), draft)
        return checkpoint

    def _round(self, number: int) -> Path:
        return self._folder / f"round-{number}"

    def _played(self, number: int) -> Path:
        """By the expert in round 0, and then by the model of the round before."""
        given, run = self._given, self._round(number) / "run"
        if (run / "run.json").exists():
            agent_eval("resume", run)
            return run
        if number:
            model = self._trained(
                number - 1, FULLEST, given.answering_steps // 3 + 1, self._round(number - 1) / "model"
            )
            seed = FIRST_SEED + given.episodes + (number - 1) * given.own_episodes
            player = ("--model", model, "--backend", "transformers", "--prompt", FULLEST, "--sticky", 0.1)
            tasks = ("--seed", seed, "--episodes", given.own_episodes)
        else:  # With many ignored decisions the expert often has to recover, and so shows how.
            player, tasks = ("--model", "expert", "--sticky", 0.2), ("--seed", FIRST_SEED, "--episodes", given.episodes)
        teacher = ("--expert", "reactive") * (given.env == "deadly_corridor")  # The planning one is too hard to copy.
        game = ("--env", given.env, "--latency", LATENCIES, "--max-steps", given.max_steps, *teacher)
        agent_eval(*player, *game, *tasks, "--no-frames", "--out", run)
        return run

    def _rows_of(self, number: int, prompt: str) -> list[Row]:
        if (number, prompt) not in self._rows:
            if not (data := self._round(number) / f"data-{prompt}").exists():
                chats = ("--format", "chat", "--prompt", prompt, "--target", "expert", "--validation", 0)
                agent_eval("export", self._played(number), *chats, "--out", data)
            self._rows[number, prompt] = self._read(data)
        return self._rows[number, prompt]

    def _read(self, data: Path) -> list[Row]:
        """Each frame goes through the vision tower once, whichever prompts train on it."""
        student, table = Student(self._start), pq.read_table(data / "data").to_pylist()
        frames = list(dict.fromkeys(row["images"][0]["bytes"] for row in table))
        if not self._whitening.exists():
            with appearing_whole(self._whitening) as draft:
                torch.save(student.whitening(frames[:: -(-len(frames) // WHITENING_FRAMES)]), draft)
        features = {}
        for first in range(0, len(frames), FRAMES_IN_A_FILE):
            some = frames[first : first + FRAMES_IN_A_FILE]
            if not (
                cached := data.with_name(f"features-{hashlib.sha256(b''.join(some)).hexdigest()[:16]}.pt")
            ).exists():
                print(f"The vision tower is at frame {first:,} of {len(frames):,}.", flush=True)
                with appearing_whole(cached) as draft:
                    torch.save(student.features(some, torch.load(self._whitening)), draft)
            features |= zip(some, zip(*torch.load(cached), strict=True), strict=True)
        texts = [str((row["prompt"], row["completion"])) for row in table]
        chats = {text: student.chat(row) for text, row in dict(zip(texts, table, strict=True)).items()}
        return [Row(chats[text], *features[row["images"][0]["bytes"]]) for text, row in zip(texts, table, strict=True)]


def require_same_recipe(given: argparse.Namespace) -> None:
    """What is in the folder is used again, so it must have been made with the same flags."""
    flags = {name: value for name, value in vars(given).items() if name not in ("folder", "prompt")}
    recipe, file = {"format_version": 1, **flags}, given.folder / "recipe.json"
    if not file.exists():
        if any(given.folder.glob("*")):
            raise SystemExit(f"{given.folder} holds other files. Choose a new folder.")
        given.folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(recipe, indent=2) + "\n")
    for name, value in json.loads(file.read_text()).items():
        if recipe.get(name) != value:
            raise SystemExit(f"{given.folder} was begun with --{name.replace('_', '-')} {value}. Use a new folder.")


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python examples/train_vlm", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="for the plays, the data and the checkpoints")
    parser.add_argument("--env", choices=SIZES, default="deadly_corridor")
    parser.add_argument("--prompt", action="append", choices=("base", "mixed", "pending"), help="default: pending")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="a SmolVLM or a Qwen3-VL")
    parser.add_argument("--pixels", type=count, default=192, help="the side of the square that a frame is scaled to")
    parser.add_argument("--vision-layers", type=count, default=2, help="the first so many are kept (of 12 in SmolVLM)")
    parser.add_argument("--text-layers", type=count, default=2, help="the same for the decoder (of 30)")
    parser.add_argument("--episodes", type=count, help="of the expert")
    parser.add_argument("--rounds", type=int, choices=range(100), metavar="ROUNDS", help="of DAgger")
    parser.add_argument("--own-episodes", type=count, help="of the model, in each round")
    parser.add_argument("--max-steps", type=count, default=150, help="decisions in an episode")
    parser.add_argument("--seeing-steps", type=count, help="of the first stage, in each round")
    parser.add_argument(
        "--answering-steps", type=count, help="of the second stage; a third of it before the last round"
    )
    given = parser.parse_args()
    if given.text_layers < 2:
        parser.error("--text-layers should be at least 2: one learns to see, and the others to answer")
    vars(given).update({name: size for name, size in SIZES[given.env].items() if getattr(given, name) is None})
    transformers.logging.set_verbosity_error()  # It would list every layer that is left out.
    transformers.logging.disable_progress_bar()

    require_same_recipe(given)
    recipe = Recipe(given)
    for prompt in given.prompt or [FULLEST]:
        checkpoint = recipe.checkpoint(prompt)
        print(f"To play it: agent-eval --model {checkpoint} --env {given.env} --prompt {prompt} --latency 4")


if __name__ == "__main__":
    main()
