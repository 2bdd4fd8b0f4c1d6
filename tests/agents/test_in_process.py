import json
import shutil
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from agent_eval.eval import InputError
from support.play import cli, flags, play
from support.server import Answer

DOOM = {"env": "deadly_corridor", "episodes": 1, "skill": 1, "backend": "transformers", "device": "cpu"}
TEXT = {"env": "alfworld_demo", "episodes": 1, "backend": "transformers", "device": "cpu"}


def steps(**settings):
    result = play(**settings)
    assert result.summary.complete, result.summary.errors
    return [step for episode in sorted(result.episodes(), key=lambda e: e.repeat) for step in episode.steps]


def test_qwen3_vl_gets_every_frame_through_its_own_processor(tiny_qwen_vl):
    Path("frames.jinja").write_text("{% for r in history %}{{ r.image }}{% endfor %}{{ image }}<|image_pad|>")
    result = play(model=str(tiny_qwen_vl), **DOOM, prompt="frames.jinja", history=2, max_steps=4, max_tokens=8)
    details = result.manifest.model.details
    assert (details["architecture"], details["processor"]) == ("Qwen3VLForConditionalGeneration", "Qwen3VLProcessor")
    tokens = [step.prompt_tokens for step in next(result.episodes()).steps]
    # A frame is resized to 320x256, and each 32x32 square is a token. Two more tokens enclose it.
    assert [count - tokens[0] for count in tokens] == [0, 82, 164, 164]


def test_a_vision_model_also_plays_a_text_world(tiny_qwen_vl):
    (step,) = steps(model=str(tiny_qwen_vl), **TEXT, max_steps=1, max_tokens=4)
    assert step.prompt_tokens > 0.9 * len(step.request[0].parts[0]) and step.completion_tokens


def test_the_picture_shapes_the_reply(tiny_qwen_vl):
    Path("frame.jinja").write_text("{{ image }}")
    settings = {"model": str(tiny_qwen_vl), **DOOM, "prompt": "frame.jinja", "max_steps": 1}
    assert steps(**settings)[0].reply == steps(**settings)[0].reply != steps(**settings, hud=False)[0].reply


def test_greedy_replies_equal_plain_transformers_without_the_checkpoints_penalty(tiny_qwen):
    import transformers

    (step,) = steps(model=str(tiny_qwen), **TEXT, max_steps=1, max_tokens=40, temperature=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_qwen)
    chat = [{"role": "user", "content": step.request[0].parts[0]}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_qwen)
    ending = {"max_new_tokens": 40, "eos_token_id": tokenizer.eos_token_id}
    output = model.generate(**inputs, do_sample=False, repetition_penalty=1.0, **ending)
    assert step.reply == tokenizer.decode(output[0, step.prompt_tokens :], skip_special_tokens=True)


def test_sampling_depends_on_the_repeat_and_not_on_the_order_of_play(tiny_qwen):
    settings = {"model": str(tiny_qwen), **TEXT, "max_steps": 2, "max_tokens": 12, "repeats": 2, "temperature": 1}
    alone, together = ([step.reply for step in steps(**settings, concurrency=count)] for count in (1, 2))
    assert alone == together and len(set(alone)) == 4
    letter = next(character for character in alone[0] if character.isalnum())
    stopped = steps(**settings | {"repeats": 1}, stop=[letter])[0]
    assert (stopped.reply, stopped.finish_reason) == (alone[0].partition(letter)[0], "stop")


def test_reasoning_that_the_chat_template_opened_is_no_answer(tiny_model):
    (episode,) = play(model=str(tiny_model), **TEXT, max_steps=1, max_tokens=8, thinking=True).episodes()
    (step,) = episode.steps
    assert (step.reply, step.action, step.parsed_by) == ("", None, "unfinished") and step.reasoning
    assert episode.success is None and "Raise --max-tokens" in episode.error


