"""Telling a reply's reasoning from its answer.

The markers are those of the families' chat templates, and of the reasoning parsers of vLLM, SGLang and llama.cpp.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_FINAL_CHANNEL = "<|channel|>final<|message|>"
_ANALYSIS_CHANNEL = "<|channel|>analysis<|message|>"
_END_OF_CHANNEL = "<|end|>"
_THOUGHT_CHANNEL = "<|channel>thought"
_ASKED_FOR = "thinking thought thoughts reason reasoning analysis plan scratchpad reflection memory_recall"

BLOCKS = {
    "<think>": "</think>",  # Qwen, DeepSeek, GLM, Kimi K2, SmolLM3
    "[THINK]": "[/THINK]",  # Mistral
    _THOUGHT_CHANNEL: "<channel|>",  # Gemma 4
    "<unused94>thought": "<unused95>",  # MedGemma
    "◁think▷": "◁/think▷",  # Kimi-VL
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",  # Kimi K3
    _ANALYSIS_CHANNEL: f"{_END_OF_CHANNEL}<|start|>assistant{_FINAL_CHANNEL}",  # gpt-oss
    "<seed:think>": "</seed:think>",  # Seed-OSS
    "<mm:think>": "</mm:think>",  # MiniMax M3
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "<think:opensource>": "</think:opensource>",  # Hy3
    "<|think|>": f"{_END_OF_CHANNEL}<|begin|>assistant<|content|>",  # Solar Open
    "<|begin_of_thought|>": "<|end_of_thought|>",  # Models tuned on long chains of thought
    "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",  # Apriel
    **{f"<{name}>": f"</{name}>" for name in _ASKED_FOR.split()},  # Any model, when a prompt asks for them
}
"""The marker that opens a block of reasoning, and the one that closes it. A tag may be in any letter case."""

_THINKING = {opening: closing for opening, closing in BLOCKS.items() if opening.strip("<>") not in _ASKED_FOR.split()}

ENDS_OF_TURN = (
    "<|im_end|>",
    "<|endoftext|>",
    "<|eot_id|>",
    "<|eot|>",
    "<|return|>",
    "<|user|>",
    "<|end_of_msg|>",
    "<\uff5cend▁of▁sentence\uff5c>",
    "<|end▁of▁sentence|>",
    "<end_of_turn>",
    "<turn|>",
    "</s>",
)
"""What follows one of these is a later turn, which the model imagined."""

MARKERS = (*BLOCKS, *BLOCKS.values(), _FINAL_CHANNEL, _END_OF_CHANNEL)

# A server that drops special tokens leaves only the names of the channels, joined to the words around them.
# Nothing then shows where Gemma's thought ends, so only a reply with an empty one has an answer.
_BARE_FIRST_CHANNEL = re.compile(
    r"\s*+(analysis(?=[^\s:,.]|\s[A-Z])|final(?![\s:,.]|ly|i[sz])|thought(?=\n\s*+(?![<{]|Action)))"
)
_FIRST_CHANNELS = {"analysis": _ANALYSIS_CHANNEL, "final": _FINAL_CHANNEL, "thought": _THOUGHT_CHANNEL}
_BARE_CHANNELS = {
    "assistantanalysis": _ANALYSIS_CHANNEL,
    "assistantcommentary": _END_OF_CHANNEL,
    "assistantfinal": _FINAL_CHANNEL,
}

_CLOSING = {opening.lower(): closing for opening, closing in BLOCKS.items()}
_LONGEST_FIRST = sorted((*MARKERS, *ENDS_OF_TURN), key=len, reverse=True)
_MARKER = re.compile(f"({'|'.join(map(re.escape, _LONGEST_FIRST))})", re.IGNORECASE)
# A search for one first character is several times faster, and serves most replies.
_ANGLED_MARKER = re.compile(f"({'|'.join(re.escape(m) for m in _LONGEST_FIRST if m[0] == '<')})", re.IGNORECASE)
_OTHER_STARTS = {marker if marker[0].isalpha() else marker[0] for marker in _LONGEST_FIRST} - {"<"}
_MARK = r"(?:<action>|<answer>|\\boxed\{)"
# ReAct's thought ends with its line, or where the answer starts on that line.
_THOUGHT_LINE = re.compile(
    r"^[ \t>#*_-]{0,9}(?:(?:(?:act|action|agent|assistant)(?: \d{1,4})?: ?|[('\"`])(?=think))?"
    r"(?:(?:think|thinking|thoughts?|reasoning|reason|思考)(?: \d{1,4})?[*_ ]{0,4}[:\uff1a]|think(?=\[))[*_ ]*+"
    r"(?:\s*+(?![>#*_]*+ ?(?:action|answer)\b|[<>{]))?"
    rf"((?:(?!(?-i:Action|ACTION)(?: \d{{1,4}})?\**[:\uff1a]|(?<=[.!?] )(?:action:|\{{|{_MARK})"
    rf"|{_MARK}[^<{{}}\n]*+(?:</\w++>|\}})?[\s.]*+\Z).)*+)",
    re.IGNORECASE | re.MULTILINE,
)


class ReplyParts(NamedTuple):
    answer: str
    reasoning: str
    closing: str
    """The marker that is missing, if the reply ends inside a block of reasoning."""

    @property
    def unfinished(self) -> bool:
        return bool(self.closing)


@lru_cache(maxsize=4)  # The back end, the parser and the record each ask about the same reply.
def split_reasoning(text: str) -> ReplyParts:
    pattern = _MARKER if any(map(text.__contains__, _OTHER_STARTS)) else _ANGLED_MARKER
    first, *rest = pattern.split(_with_channel_tokens(text))
    answer, reasoning = [first], []
    awaited: list[str] = []  # The closing marker of each open block, from the outermost.
    final = False
    for written, piece in zip(rest[::2], rest[1::2], strict=True):
        marker = written.lower()
        if closing := _CLOSING.get(marker):
            awaited += [closing] * (closing not in awaited)
        elif marker in ENDS_OF_TURN or (final and marker.endswith(_FINAL_CHANNEL)):
            if not awaited or final:
                break
        elif awaited:
            # A block that closes with another block's marker, as in <think>...</thinking>, is closed all the same.
            del awaited[next((n for n, closing in enumerate(awaited) if closing.lower() == marker), 0) :]
        elif marker != _END_OF_CHANNEL:  # The chat template opened the block, in the prompt.
            reasoning += answer
            answer = []
        final = final or (not awaited and marker.endswith(_FINAL_CHANNEL))
        (reasoning if awaited else answer).append(piece)
    said = "\n".join(answer)
    if ":" in said or "\uff1a" in said or "[" in said:
        parts = _THOUGHT_LINE.split(said)
        said = "\n".join(parts[::2])
        reasoning += parts[1::2]
    return ReplyParts(said, "\n".join(filter(None, map(str.strip, reasoning))), awaited[0] if awaited else "")


def after_thinking(text: str) -> str:
    """The text without a block of the model's own thinking at its start. Any later marker is a part of the text."""
    text = _with_channel_tokens(text) if text.startswith("analysis") and "assistantfinal" in text else text
    for opening, closing in _THINKING.items():
        if text.lstrip().startswith(opening):
            return text.partition(closing)[2] or text.partition(_FINAL_CHANNEL)[2]
    for opening, closing in _THINKING.items():  # The chat template opened the block, and closes it with its line.
        thought, closed, rest = text.partition(f"{closing}\n")
        if closed and opening not in thought:
            return rest
    return text


