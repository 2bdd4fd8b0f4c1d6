"""The recipe in examples/train_vlm, on tiny random models."""

import asyncio
import runpy
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch
import transformers

from agent_eval.agents.backends.checkpoint import find_checkpoint
from agent_eval.agents.backends.in_process.chat import Chat
from agent_eval.agents.backends.in_process.loading import load
from agent_eval.eval import load_run
from agent_eval.eval.cli.app import app
from agent_eval.eval.output.replay.requests import recorded_request
from support.play import ROOT, play
from support.tiny_models import save_idefics3, save_qwen_vl

RECIPE = ROOT / "examples" / "train_vlm"
TINY = "--env basic --pixels 64 --episodes 2 --own-episodes 1 --max-steps 3 --seeing-steps 3 --answering-steps 12"
MODELS = {"smolvlm": save_idefics3, "qwen": lambda folder: save_qwen_vl(folder, "qwen3_vl")}


@pytest.fixture
def recipe(monkeypatch):
    """Its commands run in this process, which has torch loaded already."""
    monkeypatch.syspath_prepend(RECIPE)
    main = runpy.run_path(str(RECIPE / "__main__.py"))["main"]
    main.__globals__["agent_eval"] = lambda *words: app(list(map(str, words)), exit_on_error=False)
    verbosity = transformers.logging.get_verbosity()

    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["train_vlm", "out", "--model", "published", *TINY.split(), *flags])
        main()

    yield run
    transformers.logging.set_verbosity(verbosity)


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_plays_on_the_tokens_and_pixels_that_it_was_trained_on(name, recipe):
    from student import Student

    MODELS[name](Path("published"))
    recipe("--prompt", "pending")
    run = load_run("out/round-1/run")
    assert run.summary.complete and run.manifest.model.id.endswith("round-0/model")
    settings = run.manifest.config.model_copy(update={"model": "out/pending"})
    model, processor, _ = load(settings, find_checkpoint(settings))
    student, rows = Student(Path("out/start")), pq.read_table("out/round-1/data-pending/data").to_pylist()
    assert len(rows) == 3
    for row in rows:
        played = Chat(processor, model).encode(asyncio.run(recorded_request(run, row["task"], 0, row["step"])), None)
        assert tuple(played.tokens) == student.chat(row).request
        assert played.inputs["pixel_values"].equal(student.pixels([row["images"][0]["bytes"]])["pixel_values"])
    assert play(model="out/pending", env="basic", prompt="pending", episodes=1, max_steps=1).summary.complete

    whole = Path("out/pending/model.safetensors").read_bytes()
    shutil.rmtree("out/pending")
    Path("out/round-1/answering-pending.pt").unlink()
    recipe()
    assert Path("out/pending/model.safetensors").read_bytes() == whole
    with pytest.raises(SystemExit, match="begun with --pixels 64"):
        recipe("--pixels", "128")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("vision_layers", [1, 9])
def test_training_computes_what_the_saved_checkpoint_does(name, vision_layers, recipe, monkeypatch):
    import answering
    import student

    monkeypatch.setattr(student, "DTYPE", torch.float32)
    MODELS[name](Path("published"))
    folder = play(model="expert", env="basic", seed=5000, episodes=1, max_steps=2, latency=8).folder
    app(["export", str(folder), "--format", "chat", "--prompt", "pending", "--out", "data"])
    table = pq.read_table("data/data").to_pylist()
    student.shrink("published", 64, vision_layers, 2, Path("start"))
    learner, frames = student.Student(Path("start")), [row["images"][0]["bytes"] for row in table]
    whitening = learner.whitening(frames * 20)
    rows = list(map(student.Row, map(learner.chat, table), *learner.features(frames, whitening)))
    with torch.no_grad():
        hidden, answers = answering.before_answers(learner, rows)
        first = learner.model.lm_head(hidden[: len(rows[0].chat.answer)])
    assert tuple(answers.tolist()) == rows[0].chat.answer + rows[1].chat.answer

    learner.save(whitening, Path("saved"))
    saved, chat = transformers.AutoModelForImageTextToText.from_pretrained("saved", dtype="float32"), rows[0].chat
    text = learner.processor.apply_chat_template(table[0]["prompt"] + table[0]["completion"])
    inputs = learner.processor(text=text, images=[[student._opened(frames[0])]], return_tensors="pt")
    plain = saved(**inputs).logits[0, len(chat.request) - 1 :][: len(chat.answer)]
    assert (first - plain).abs().mean() < 0.05 * plain.std()  # The checkpoint is rounded to bfloat16.


def test_a_fit_that_is_stopped_goes_on_to_the_same_weights(recipe):
    from fitting import fit

    def fitted(name, stop_at=None):
        weight = torch.ones(3)

        def loss_of(batch):
            if batch[0] == stop_at:
                raise KeyboardInterrupt
            return (weight * torch.randn(3) - batch[0] % 7).pow(2).sum()

        fit({weight: 0.01}, loss_of, ([step] for step in range(300)), 300, Path(name))
        return weight

    with pytest.raises(KeyboardInterrupt):
        fitted("stopped.pt", stop_at=250)
    assert fitted("stopped.pt", stop_at=10).equal(fitted("whole.pt"))


def test_frames_are_split_as_the_checkpoints_processor_was_saved():
    def tiles(**flags):
        result = play(model="tuned", env="basic", episodes=1, max_steps=1, max_tokens=1, **flags)
        assert result.manifest.config.image_splitting == result.manifest.model.details["image"]["do_image_splitting"]
        return result.manifest.config.image_splitting

    save_idefics3(Path("tuned"))
    assert tiles() and not tiles(image_splitting=False)
