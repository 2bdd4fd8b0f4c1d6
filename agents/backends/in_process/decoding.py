"""Free, constrained and score decoding of one request. It asks for logits, and never runs the model itself."""

import random
from collections.abc import Generator, Sequence
from itertools import takewhile
from typing import NamedTuple

import torch
import transformers

from ....envs.errors import ModelError
from ...core import Reply, Request
from ...parsing.reasoning import after_opening, split_reasoning
from ..endings import window_filled
from .chat import Chat, EncodedPrompt
from .runner import Ask, Tokens

_OPEN, _CLOSE = "<action>", "</action>"


class _Written(NamedTuple):
    tokens: Tokens
    text: str
    """Up to the stop string, if there was one."""
    cut_off: bool = False
    stop: str | None = None


class Decoder:
    def __init__(self, request: Request, prompt: EncodedPrompt, chat: Chat) -> None:
        assert request.sampling.max_tokens
        self._request = request
        self._sampling = request.sampling
        self._max_tokens = request.sampling.max_tokens
        self._prompt = prompt
        self._chat = chat
        self._random = random.Random(request.seed)

    def reply(self) -> Generator[Ask, torch.Tensor, Reply]:
        """Yields questions for a runner, and is sent its answers."""
        return self._free() if self._sampling.decode == "free" else self._legal()

    def _free(self) -> Generator[Ask, torch.Tensor, Reply]:
        written = yield from self._write(self._sampling.stop)
        text, reasoning = self._text_and_reasoning(written.text)
        return Reply(
            text=text,
            reasoning=reasoning,
            finish_reason="length" if written.cut_off else "stop",
            prompt_tokens=len(self._prompt.tokens),
            completion_tokens=len(written.tokens),
        )

    def _legal(self) -> Generator[Ask, torch.Tensor, Reply]:
        request, written = self._request, _Written((), "")
        if self._sampling.reasoning:
            written = yield from self._write((_OPEN, *self._sampling.stop))
        actions = list(dict.fromkeys(request.actions))
        answers = [f"{_OPEN}{action}{_CLOSE}" if request.tagged else action for action in actions]
        head, replies = self._lead_into(answers, written)
        self._require_room(max(map(len, replies)))
        scores = None
        if self._sampling.decode == "score":
            # What all actions share adds the same to every sum, and drops out in normalising.
            shared = _common_start(replies)
            sums = _finite((yield Ask(shared, [reply[len(shared) :] for reply in replies])))
            scores = dict(zip(actions, sums.log_softmax(0).tolist(), strict=True))
            chosen = int(sums.argmax())
        else:
            chosen = replies.index((yield from self._constrain(replies)))
        text, reasoning = self._text_and_reasoning(head + answers[chosen]) if written.text else (answers[chosen], None)
        return Reply(
            text=text,
            reasoning=reasoning,
            finish_reason="length" if written.cut_off else "stop",
            prompt_tokens=len(self._prompt.tokens),
            completion_tokens=len(replies[chosen]),
            action=actions[chosen],
            scores=scores,
        )

    def _text_and_reasoning(self, written: str) -> tuple[str, str | None]:
        opening = self._prompt.opening
        # The text comes back in the history, and gpt-oss's chat template refuses one that holds its channels.
        if self._chat.has_special_marker(written):
            split = split_reasoning((opening or "") + written)
            return split.answer.lstrip(), split.reasoning or None
        return after_opening(opening, written) if opening else (written, None)

    def _write(self, stops: Sequence[str]) -> Generator[Ask, torch.Tensor, _Written]:
        tokens: Tokens = ()
        # A token has at least one byte, so a new stop string lies within this many tokens of the end.
        reach = 1 + max((len(stop.encode()) for stop in stops), default=0)
        ended = False
        while not ended and len(tokens) < self._max_tokens:
            self._require_room(len(tokens) + 1, needed=self._max_tokens)
            tokens += (self._pick((yield Ask(tokens))),)
            recent = self._chat.text(tokens[-reach:]) if stops else ""
            ended = tokens[-1] in self._chat.ends or any(stop in recent for stop in stops)
        text = self._chat.text(tokens)
        at, stop = min(((text.index(stop), stop) for stop in stops if stop in text), default=(None, None))
        return _Written(tokens, text[:at], not ended and not stop, stop)

    def _lead_into(self, answers: Sequence[str], written: _Written) -> tuple[str, list[Tokens]]:
        """The text that comes before the answer, and the tokens of the whole reply for each answer."""
        framing = self._chat.framing(self._sampling.thinking)
        head = written.text or ("" if self._prompt.has_lead else framing.lead)
        head += split_reasoning((self._prompt.opening or "") + head).closing
        if written.text and not head[-1].isspace() and not (self._request.tagged and written.stop == _OPEN):
            head += "\n"
        # The model's own tokens stay as far as they fit. The tag's ">" may share a token with the action's first word.
        settled = head + _OPEN[:-1] * self._request.tagged
        kept = tuple(takewhile(lambda token: token not in self._chat.ends, written.tokens))
        while not settled.startswith(said := self._chat.text(kept)):
            kept = kept[:-1]
        end = "" if self._request.tagged else framing.end
        rests = [(head + answer + end).removeprefix(said) for answer in answers]
        return head, [kept + rest for rest in self._chat.spell(rests, after=[*self._prompt.tokens, *kept])]

    def _constrain(self, replies: Sequence[Tokens]) -> Generator[Ask, torch.Tensor, Tokens]:
        """Asks only where the replies part, so forced tokens are read in the same pass as the last choice."""
        while (shared := _common_start(replies)) not in replies:
            allowed = sorted({reply[len(shared)] for reply in replies})
            token = allowed[self._pick((yield Ask(shared))[allowed])]
            replies = [reply for reply in replies if reply[len(shared)] == token]
        return shared

    def _pick(self, logits: torch.Tensor) -> int:
        """Draws from a generator of its own, so a reply depends on its seed and on no global state."""
        best, token = logits.max(0)
        _finite(best)
        if not self._sampling.temperature:
            return int(token)
        logits = (logits - best) / max(self._sampling.temperature, 1e-30)
        if self._sampling.top_p and self._sampling.top_p < 1:
            logits = transformers.TopPLogitsWarper(self._sampling.top_p)(None, logits[None])[0]  # type: ignore
        # Inverting the distribution function takes one random number, where `multinomial` takes one for each token.
        below = logits.softmax(0).cumsum(0)
        return int(torch.searchsorted(below, below[-1] * (1 - self._random.random())))

    def _require_room(self, reply_tokens: int, needed: int | None = None) -> None:
        prompt_tokens, window = len(self._prompt.tokens), self._chat.window
        if window and prompt_tokens + reply_tokens > window:
            raise window_filled(prompt_tokens, needed or reply_tokens, window, self._request.history)


def _common_start(replies: Sequence[Tokens]) -> Tokens:
    first, last = min(replies), max(replies)
    return tuple(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False)))


def _finite(values: torch.Tensor) -> torch.Tensor:
    if not values.isfinite().all():
        raise ModelError("The model's logits are not finite. Check its weights, or use --dtype float32.")
    return values
