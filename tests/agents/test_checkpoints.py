"""Checkpoints as Qwen publishes them, and as trainers leave them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers

from agent_eval.agents.backends.in_process.chat import Chat
from agent_eval.eval import InputError
from agent_eval.prompts.messages import Message
from support.in_process import Reference, ask, picture, request
from support.play import play
from support.published_qwen import CONFIGS, END_OF_TEXT, END_OF_TURN, save_published
from support.tiny_models import save_adapter

ONE_STEP = {"env": "alfworld_demo", "episodes": 1, "max_steps": 1, "max_tokens": 6, "temperature": 0}
ONE_STEP |= {"backend": "transformers", "prompt": "{{ observation }}"}


def reply_of(model, **settings):
    return next(play(model=str(model), **ONE_STEP | settings).episodes()).steps[0].reply


def edit(file, **values):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | values))


def chat_of(folder):
    reference = Reference(folder)
    return Chat(reference.processor, reference.model), reference


@pytest.mark.parametrize("name", CONFIGS)
def test_a_published_qwen_answers_as_in_plain_transformers(name):
    reference = Reference(folder := save_published(Path("model"), name))
    asked = request("Play.", *[picture(1)] * reference.vision)
    (reply,) = ask(folder, [asked])
    assert (reply.reasoning or reply.text) == reference.greedy(asked)


@pytest.mark.parametrize(("native", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_the_precision_is_found_in_the_decoders_configuration(native, dtype, tiny_qwen_vl, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert "dtype" not in json.loads((tiny_qwen_vl / "config.json").read_text())
    assert play(model=str(tiny_qwen_vl), **ONE_STEP, device="cpu").manifest.model.details["dtype"] == dtype


def test_an_empty_think_block_has_the_tokens_of_the_template():
    folder = save_published(Path("model"), "qwen3_5_think")
    chat, reference = chat_of(folder)
    asked = request("Play.", decode="score")
    whole = [{"role": "user", "content": "Play."}, {"role": "assistant", "content": "look"}]
    written = reference.tokenizer.apply_chat_template(whole)["input_ids"]
    prompt = chat.encode(asked.messages, None, answer_next=True).tokens
    assert prompt == written[: len(prompt)] and reference.tokenizer.decode(written[len(prompt) :]).startswith("look")
    unsaid, switched_off = ask(folder, [asked], [request("Play.", decode="score", thinking=False)])
    assert unsaid.scores == pytest.approx(switched_off.scores)


def test_in_process_a_written_call_gets_a_tools_result(tiny_qwen):
    chat, reference = chat_of(tiny_qwen)
    said = '<tool_call>\n{"name": "act", "arguments": {"action": "look"}}\n</tool_call>'
    turns = [("user", "Play."), ("assistant", said), ("user", "A desk."), ("assistant", "Hm."), ("user", "No call.")]
    tools = [{"type": "function", "function": {"name": "act"}}]
    text = reference.tokenizer.decode(chat.encode([Message(*turn) for turn in turns], None, tools).tokens)
    assert f"{said}<|im_end|>\n<|im_start|>user\n<tool_response>\nA desk." in text and "user\nNo call." in text


def test_a_reply_ends_with_the_turn_where_that_is_not_the_eos(tiny_qwen):
    """Its next token depends on the last alone: "1", the end of its turn, and then "2" for ever."""
    folder = shutil.copytree(tiny_qwen, Path("tuned"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, eos_token="<|endoftext|>")
    config = transformers.AutoConfig.from_pretrained(folder, tie_word_embeddings=False, eos_token_id=END_OF_TEXT)
    model = transformers.AutoModelForCausalLM.from_config(config)
    line_end, one, two = tokenizer.encode("\n12")
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        for place, (token, then) in enumerate([(line_end, one), (one, END_OF_TURN), (END_OF_TURN, two), (two, two)]):
            model.get_input_embeddings().weight[token, place] = model.lm_head.weight[then, place] = 5
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    assert json.loads((folder / "generation_config.json").read_text())["eos_token_id"] == END_OF_TEXT
    assert reply_of(folder) == "1"


def test_a_template_with_no_system_role_names_the_flag(tiny_qwen):
    folder = shutil.copytree(tiny_qwen, Path("model"))
    (folder / "chat_template.jinja").write_text(
        "{{ raise_exception('System role not supported') if messages[0].role == 'system' }}{{ messages[0].content }}"
    )
    asked = replace(request(), messages=[Message("system", "Rules."), Message("user", "Play.")])
    assert "--no-system" in str(ask(folder, [asked])[0])


def test_what_verls_merger_leaves_is_played_with_its_adapter(tiny_qwen):
    adapted = reply_of(save_adapter(Path("alone"), tiny_qwen))
    merged = shutil.copytree(tiny_qwen, Path("merged"))
    config = shutil.copytree("alone", merged / "lora_adapter") / "adapter_config.json"
    with pytest.raises(InputError, match="may or may not be merged"):
        reply_of(merged)
    edit(config, base_model_name_or_path=None, task_type=None, lora_alpha=0)
    with pytest.raises(InputError, match="lora_alpha 0"):
        reply_of(merged)
    edit(config, lora_alpha=8)
    assert reply_of(merged) == reply_of(merged / "lora_adapter") == adapted != reply_of(tiny_qwen)


SHARD = "actor/model_world_size_2_rank_0.pt"


@pytest.mark.parametrize(
    ("files", "given", "said"),
    [
        (["checkpoint-90/config.json", "checkpoint-500/config.json", "README.md"], "", "such as .*checkpoint-500"),
        (["global_step_5/" + SHARD, "latest_checkpointed_iteration.txt"], "", "such as .*global_step_5"),
        *(
            ([SHARD, "actor/huggingface/config.json"], given, "model_merger merge --backend fsdp")
            for given in ("", "actor", "actor/huggingface")
        ),
        (["actor/dist_ckpt/x"], "actor", "--backend megatron"),
        ([SHARD, "actor/lora_adapter/adapter_config.json"], "", "--model .*actor/lora_adapter"),
        ([SHARD, "actor/huggingface/model.safetensors"], "actor", "--model .*actor/huggingface"),
        (["config.json", "zero_to_fp32.py", "global_step5/x.pt"], "", "zero_to_fp32.py"),
        (["config.json", "pytorch_model_fsdp_0/x.distcp"], "", "accelerate merge-weights"),
        (["config.json"], "", "no weights"),
    ],
)
def test_a_trainers_folder_that_is_no_model_says_how_to_get_one(files, given, said):
    for file in (Path("out", name) for name in files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("{}")
    with pytest.raises(InputError, match=said):
        reply_of(Path("out", given))


@pytest.mark.parametrize("completions", [False, True])
def test_a_folder_with_no_vocabulary_is_refused(completions, tiny_qwen):
    shutil.copytree(tiny_qwen, "bare", ignore=shutil.ignore_patterns("tokenizer.json", "vocab.json", "merges.txt"))
    with pytest.raises(InputError, match="has no tokenizer"):
        reply_of("bare", completions=completions)


def test_a_reward_model_is_refused(tiny_qwen):
    edit(shutil.copytree(tiny_qwen, Path("reward")) / "config.json", architectures=["Qwen2ForSequenceClassification"])
    with pytest.raises(InputError, match="reward model"):
        reply_of("reward")


def test_a_gpu_that_torch_cannot_use_is_named(tiny_qwen, monkeypatch, caplog):
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA A10 (UUID: x)'")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    reply_of(tiny_qwen)
    assert "torch cannot use GPU 0: NVIDIA A10" in caplog.text
