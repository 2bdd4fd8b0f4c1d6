"""Fine-tune a small model on the explorer's ALFWorld plays, and score its checkpoints. Needs `pip install datasets`.

python examples/fine_tune.py tuned
python examples/fine_tune.py tuned --train-env alfworld_demo --eval-env alfworld_demo --steps 2   # no download
"""

import argparse
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import torch
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase, Trainer, TrainingArguments

# Each of its requests continues the one before, so an episode is one chat. Evaluation must use the same template.
PROMPT = "dialogue"
EPISODES_IN_A_STEP = 2


def agent_eval(*arguments: object) -> None:
    subprocess.run([Path(sysconfig.get_path("scripts"), "agent-eval"), *map(str, arguments)], check=True)


def export_plays(env: str, games: int, varied: bool, folder: Path) -> Path:
    """Varied games have words that evaluation never uses, and fresh ones from this seed on are not evaluation's."""
    sources = {"explorer": ("--env", env, "--sample", games)}
    if varied:
        fresh = ("--env", "alfworld_fresh", "--episodes", games // 3, "--seed")
        sources = {
            "perturbed": ("--env", env, "--sample", games // 3, "--perturb", "any"),
            "fresh": (*fresh, 2_000_000, "--perturb", "any"),
            "reworded": (*fresh, 3_000_000, "--perturb", "names,verbs,goal"),
        }
    for name, flags in sources.items():
        agent_eval("--model", "explorer", *flags, "--prompt", PROMPT, "--out", folder / name)
    plays, data = [folder / name for name in sources], folder / "data"
    agent_eval("export", *plays, "--format", "episode", "--only-successes", "--validation", 0.01, "--out", data)
    return data


def tokenized(row: dict[str, Any], tokenizer: PreTrainedTokenizerBase) -> dict[str, list[int]]:
    """Few chat templates mark the tokens of the answers, so they are found by the lengths of the chat's beginnings."""

    def ids(count: int, asking: bool = False) -> list[int]:
        return tokenizer.apply_chat_template(row["messages"][:count], add_generation_prompt=asking)["input_ids"]

    answers = []
    for at, message in enumerate(row["messages"]):
        if message["role"] == "assistant" and at >= row["first_answer"]:
            answers += range(len(ids(at, asking=True)), len(ids(at + 1)))
    return {"input_ids": ids(len(row["messages"])), "answers": answers}


def batch_of_one(rows: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    """Only the answers count towards the loss, so no other position pays for the logits of a whole vocabulary."""
    (row,) = rows
    ids, answers = torch.tensor([row["input_ids"]]), torch.tensor(row["answers"])
    return {"input_ids": ids, "logits_to_keep": answers - 1, "labels": ids[:, answers], "shift_labels": ids[:, answers]}


def train(name: str, data: Path, steps: int, checkpoints: int, bf16: bool, saved: Path) -> list[Path]:
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    model.get_input_embeddings().requires_grad_(False)
    splits = load_dataset(str(data))
    splits = splits.map(tokenized, fn_kwargs={"tokenizer": tokenizer}, remove_columns=splits["train"].column_names)
    settings = TrainingArguments(
        output_dir=str(saved),
        max_steps=steps,
        learning_rate=3e-4,
        warmup_steps=steps // 20,
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=EPISODES_IN_A_STEP,
        remove_unused_columns=False,
        prediction_loss_only=True,
        bf16=bf16,
        use_cpu=not torch.cuda.is_available(),
        logging_steps=20,
        save_steps=max(steps // checkpoints, 1),
        save_only_model=True,
        report_to="none",
    )
    trainer = Trainer(model, settings, batch_of_one, splits["train"], splits["validation"], processing_class=tokenizer)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    print(f"Validation loss: {before:.3f} before training, {trainer.evaluate()['eval_loss']:.3f} after")
    return sorted(saved.glob("checkpoint-*"), key=lambda folder: int(folder.name.rpartition("-")[2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder for the plays, the data, the models and their runs")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--train-env", default="alfworld_train")
    parser.add_argument("--train-games", type=int, default=1300)
    parser.add_argument("--varied", action="store_true", help="train on perturbed and fresh games")
    parser.add_argument("--steps", type=int, default=600, help=f"of the optimiser, on {EPISODES_IN_A_STEP} episodes")
    parser.add_argument("--checkpoints", type=int, default=3)
    parser.add_argument("--bf16", action="store_true", help="much faster on a GPU, or a CPU with AVX-512 BF16")
    parser.add_argument("--eval-env", default="alfworld_unseen")
    parser.add_argument("--eval-games", type=int, default=134)
    parser.add_argument("--eval-rounds", type=int, default=30)
    given = parser.parse_args()

    data = export_plays(given.train_env, given.train_games, given.varied, given.folder)
    checkpoints = train(given.model, data, given.steps, given.checkpoints, given.bf16, given.folder / "model")
    games = ("--env", given.eval_env, "--episodes", given.eval_games, "--max-steps", given.eval_rounds)
    runs = [given.folder / "evaluation" / checkpoint.name for checkpoint in checkpoints]
    for checkpoint, out in zip(checkpoints, runs, strict=True):
        agent_eval("--model", checkpoint, *games, "--prompt", PROMPT, "--max-tokens", 24, "--out", out)
    agent_eval("table", *runs)


if __name__ == "__main__":
    main()
