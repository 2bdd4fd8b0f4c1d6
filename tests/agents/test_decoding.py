"""Constrained and score decoding in process."""

import math
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers

from agent_eval.agents.backends.in_process.chat import Chat
from agent_eval.agents.backends.in_process.decoding import Decoder
from agent_eval.agents.parsing.parser import parse_lenient
from agent_eval.envs.doom.actions import ACTIONS as BUTTONS, LABELS
from agent_eval.envs.errors import ModelError, RefusedError
from support.in_process import ACTIONS, SMOLLM, Reference, ask, request
from support.play import play
from support.server import completion
from support.tiny_models import CHAT_TEMPLATE, save_text_model

END = "<|im_end|>"
ANSWER = "<action>go to cabinet 12</action>"


@pytest.fixture(scope="module")
def tokenizer():
    """A real one, whose tokens span the edges of tags."""
    return transformers.AutoTokenizer.from_pretrained(SMOLLM, chat_template=CHAT_TEMPLATE)


@pytest.fixture(scope="module")
def decode(tokenizer, tiny_qwen):
    """Runs a decoder against `answer`, a function in the model's place. Returns the reply and the questions."""
    chat = Chat(tokenizer, transformers.AutoModelForCausalLM.from_pretrained(tiny_qwen))

    def drive(asked, answer):
        steps, asks = Decoder(asked, chat.encode(asked.messages, asked.sampling.thinking), chat).reply(), []
        try:
            while True:
                asks.append(steps.send(answer(asks[-1]) if asks else None))
        except StopIteration as done:
            return done.value, asks

    return drive


@pytest.mark.parametrize(
    ("written", "settings", "text", "finish_reason"),
    [
        ("<think>Hm.</think><action>fly", {}, "<think>Hm.</think>" + ANSWER, "stop"),
        ("<think>Hm.</think>\n<action>\nfly", {}, "<think>Hm.</think>\n" + ANSWER, "stop"),
        ("<action>fly", {}, ANSWER, "stop"),
        ("<think>I use <action>fly", {}, "<think>I use </think>" + ANSWER, "stop"),
        ("<think>Hm." + END, {}, "<think>Hm.</think>\n" + ANSWER, "stop"),
        (END, {}, ANSWER, "stop"),
        ("<think>one two three", {"max_tokens": 5}, "<think>one two</think>\n" + ANSWER, "length"),
        ("Well STOPPED here", {"stop": ["TOP"]}, "Well S\n" + ANSWER, "stop"),
        ("Opened by the template" + END, {"thinking": True}, "Opened by the template</think>\n" + ANSWER, "stop"),
        ("Closed.</think>\n\n<action>", {"thinking": True}, "Closed.</think>\n\n" + ANSWER, "stop"),
        ("<think>Hm.</think><action>", {"tagged": False}, "<think>Hm.</think>\ngo to cabinet 12", "stop"),
    ],
)
def test_reasoning_ends_in_a_legal_action(written, settings, text, finish_reason, decode, tokenizer):
    script = tokenizer.encode(written)

    def answer(asked):
        if asked.endings:
            return torch.tensor([-3.0, -1.0, -3.0, -3.0])
        return torch.nn.functional.one_hot(torch.tensor(script[len(asked.tokens)]), len(tokenizer)).float()

    settings = {"decode": "score", "reasoning": True, "tagged": True, "max_tokens": 40} | settings
    reply, (*_, last) = decode(request("?", **settings), answer)
    assert (reply.text, reply.action, reply.finish_reason) == (text, "go to cabinet 12", finish_reason)
    # The model was scored on the text that is recorded.
    assert tokenizer.decode(last.tokens + last.endings[1]) == text + END * (not settings["tagged"])


