import pytest

from agent_eval.agents.parsing.reasoning import BLOCKS, after_opening, closes_reasoning, open_reasoning, split_reasoning


@pytest.mark.parametrize(("opening", "closing"), BLOCKS.items())
def test_each_block_is_found_whoever_opened_it(opening, closing):
    for text in (f"{opening}Hm.{closing}look", f"Hm.{closing}look"):
        split = split_reasoning(text)
        assert (split.answer.strip(), split.reasoning, split.unfinished) == ("look", "Hm.", False)
    assert split_reasoning(f"{opening}Hm.") == ("", "Hm.", closing)
    assert closes_reasoning(f"Hm.{closing}look") and not closes_reasoning(f"{opening}Hm.{closing}look")
    assert open_reasoning(f"user: Use {opening}.\nassistant\n{opening}\n") == opening
    assert open_reasoning(f"user: Use {opening}.\nassistant\n") is None
    assert open_reasoning(f"assistant\n{opening}\n\n{closing}\n\n") is None


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("<think>a</thinking>b", "b", "a"),
        ("<THINK>a</Think>b", "b", "a"),
        ("<thinking>a<reflection>b</reflection>c</thinking>d", "d", "a\nb\nc"),
        ("[THINK]a <think> b[/THINK]c", "c", "a\nb"),
        ("<think>a <think></think> b</think>c", "c", "a\nb"),
        ("analysisWe go.assistantfinallook", "look", "We go."),
        ("finallook", "look", ""),
        ("finally, look", "finally, look", ""),
        ("analysis: none", "analysis: none", ""),
        ("<|channel|>commentary<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "b", None),
        ("<|channel|>final<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "a", ""),
        ("look<|end|>", "look", ""),
        ("look<|im_end|>\n<|im_start|>user\nOK</think>help", "look", ""),
        ("> think: a\n> b", "> b", "a"),
        ("**Thought 2:**\na\nb", "b", "a"),
        ("Thought:\nAction: b", "Action: b", ""),
        ("Thought: a Action: b", "Action: b", "a"),
        ("Thought: a. <action>b</action>\nc", "<action>b</action>\nc", "a."),
        ("Thought: a <action>b</action>", "<action>b</action>", "a"),
        ("think: a <action>b</action>?\nc", "c", "a <action>b</action>?"),
    ],
)
def test_reasoning_is_told_from_the_answer(text, answer, reasoning):
    split = split_reasoning(text)
    assert split.answer.strip() == answer and not split.unfinished
    assert reasoning in (None, split.reasoning)


@pytest.mark.parametrize(
    "text", ["look", "look<|end|>", "<|channel|>final<|message|>look", "analysisHm.assistantfinal"]
)
def test_other_tokens_close_no_reasoning(text):
    assert not closes_reasoning(text)


def test_a_reply_goes_on_in_the_block_that_the_prompt_opened():
    assert after_opening("<think>", "Maybe look") == ("", "Maybe look")
    assert after_opening("<think>", "Hm.</think>look") == ("Hm.</think>look", None)
    assert after_opening("<think>", "Help? Use <think>.</think>look") == ("<think>Help? Use <think>.</think>look", None)
