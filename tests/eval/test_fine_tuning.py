"""TRL takes exported chat data as it is."""

import math
import re
import runpy
import sys
from itertools import groupby
from operator import itemgetter

import datasets
from safetensors.torch import load_file
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

from agent_eval.eval import load_run, open_sync_rollouts
from support.play import ROOT, cli, play


def test_a_vision_model_trains_on_the_answers_alone(tiny_qwen_vl):
    settings = {"episodes": 1, "seed": 100, "max_steps": 2, "resolution": "160x120", "prompt": "frames"}
    folder = play(model="constant:ATTACK", env="deadly_corridor", **settings).folder
    assert cli("export", folder, "--format", "chat", "--out", "data").returncode == 0
    rows = datasets.load_dataset("data", cache_dir="cache")["train"]
    arguments = SFTConfig("out", max_steps=1, use_cpu=True, bf16=False, report_to="none", save_strategy="no")
    trainer = SFTTrainer(str(tiny_qwen_vl), arguments, train_dataset=rows)
    batch = next(iter(trainer.get_train_dataloader()))
    assert len(batch["image_grid_thw"]) == 1 + 2
    for labels in batch["labels"]:
        assert trainer.processing_class.decode(labels[labels != -100]).startswith("ATTACK<|im_end|>")
    assert math.isfinite(trainer.train().training_loss)


def test_the_example_fine_tunes_a_text_model_and_evaluates_the_saved_folder(tiny_qwen, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    sizes = ["--train-games", "2", "--steps", "2", "--checkpoints", "1", "--eval-games", "1", "--eval-rounds", "1"]
    worlds = ["--train-env", "alfworld_demo", "--eval-env", "alfworld_demo"]
    monkeypatch.setattr(sys, "argv", ["fine_tune.py", "tuned", "--model", str(tiny_qwen), *sizes, *worlds])
    runpy.run_path(str(ROOT / "examples/fine_tune.py"), run_name="__main__")
    before, after = re.search(r"loss: (\S+) before training, (\S+) after", capsys.readouterr().out).groups()
    assert float(after) < float(before)
    evaluation = load_run("tuned/evaluation/checkpoint-2")
    assert evaluation.summary.complete and evaluation.manifest.model.id.endswith("tuned/model/checkpoint-2")


def test_grpo_takes_two_steps_on_our_rollouts_and_moves_the_weights(tiny_qwen, monkeypatch):
    """A random model makes no progress, so its episodes are told apart by what it wrote."""
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    sizes = ["--steps", "2", "--group", "2", "--rounds", "3"]
    monkeypatch.setattr(sys, "argv", ["grpo.py", "out", "--model", str(tiny_qwen), "--env", "alfworld_demo", *sizes])
    main = runpy.run_path(str(ROOT / "examples/grpo.py"))["main"]
    given, play_batch = [], main.__globals__["play"]

    def rewarding_the_first(*arguments):
        given.append(play_batch(*arguments))
        return given[-1] | {"earned": [1.0, 0.0]}

    main.__globals__["play"] = rewarding_the_first
    trainer = main()
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (tiny_qwen, "out/model"))
    assert trainer.state.global_step == 2 and any(not before[name].equal(after[name]) for name in before)
    for step, batch in enumerate(given):
        episodes = list(load_run(f"out/plays/step-{step}").episodes())
        assert len({episode.task for episode in episodes}) == 1
        assert batch["earned"] == [episode.metrics["progress"] for episode in episodes]
        for episode, ids, mask in zip(episodes, batch["completion_ids"], batch["env_mask"], strict=True):
            runs = [[id_ for id_, _ in run] for _, run in groupby(zip(ids, mask, strict=True), key=itemgetter(1))]
            texts = trainer.processing_class.batch_decode(runs, skip_special_tokens=True)
            assert texts[::2] == [each.reply for each in episode.steps] and "Nothing happens." in texts[1]


def test_grpo_keeps_one_chat_where_the_template_writes_the_last_reply_in_another_way(tiny_qwen):
    tokenizer = AutoTokenizer.from_pretrained(tiny_qwen)
    tokenizer.chat_template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{{ '<think></think>' * (loop.last and m.role == 'assistant') }}"
        "{{ m.content }}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' * add_generation_prompt }}"
    )
    tokens = runpy.run_path(str(ROOT / "examples/grpo.py"))["Tokens"]()
    with open_sync_rollouts("alfworld_demo", prompt="dialogue") as rollouts:
        (rollout,) = rollouts.reset(rollouts.tasks[:1])
        for _ in range(2):
            tokens.add_turn(rollout.turn, tokenizer)
            tokens.add(tokenizer.encode("look<|im_end|>", add_special_tokens=False), written=True)
            rollouts.step([rollout], ["look"])
        tokens.add_turn(rollout.turn, tokenizer)
        chat = [{"role": message.role, "content": message.text} for message in rollout.turn.messages]
    assert tokens.ids == tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
