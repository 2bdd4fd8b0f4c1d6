"""Train with TRL's GRPO on the templates and the parser that evaluation uses. Needs `pip install trl`.

python examples/grpo.py trained --model tuned/model/checkpoint-600    # a model from fine_tune.py
agent-eval report trained/plays/step-0
"""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerBase
from trl import GRPOConfig, GRPOTrainer

from agent_eval.agents import Turn
from agent_eval.eval import SyncRollouts, open_sync_rollouts

# Each of its requests continues the one before, so an episode is one sequence of tokens.
PROMPT = "dialogue"
REPLY_TOKENS = 24
LAST_REPLY = "THE-LAST-REPLY"


@dataclass
class Tokens:
    """An episode as the model read and wrote it. Only what it wrote counts towards the loss."""

    ids: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)

    def add(self, ids: list[int], written: bool) -> None:
        self.ids += ids
        self.written += [int(written)] * len(ids)

    def add_turn(self, turn: Turn, tokenizer: PreTrainedTokenizerBase) -> None:
        chat = [{"role": message.role, "content": message.text} for message in turn.messages]
        if self.ids:  # Only what follows the last reply is new. A template may write earlier turns anew each time.
            chat[-2]["content"] = LAST_REPLY
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        if self.ids:  # The replies stay as they were sampled, and one that was cut off gets its end of turn.
            _, found, text = text.partition(LAST_REPLY + tokenizer.eos_token)
            if not found:
                raise SystemExit(f"This chat template does not end a reply with {tokenizer.eos_token}. Set eos_token.")
            text = tokenizer.eos_token * (self.ids[-1] != tokenizer.eos_token_id) + text
        self.add(tokenizer.encode(text, add_special_tokens=False), written=False)


def sample(trainer: GRPOTrainer, sequences: list[Tokens]) -> list[str]:
    tokenizer, model = trainer.processing_class, trainer.model
    batch = tokenizer.pad({"input_ids": [each.ids for each in sequences]}, padding_side="left", return_tensors="pt")
    with torch.no_grad():
        output = model.generate(**batch.to(model.device), generation_config=trainer.generation_config, use_cache=True)
    replies = []
    for sequence, ids in zip(sequences, output[:, batch["input_ids"].shape[1] :].tolist(), strict=True):
        reply = ids[: ids.index(tokenizer.eos_token_id) + 1] if tokenizer.eos_token_id in ids else ids
        sequence.add(reply, written=True)
        replies.append(tokenizer.decode(reply, skip_special_tokens=True))
    return replies


def play(rollouts: SyncRollouts, task_ids: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
    """The trainer repeats each task once for every episode of its group."""
    tasks = {task.id: task for task in rollouts.tasks}
    batch = {rollout: Tokens() for rollout in rollouts.reset(tasks[task_id] for task_id in task_ids)}
    while playing := [rollout for rollout in batch if rollout.turn]:
        for rollout in playing:
            batch[rollout].add_turn(rollout.turn, trainer.processing_class)
        rollouts.step(playing, sample(trainer, [batch[rollout] for rollout in playing]))
    out = Path(trainer.args.output_dir, "plays", f"step-{trainer.state.global_step}")
    rollouts.save([rollout.episode for rollout in batch], out, model=trainer.model.name_or_path)
    starts = [(tokens, tokens.written.index(1)) for tokens in batch.values()]
    return {
        "prompt_ids": [tokens.ids[:start] for tokens, start in starts],
        "completion_ids": [tokens.ids[start:] for tokens, start in starts],
        "env_mask": [tokens.written[start:] for tokens, start in starts],
        "logprobs": None,
        "earned": [rollout.total_reward for rollout in batch],
    }


def game_reward(earned: list[float], **_: object) -> list[float]:
    return earned


def main() -> GRPOTrainer:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder for the plays and the model")
    parser.add_argument("--model", required=True, help="one that makes progress at times, or no episode is better")
    parser.add_argument("--env", default="alfworld_dev")
    parser.add_argument("--reward", default="progress", help="or success")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--group", type=int, default=8, help="episodes of one task in a step")
    parser.add_argument("--rounds", type=int, default=15)
    given = parser.parse_args()

    settings = GRPOConfig(
        output_dir=str(given.folder),
        max_steps=given.steps,
        num_generations=given.group,
        per_device_train_batch_size=given.group,
        max_completion_length=REPLY_TOKENS,
        learning_rate=1e-5,
        bf16=torch.cuda.is_available(),
        use_cpu=not torch.cuda.is_available(),
        activation_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    with open_sync_rollouts(given.env, prompt=PROMPT, max_steps=given.rounds, reward=given.reward) as rollouts:
        trainer = GRPOTrainer(
            given.model,
            game_reward,
            settings,
            train_dataset=Dataset.from_dict({"prompt": [task.id for task in rollouts.tasks]}),
            rollout_func=lambda task_ids, trainer: play(rollouts, task_ids, trainer),
        )
        trainer.train()
    trainer.save_model(str(given.folder / "model"))
    return trainer


if __name__ == "__main__":
    main()
