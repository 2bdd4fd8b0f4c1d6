"""Between text and tokens, by the model's own chat template."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from jinja2 import TemplateError
from PIL import Image

from ....envs.errors import AgentEvalError, FatalModelError, RefusedError
from ....prompts.conversation import calls_as_text, with_turns_before_frames
from ....prompts.messages import Message, Picture
from ...parsing.calls import find_calls
from ...parsing.marks import is_marker
from ...parsing.reasoning import open_reasoning
from ..chat_template import ANSWERED, SAID, WITH_A_CALL, drops_calls, end_of_turn, no_chat_template, require_tools
from ..refusals import refused_chat
from ..wire import tool_fields


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    inputs: Any
    """The processor's tensors, on the CPU."""
    opening: str | None
    """The marker, such as `<think>`, if the chat template has ended it by opening a block of reasoning."""
    has_lead: bool = False
    """Whether it goes on to where the template puts the answer."""


class Framing(NamedTuple):
    """What the chat template writes around an assistant's words, after the generation prompt."""

    lead: str
    end: str


class Chat:
    def __init__(self, processor: Any, model: Any) -> None:
        self._processor = processor
        self._vision = hasattr(processor, "tokenizer")
        self._tokenizer: Any = processor.tokenizer if self._vision else processor
        special = {n: token.content for n, token in self._tokenizer.added_tokens_decoder.items() if token.special}
        self._special = list(special.values())
        own = model.generation_config.eos_token_id
        ends = (*(own if isinstance(own, list) else [own]), self._tokenizer.eos_token_id, self._end_of_turn())
        self.ends: list[int] = [end for end in dict.fromkeys(ends) if end is not None]
        self._markers = [token for n, token in special.items() if n not in self.ends and is_marker(token)]
        self._silent = {n for n, token in special.items() if token not in self._markers}
        self.window: int | None = getattr(model.config.get_text_config(), "max_position_embeddings", None)

    def _end_of_turn(self) -> int | None:
        """A model that was tuned from a base ends its turn with the template's token, which need not be its eos."""
        with suppress(Exception):  # A template that fails on this chat says so again at the first request.
            return self._tokenizer.get_added_vocab().get(end_of_turn(self._render(ANSWERED, None, tokenize=False)))
        return None

    def encode_text(self, text: str) -> EncodedPrompt:
        """With no chat template, and with the tokens that the tokenizer puts before any text, as vLLM does it."""
        inputs = self._tokenizer(text, return_tensors="pt", return_token_type_ids=False)
        return EncodedPrompt(inputs["input_ids"][0].tolist(), inputs, None)

    def encode(
        self, messages: Sequence[Message], thinking: bool | None, tools: Sequence[Any] = (), answer_next: bool = False
    ) -> EncodedPrompt:
        """With `answer_next`, a block of reasoning that the template opens is closed as the template would close it."""
        options: dict[str, Any] = {"tools": tools} if tools else {}
        if tools:
            require_tools(self._processor.chat_template, self._tokenizer.name_or_path)
            messages = self._with_results(messages, thinking, tools)
            try:
                self._render([*WITH_A_CALL, Message("user", ("?",))], thinking, tokenize=False, **options)
            except AgentEvalError:
                messages = with_turns_before_frames(messages)
        if any(message.tool_calls for message in messages):
            shown = self._render(WITH_A_CALL, thinking, tokenize=False, **options)
            messages = list(map(calls_as_text, messages)) if drops_calls(shown) else messages
        # In one text with the prompt, since a token may span the join.
        if lead := answer_next and open_reasoning(self._opening(thinking)) and self.framing(thinking).lead:
            options["chat_template"] = (
                self._processor.chat_template.removesuffix("\n") + f"{{{{ {json.dumps(lead)} }}}}"
            )
        # A reply that comes back in the history may spell a special token, such as the image placeholder.
        spells_special = any(token in m.text for m in messages for token in self._special)
        inputs = self._render(
            messages,
            thinking,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            sanitize_control_tokens=spells_special or None,
            **options,
        )
        tokens = inputs["input_ids"][0].tolist()
        return EncodedPrompt(tokens, inputs, open_reasoning(self._tokenizer.decode(tokens[-32:])), bool(lead))

    def _with_results(self, messages: Sequence[Message], thinking: bool | None, tools: Sequence[Any]) -> list[Message]:
        """Here a call stays in the reply's text. What follows is a tool's result, if the template takes one."""
        chat = list(messages)
        for place, (said, then) in enumerate(pairwise(messages), start=1):
            called = said.role == "assistant" and any(call.kind == "tool_call" for call in find_calls(said.text))
            if called and then.role == "user" and not then.pictures:
                chat[place] = replace(then, role="tool")
        with suppress(AgentEvalError):
            probe = [*ANSWERED[:2], Message("tool", ("RESULT",)), ANSWERED[1], Message("tool", ("!",))]
            return chat if "RESULT" in self._render(probe, thinking, tokenize=False, tools=tools) else list(messages)
        return list(messages)

    def text(self, tokens: Sequence[int]) -> str:
        """Without special tokens, but for those that the parser reads."""
        return self._tokenizer.decode([token for token in tokens if token not in self._silent])

    def has_special_marker(self, text: str) -> bool:
        return any(marker in text for marker in self._markers)

    def framing(self, thinking: bool | None) -> Framing:
        opening = self._opening(thinking)
        before, _, after = self._render(ANSWERED[:2], thinking, tokenize=False).partition(SAID)
        ends = self._tokenizer.convert_ids_to_tokens(self.ends)
        closings = [after[: after.index(end) + len(end)] for end in ends if end in after]
        lead = before.removeprefix(opening) if before.startswith(opening) else ""
        return Framing(lead, min(closings, key=len, default=ends[0] if ends else after))

    def _opening(self, thinking: bool | None) -> str:
        return self._render(ANSWERED[:1], thinking, add_generation_prompt=True, tokenize=False)

    def spell(self, texts: Sequence[str], after: Sequence[int]) -> list[tuple[int, ...]]:
        """The tokens of each text as it follows the tokens `after`. Alone, some tokenizers would add a space."""
        for anchor in (self._tokenizer.decode(after[-8:]), ""):
            head, *rows = self._tokenizer([anchor + text for text in ("", *texts)], add_special_tokens=False).input_ids
            if all(row[: len(head)] == head for row in rows):  # Else a token spans the join.
                break
        return [tuple(row[len(head) :]) for row in rows]

    def _render(self, messages: Sequence[Message], thinking: bool | None, **options: Any) -> Any:
        if not self._processor.chat_template:
            raise FatalModelError(no_chat_template(self._tokenizer.name_or_path))
        chat = [
            {"role": m.role, "content": list(map(_part, m.parts or [""])) if self._vision else m.text} for m in messages
        ]
        for message, fields in zip(chat, tool_fields(messages), strict=True):
            for call in fields.get("tool_calls", ()):
                with suppress(ValueError):  # Chat templates take the arguments as an object.
                    call["function"]["arguments"] = json.loads(call["function"]["arguments"])
            message.update(fields)
        switch = {} if thinking is None else {"enable_thinking": thinking}
        try:
            return self._processor.apply_chat_template(chat, **options, **switch)
        except TemplateError as error:
            said = f"its chat template says: {error}"
            unknown = RefusedError(f"The model does not take this chat ({said}). Use another --prompt or --agent.")
            raise refused_chat(str(error), said, chat) or unknown from None


def _part(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "image": Image.open(io.BytesIO(part.frame.data)).convert("RGB")}