@pytest.mark.parametrize("tagged", [False, True])
@pytest.mark.parametrize("actions", [ACTIONS, LABELS], ids=["commands", "buttons"])
def test_every_action_can_be_written_and_only_choices_cost_a_pass(actions, tagged, decode, tokenizer):
    spelt = [tuple(tokenizer.encode(f"<action>{a}</action>" if tagged else a + END)) for a in actions]
    for action, tokens in list(zip(actions, spelt, strict=True))[:: len(actions) // 4]:

        def answer(asked, tokens=tokens):
            assert len({other[len(asked.tokens)] for other in spelt if other[: len(asked.tokens)] == asked.tokens}) > 1
            logits = torch.zeros(len(tokenizer))
            logits[tokens[len(asked.tokens)]], logits[tokenizer.encode("fly")] = 1, 9
            return logits

        reply, _ = decode(request("?", actions=actions, tagged=tagged, decode="constrained", max_tokens=1), answer)
        assert (reply.action, reply.text) == (action, f"<action>{action}</action>" if tagged else action)
        assert (reply.finish_reason, reply.completion_tokens) == ("stop", len(tokens))


@pytest.mark.parametrize(
    ("sampling", "shares"),
    [
        ({"temperature": 1}, (0.6, 0.3, 0.1)),
        ({"temperature": 0.5}, (36 / 46, 9 / 46, 1 / 46)),
        ({"temperature": 1, "top_p": 0.8}, (2 / 3, 1 / 3, 0)),
        ({"temperature": 1e-60}, (1, 0, 0)),
    ],
)
def test_temperature_and_top_p_apply_among_the_allowed_tokens(sampling, shares, decode, tokenizer):
    logits = torch.full([len(tokenizer)], 5.0)
    logits[tokenizer.convert_tokens_to_ids(list("abc"))] = torch.tensor([0.6, 0.3, 0.1]).log()
    asked = (request("?", actions=list("abc"), decode="constrained", seed=seed, **sampling) for seed in range(300))
    counts = Counter(decode(each, lambda _: logits)[0].action for each in asked)
    for action, share in zip("abc", shares, strict=True):
        assert abs(counts[action] - 300 * share) <= 3 * math.sqrt(300 * share * (1 - share))


SPECIAL = ["[THINK]", "[/THINK]", "<|channel>", "<channel|>", "<|channel|>", "<|message|>", "<|end|>", "<|start|>"]
SPECIAL += ["<|begin_of_box|>", "<|end_of_box|>", "[TOOL_CALLS]", "[ARGS]"]
DRAFT = "Maybe <action>ATTACK</action>, or not."
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.fixture(scope="module")
def write(tiny_qwen):
    """The reply of a model that writes `text`, with markers that are special tokens, after the prompt's `opening`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_qwen)
    tokenizer.add_tokens([transformers.AddedToken(token, special=True) for token in SPECIAL], special_tokens=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_qwen)

    def drive(opening, text, **settings):
        tokenizer.chat_template = CHAT_TEMPLATE.replace("<think>\n", opening)
        chat, script = Chat(tokenizer, model), torch.tensor(tokenizer.encode(text + END))
        asked = request("?", max_tokens=200, **settings)
        steps = Decoder(asked, chat.encode(asked.messages, thinking=True), chat).reply()
        try:
            question = next(steps)
            while not question.endings:
                question = steps.send(torch.nn.functional.one_hot(script[len(question.tokens)], len(tokenizer)).float())
            steps.send(torch.arange(len(question.endings)).float())
        except StopIteration as done:
            return done.value, tokenizer.decode(question.tokens)

    return drive


def test_one_reply_gives_one_action_on_every_back_end(write, server):
    # What the prompt opens, the markers that the model writes around its draft, its answer, and the action.
    cases = [
        ("", "<think>", "</think>", "TURN_LEFT", "TURN_LEFT"),
        ("<think>\n", "", "</think>", "TURN_LEFT", "TURN_LEFT"),
        ("", "[THINK]", "[/THINK]", "TURN_LEFT", "TURN_LEFT"),
        ("[THINK]", "", "[/THINK]", "TURN_LEFT", "TURN_LEFT"),
        ("", "[THINK]", "", "", None),
        ("", "<|channel>thought\n", "<channel|>", "TURN_LEFT", "TURN_LEFT"),
        ("", ANALYSIS, FINAL, "TURN_LEFT", "TURN_LEFT"),
        ("", ANALYSIS, "", "", None),
        ("", "<think>", "</think>", "I could ATTACK. <|begin_of_box|>6<|end_of_box|>", "MOVE_FORWARD"),
        ("", "[THINK]", "[/THINK]", '[TOOL_CALLS]turn[ARGS]{"direction": "left"}', "TURN_LEFT"),
    ]
    for opened, opening, closing, answer, action in cases:
        text = opening + DRAFT + closing + answer
        assert parse_lenient(write(opened, text)[0], BUTTONS, LABELS).action == action
        server.queued += [completion(text), completion(answer, reasoning_content=DRAFT)]
    settings = {"env": "deadly_corridor", "episodes": 1, "skill": 1, "max_steps": len(server.queued)}
    (episode,) = play(model="scripted", base_url=server.url, **settings).episodes()
    assert [step.action for step in episode.steps] == [case[-1] for case in cases for _ in range(2)]
    assert {step.reasoning for step in episode.steps} == {DRAFT}


def test_special_tokens_stay_out_of_the_text_that_the_history_shows(write):
    reply, _ = write("", f"{ANALYSIS}{DRAFT}{FINAL}look<|image_pad|>")
    assert (reply.text, reply.reasoning) == ("look", DRAFT)
    reply, _ = write("[THINK]", DRAFT)
    assert (reply.text, reply.reasoning) == ("", DRAFT)


@pytest.mark.parametrize(("opening", "closing"), [("[THINK]", "[/THINK]"), (ANALYSIS, FINAL)])
def test_unfinished_reasoning_is_closed_with_its_own_marker(opening, closing, write):
    reply, scored_after = write("", f"{opening}Hm.", decode="score", reasoning=True, tagged=True)
    assert scored_after == f"{opening}Hm.{closing}\n<action>"
    assert (reply.text, reply.reasoning) == ("<action>look</action>", "Hm.")


def test_logits_that_overflowed_are_an_error_and_not_a_reply(decode, tokenizer):
    with pytest.raises(ModelError, match="--dtype float32"):
        decode(request("?"), lambda _: torch.full([len(tokenizer)], math.nan))


@pytest.mark.parametrize("window", [None, 16], ids=["batched", "plain"])
def test_scores_follow_the_reasoning_that_free_decoding_writes(window, tmp_path):
    folder = save_text_model(tmp_path / "model", "mistral", sliding_window=window)
    reference = Reference(folder)
    settings = {"temperature": 2, "max_tokens": 4, "tagged": True, "thinking": True}
    free = ask(folder, [request("?", seed=seed, **settings) for seed in range(100)])
    # Only ASCII can be encoded again to the tokens that were written.
    seed, start = next((n, text) for n, r in enumerate(free) if len(text := r.reasoning) == 4 and text.isascii())
    # A stop string of two tokens makes the runner take one back.
    asked = request("?", seed=seed, **settings, decode="score", reasoning=True, stop=[start[2:]])
    (reply,) = ask(folder, [asked])
    form = start[:2].replace("{", "{{").replace("}", "}}") + "</think>\n<action>{}</action>"
    assert reply.scores == pytest.approx(reference.scores(asked, form), abs=2e-3)
    assert reply.action == max(reply.scores, key=reply.scores.get) and reply.text == form.format(reply.action)


def test_an_action_is_spelt_as_the_chat_template_has_an_assistant_say_it(tiny_model):
    # Qwen3 puts an empty reasoning block before the words of the last turn.
    block = "<think>\n\n</think>\n\n"
    template = Path(shutil.copytree(tiny_model, "copy"), "chat_template.jinja")
    template.write_text(
        CHAT_TEMPLATE.replace("}}\n", "}}\n{% if message.role == 'assistant' %}" + block + "{% endif %}", 1)
    )
    (reply,) = ask("copy", [asked := request("?", decode="score")])
    assert reply.scores == pytest.approx(Reference(tiny_model).scores(asked, block + "{}" + END), abs=2e-3)
    assert reply.text == reply.action


def test_an_action_that_does_not_fit_the_window_is_an_error(tiny_model):
    fits, too_long = ask(tiny_model, [request("x" * size, decode="constrained") for size in (2000, 2020)])
    assert fits.action in ACTIONS and type(too_long) is RefusedError and "of 2048" in str(too_long)


@pytest.mark.parametrize("mode", ["constrained", "score"])
def test_a_random_model_plays_only_legal_actions(mode, tiny_qwen_vl):
    settings = {"model": str(tiny_qwen_vl), "backend": "transformers", "episodes": 2, "max_steps": 2, "max_tokens": 4}
    for env in ("alfworld_demo", "deadly_corridor"):
        steps = [step for episode in play(**settings, env=env, decode=mode).episodes() for step in episode.steps]
        assert len(steps) == 4 and all(step.action_admissible and step.parsed_by == mode for step in steps)
        if mode == "score":
            assert all(sum(map(math.exp, step.scores.values())) == pytest.approx(1) for step in steps)