def test_a_base_model_continues_plain_text_as_transformers_does(tiny_model):
    Path(shutil.copytree(tiny_model, "base"), "chat_template.jinja").unlink()
    Path("plain.jinja").write_text("{{ observation }}\n> ")
    settings = {"model": "base", **TEXT, "prompt": "plain.jinja", "max_steps": 1, "max_tokens": 6, "temperature": 0}
    (step,) = steps(**settings, completions=True)
    tokenizer, model = AutoTokenizer.from_pretrained("base"), AutoModelForCausalLM.from_pretrained("base")
    prompt = tokenizer(step.request[0].parts[0], return_tensors="pt")
    written = model.generate(**prompt, max_new_tokens=6, do_sample=False, repetition_penalty=1.0)
    assert step.reply == tokenizer.decode(written[0, step.prompt_tokens :], skip_special_tokens=True) != ""
    assert step.prompt_tokens == prompt.input_ids.shape[1]
    with pytest.raises(InputError, match=r"no chat template.*--completions"):
        play(**settings)


def test_a_chat_templates_date_is_fixed_and_recorded_only_where_it_is_read(tiny_model):
    def played(opening):
        file = Path(shutil.copytree(tiny_model, "copy", dirs_exist_ok=True), "chat_template.jinja")
        file.write_text(opening + file.read_text())
        result = play(model="copy", **TEXT, max_steps=1, max_tokens=12, temperature=0)
        (step,) = next(result.episodes()).steps
        return (step.reply, step.prompt_tokens), result.manifest.model.details

    read, dated = played("{% if strftime_now is defined %}{{ strftime_now('%A, %-d %B %Y') }}{% endif %}")
    written, undated = played("Thursday, 1 January 2026")
    assert read == written and dated == undated | {"chat_template_date": "2026-01-01"} != undated


def test_a_prompt_over_the_window_is_an_error_and_not_a_loss(tiny_model):
    (episode,) = play(model=str(tiny_model), **TEXT, prompt="react").episodes()
    assert episode.success is None and "of 2048" in episode.error and "--history (now 30)" in episode.error


def test_a_text_model_that_is_to_get_frames_is_refused_with_the_fix(tiny_qwen):
    for model in (str(tiny_qwen), "qwen2.5-3b"):
        with pytest.raises(InputError, match=r"reads only text.*--model smolvlm"):
            play(model=model, observation="image", **DOOM)


@pytest.mark.parametrize("damage", ["no weights", "more layers"])
def test_an_incomplete_checkpoint_is_refused(damage, tiny_qwen):
    folder = Path(shutil.copytree(tiny_qwen, "copy"))
    if damage == "no weights":
        (folder / "model.safetensors").unlink()
    else:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3, "layer_types": None}))
    with pytest.raises(InputError, match="complete"):
        play(model="copy", **TEXT)


def test_weights_that_cannot_be_fetched_get_the_reason_and_the_fix(server, monkeypatch, tmp_path):
    server.default_page = Answer(b"", 403)
    monkeypatch.setenv("HF_ENDPOINT", server.root)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    done = cli("--model", "qwen", "--env", "deadly_corridor", "--backend", "transformers")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "Cannot fetch Qwen/Qwen3-VL-2B-Instruct: the Hub answered HTTP 403" in done.stderr
    assert "--model FOLDER" in done.stderr


def test_a_models_own_code_runs_only_on_request(tiny_qwen, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(Path("modules").absolute()))
    shutil.copytree(tiny_qwen, "own")
    Path("own/own.py").write_text(
        "import pathlib, transformers\n"
        "pathlib.Path('ran').touch()\n"
        "class Config(transformers.Qwen2Config):\n    model_type = 'own'\n"
        "class Model(transformers.Qwen2ForCausalLM):\n    config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config = json.loads(Path("own/config.json").read_text()) | {"model_type": "own", "auto_map": classes}
    Path("own/config.json").write_text(json.dumps(config))
    settings = flags({"model": "own", **TEXT, "max_steps": 1, "max_tokens": 2})
    refused = cli(*settings)
    assert refused.returncode == 2 and "--trust-remote-code" in refused.stderr and not Path("ran").exists()
    assert cli(*settings, "--trust-remote-code").returncode == 0 and Path("ran").exists()
