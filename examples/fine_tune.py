"""Fine-tune a small model on the expert's ALFWorld plays, then evaluate the saved folder. Needs `pip install trl`.

python examples/fine_tune.py tuned
python examples/fine_tune.py tuned --train-env alfworld_demo --eval-env alfworld_demo   # no games to download
"""

import argparse
import subprocess
import sysconfig
from pathlib import Path

import torch
from datasets import load_dataset
from trl import SFTConfig, SFTTrainer

from agent_eval.eval import Run, RunConfig, run

# The expert gives no reasons, so the template asks for none. Training and evaluation must use the same one.
PROMPT = "action_only"


def export_expert_plays(env: str, games: int, folder: Path) -> Path:
    plays = run(RunConfig(model="expert", env=env, episodes=games, prompt=PROMPT, out=folder / "expert"), progress=True)
    command = [Path(sysconfig.get_path("scripts"), "agent-eval"), "export", plays.folder, "--out", folder / "data"]
    # The hard split is part of train, and a model that has seen it can no longer be scored on it.
    subprocess.run([*command, "--format", "chat", "--only-successes", "--no-evaluation-tasks"], check=True)
    return folder / "data"


def train(model: str, data: Path, steps: int, saved: Path) -> None:
    splits = load_dataset(str(data))
    gpu = torch.cuda.is_available()
    settings = SFTConfig(
        output_dir=str(saved),
        max_steps=steps,
        learning_rate=1e-4,
        per_device_train_batch_size=2,
        per_device_eval_batch_size=2,
        max_length=None,  # The answer comes last, so a limit would cut it off first.
        bf16=gpu,
        use_cpu=not gpu,
        save_strategy="no",
        report_to="none",
    )
    trainer = SFTTrainer(model, settings, train_dataset=splits["train"], eval_dataset=splits["validation"])
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    print(f"Validation loss: {before:.3f} before training, {trainer.evaluate()['eval_loss']:.3f} after")
    trainer.save_model()


def evaluate(model: Path, env: str, games: int, max_steps: int, out: Path) -> Run:
    config = RunConfig(
        model=str(model), env=env, episodes=games, max_steps=max_steps, prompt=PROMPT, max_tokens=24, out=out
    )
    return run(config, progress=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder for the plays, the data, the model and its run")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--train-env", default="alfworld_train")
    parser.add_argument("--train-games", type=int, default=24)
    parser.add_argument("--steps", type=int, default=20, help="optimiser steps")
    parser.add_argument("--eval-env", default="alfworld_unseen")
    parser.add_argument("--eval-games", type=int, default=2)
    parser.add_argument("--eval-rounds", type=int, default=10, help="the benchmark allows 30")
    given = parser.parse_args()

    saved = given.folder / "model"
    train(given.model, export_expert_plays(given.train_env, given.train_games, given.folder), given.steps, saved)
    result = evaluate(saved, given.eval_env, given.eval_games, given.eval_rounds, given.folder / "evaluation")
    for name, split in result.summary.splits.items():
        if split.success:
            print(
                f"{name}: success {split.success.mean:.0%} in {split.scored} games; of {split.decisions} replies, "
                f"{split.no_action_share:.0%} held no action and {split.not_admissible_share:.0%} one not admissible"
            )
    if not result.summary.complete:
        raise SystemExit(f"The evaluation in {result.folder} is incomplete: {', '.join(result.summary.errors)}")


if __name__ == "__main__":
    main()
