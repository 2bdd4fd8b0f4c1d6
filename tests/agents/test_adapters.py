"""A PEFT adapter folder as the model, in process."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import transformers

from agent_eval.agents.backends.checkpoint import find_checkpoint
from agent_eval.agents.settings import AgentSettings
from agent_eval.eval import InputError, resume
from support.in_process import SMOLLM, Reference, ask, picture, request
from support.play import play
from support.tiny_models import CHAT_TEMPLATE, save_adapter, save_text_model

TEXT = {"env": "alfworld_demo", "episodes": 1, "max_steps": 1, "max_tokens": 4, "backend": "transformers"}
RULES = "These rules come first in every prompt, and they are longer than one block. "
ATTENTION = ["q_proj", "v_proj"]
KINDS = {
    "LoRA": None,
    "DoRA": peft.LoraConfig(r=4, target_modules=ATTENTION, use_dora=True, use_rslora=True),
    "whole layers": peft.LoraConfig(r=4, target_modules=["embed_tokens"], modules_to_save=["lm_head"]),
    "IA3": peft.IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"]),
    "LoHa": peft.LoHaConfig(target_modules=ATTENTION, alpha=64),
    "LoKr": peft.LoKrConfig(target_modules=ATTENTION),
}


@pytest.fixture(scope="module")
def saved(tiny_model, tmp_path_factory):
    return save_adapter(tmp_path_factory.mktemp("adapter"), tiny_model)


@pytest.fixture
def adapter(saved):
    return Path(shutil.copytree(saved, "adapter")).absolute()


def change(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def assert_its_logits_are_used(adapter, base, *parts, batched=True):
    scored, free = request(RULES, *parts, decode="score"), request(RULES, "Go on.")
    chosen, written = ask(adapter, [scored, free])
    reference = Reference(base, adapter=adapter)
    assert chosen.scores == pytest.approx(reference.scores(scored, "{}<|im_end|>"), abs=2e-3)
    assert chosen.scores != pytest.approx(Reference(base).scores(scored, "{}<|im_end|>"), abs=0.1)
    assert written.text == reference.greedy(free) and (written.cached_tokens > 0) == batched


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize("kind", KINDS)
def test_the_batched_path_gives_the_logits_of_peft(kind, tiny_model):
    assert_its_logits_are_used(save_adapter(Path("adapter"), tiny_model, KINDS[kind]), tiny_model)


def test_so_does_an_adapter_that_covers_the_vision_tower(tiny_qwen_vl):
    assert_its_logits_are_used(save_adapter(Path("adapter"), tiny_qwen_vl), tiny_qwen_vl, picture(1))


def test_so_does_the_plain_path():
    base = save_text_model(Path("base"), "mistral", sliding_window=16)
    assert_its_logits_are_used(save_adapter(Path("adapter"), base), base, batched=False)


def test_base_and_adapter_are_recorded_and_a_change_to_either_is_another_model(adapter, tiny_model):
    base = Path(shutil.copytree(tiny_model, "base")).absolute()
    change(adapter / "adapter_config.json", base_model_name_or_path=str(base))
    manifest = play(model="adapter", **TEXT).manifest
    recorded = manifest.model.details
    assert (manifest.model.id, recorded["base"], recorded["path"]) == (str(adapter), str(base), "batched")
    assert recorded["adapter"] == {"type": "LORA", "rank": 4, "sha256": manifest.fingerprint[-64:]}
    assert manifest.versions["peft"] == peft.__version__

    def fingerprint():
        return find_checkpoint(AgentSettings(model="adapter")).fingerprint()

    (adapter / "optimizer.pt").touch()
    assert fingerprint() == manifest.fingerprint
    for file in (adapter / "adapter_model.safetensors", adapter / "chat_template.jinja", base / "model.safetensors"):
        before = fingerprint()
        file.write_text("changed")
        assert fingerprint() != before


def test_a_base_on_the_hub_is_pinned_and_the_run_resumes():
    save_adapter(Path("adapter"), SMOLLM, peft.LoraConfig(r=2, target_modules=ATTENTION, layers_to_transform=[0]))
    Path("short.jinja").write_text("{{ observation[-20:] }}")
    first = play(model="adapter", **TEXT | {"episodes": 2}, prompt="short.jinja", concurrency=1, token_limit=1)
    commit = find_checkpoint(AgentSettings(model=SMOLLM)).commit
    assert (first.manifest.model.details["base"], first.manifest.model.revision) == (SMOLLM, commit)
    assert first.manifest.fingerprint.startswith(f"{commit}+") and not first.summary.complete
    assert resume(first.folder, token_limit=10**6).summary.complete


@pytest.mark.parametrize("vision", [False, True])
def test_its_own_tokenizer_and_chat_template_replace_those_of_the_base(vision, tiny_model, tiny_qwen_vl):
    base = tiny_qwen_vl if vision else tiny_model
    adapter = save_adapter(Path("adapter"), base)

    def prompt_tokens():
        (reply,) = ask(adapter, [request("?")])
        assert not isinstance(reply, Exception), reply
        return reply.prompt_tokens

    plain = prompt_tokens()
    (adapter / "chat_template.jinja").write_text("<new>" + CHAT_TEMPLATE)
    assert prompt_tokens() == plain + 5
    transformers.AutoTokenizer.from_pretrained(base, chat_template="<new>" + CHAT_TEMPLATE).save_pretrained(adapter)
    # The new token takes the place of one that is not used, so the embeddings still fit.
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (adapter / name).write_text((adapter / name).read_text().replace("<|endoftext|>", "<new>"))
    assert prompt_tokens() == plain + 1
    (adapter / "chat_template.jinja").unlink()
    assert prompt_tokens() == plain


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_model_name_or_path": None}, "names no base model. Set base_model_name_or_path"),
        ({"base_model_name_or_path": "/gone/base"}, "/gone/base, which is not here. Set base_model_name_or_path"),
        ({"base_model_name_or_path": "."}, "needs the base.*no readable config.json"),
        ({"peft_type": "PREFIX_TUNING"}, "PREFIX_TUNING adapter, and only LORA.*--base-url"),
        ({"peft_type": None}, "is not a PEFT configuration"),
        ({"alora_invocation_tokens": [1]}, "uses alora_invocation_tokens"),
        ({"task_type": "SEQ_CLS"}, "trained for SEQ_CLS"),
        ({"r": 8}, "does not load onto.*size mismatch"),
        ({"target_modules": ["q_proj"]}, "does not load onto.*unexpected adapter keys"),
        ({"target_modules": ".*(_proj|lm_head)"}, "does not load onto.*missing adapter keys"),
    ],
)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(changes, message, adapter):
    change(adapter / "adapter_config.json", **changes)
    with pytest.raises(InputError, match=message):
        ask(adapter)


def test_files_that_are_missing_or_do_not_belong_are_named(adapter, tiny_model):
    def refused(message):
        with pytest.raises(InputError, match=message):
            ask(adapter)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    (adapter / "adapter_model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    refused("does not load onto.*files are whole")
    tokenizer.add_tokens(["<new>"])
    tokenizer.save_pretrained(adapter)
    refused(f"has {len(tokenizer)} tokens, and its base has {len(tokenizer) - 1}. Merge it")
    (adapter / "model.safetensors").touch()
    refused("both a whole model and an adapter")
    for name in ("model.safetensors", "adapter_model.safetensors"):
        (adapter / name).unlink()
    refused("no adapter_model.safetensors")