def open_reasoning(prompt: str) -> str | None:
    """The opening marker, if a chat template has ended this rendered prompt by opening a block of reasoning."""
    end = prompt.rstrip()
    return next((opening for opening in BLOCKS if end.endswith(opening)), None)


def closes_reasoning(text: str) -> bool:
    """Whether the text has a closing marker with no opening one before it."""
    markers = (found[0].lower() for found in _MARKER.finditer(_with_channel_tokens(text)))
    first = next((m for m in markers if m not in (*ENDS_OF_TURN, _END_OF_CHANNEL, _FINAL_CHANNEL)), None)
    return first is not None and first not in _CLOSING


def after_opening(opening: str, written: str) -> tuple[str, str | None]:
    """A reply's text and its separate reasoning, for what a model wrote after a prompt that ends with `opening`."""
    whole = split_reasoning(opening + written)
    if whole.unfinished and not whole.answer.strip():
        return "", written
    # Reasoning that mentions an opening marker would otherwise seem to start only there.
    return (written if split_reasoning(written).answer.strip() == whole.answer.strip() else opening + written), None


def _with_channel_tokens(text: str) -> str:
    if first := _BARE_FIRST_CHANNEL.match(text):
        text = _FIRST_CHANNELS[first[1]] + text[first.end() :]
    if "assistant" in text:
        for bare, marker in _BARE_CHANNELS.items():
            text = text.replace(bare, marker)
    return text
