"""The runner for any architecture: one request and one token at a time, by the steps that `generate` itself takes."""

import copy
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from ...core import Request
from .chat import EncodedPrompt
from .runner import Ask, Tokens, branches, path_sums


@dataclass
class _State:
    """A model that has read the prompt and `reply`."""

    reply: Tokens
    input_ids: torch.Tensor
    arguments: dict[str, Any]
    logits: torch.Tensor


@dataclass(eq=False)
class PlainContext:
    prompt: EncodedPrompt
    state: _State | None = None
    work: Generator[None, None, torch.Tensor] | None = None
    cached_tokens: int = 0


class PlainRunner:
    def __init__(self, model: Any) -> None:
        self._model = model
        # Checkpoints bring beams, cache types and the like. Only the tokens that start a decoder are wanted.
        own = model.generation_config
        names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
        model.generation_config = transformers.GenerationConfig(**{name: getattr(own, name) for name in names})

    def open(self, prompt: EncodedPrompt, request: Request) -> PlainContext:
        return PlainContext(prompt)

    def fits(self, contexts: Sequence[PlainContext]) -> bool:
        return len(contexts) == 1

    def shrink(self) -> bool:
        return False

    def advance(self, asks: Mapping[PlainContext, Ask]) -> dict[PlainContext, torch.Tensor | None]:
        ((context, ask),) = asks.items()
        work, context.work = context.work or self._answer(context, ask), None
        try:
            next(work)
        except StopIteration as done:
            return {context: done.value}
        context.work = work
        return {context: None}

    def _answer(self, context: PlainContext, ask: Ask) -> Generator[None, None, torch.Tensor]:
        """Yields between passes, so that a cancelled request ends soon."""
        state, context.state = context.state, None
        if state is None or ask.tokens[: len(state.reply)] != state.reply:  # Not every cache can take tokens back.
            state = self._read_prompt(context.prompt)
        for token in ask.tokens[len(state.reply) :]:
            yield
            self._read(state, token)
        if not ask.endings:
            context.state = state
            return state.logits
        tree, log_probs = branches(ask.endings), {}
        pending: list[tuple[Tokens, _State, bool]] = [((), state, False)]
        while pending:
            node, state, shared = pending.pop()
            if node:
                yield
                state = copy.deepcopy(state) if shared else state
                self._read(state, node[-1])
            children = [(*node, token) for token in tree[node]]
            log_probs |= zip(children, state.logits.log_softmax(0)[tree[node]].tolist(), strict=True)
            # The child that is visited last may use the state up.
            pending += [(child, state, index > 0) for index, child in enumerate(c for c in children if c in tree)]
        return path_sums(ask.endings, log_probs)

    def _read_prompt(self, prompt: EncodedPrompt) -> _State:
        def first_pass(
            model: Any,
            input_ids: Any,
            logits_processor: Any,
            stopping_criteria: Any,
            generation_config: Any,
            **rest: Any,
        ) -> _State:
            return _State((), input_ids, *self._pass(input_ids, rest, is_first_iteration=True))

        device, dtype = self._model.device, self._model.dtype
        inputs = {name: x.to(device, dtype if x.is_floating_point() else None) for name, x in prompt.inputs.items()}
        return self._model.generate(**inputs, max_new_tokens=1, custom_generate=first_pass)

    def _read(self, state: _State, token: int) -> None:
        state.reply += (token,)
        state.input_ids = torch.cat([state.input_ids, state.input_ids.new_tensor([[token]])], 1)
        unread = 1 if state.arguments["use_cache"] else None
        state.arguments, state.logits = self._pass(state.input_ids, state.arguments, next_sequence_length=unread)

    def _pass(self, input_ids: torch.Tensor, arguments: dict[str, Any], **stage: Any) -> tuple[Any, torch.Tensor]:
        model = self._model
        output = model(**model.prepare_inputs_for_generation(input_ids, **stage, **arguments), return_dict=True)
        arguments = model._update_model_kwargs_for_generation(output, arguments, model.config.is_encoder_decoder)
        return arguments, output.logits[0, -1].to(torch.float32, copy=True)
