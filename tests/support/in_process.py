"""Asking the transformers back end directly, and the same questions put to transformers with no cache and no batch."""

import asyncio
import hashlib
import io
from contextlib import asynccontextmanager

import numpy as np
import torch
import transformers
from PIL import Image

from agent_eval.agents.backends.choice import open_backend
from agent_eval.agents.core import Request
from agent_eval.agents.settings import AgentSettings, SamplingSettings
from agent_eval.envs.core import Frame
from agent_eval.prompts.messages import Message, Picture

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
ACTIONS = ("go to cabinet 1", "go to cabinet 12", "go to desk 1", "look")


def picture(seed, width=320, height=240):
    pixels = np.random.default_rng(seed).integers(256, size=(height // 40, width // 40, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((width, height)).save(file := io.BytesIO(), "png")
    return Picture(0, Frame(file.getvalue(), "png", hashlib.sha256(pixels).hexdigest()))


def request(*parts, actions=ACTIONS, tagged=False, seed=0, episode="task", **sampling):
    settings = SamplingSettings(**{"temperature": 0, "max_tokens": 6} | sampling)
    return Request([Message("user", parts)], seed, settings, actions, tagged, (episode, 0), history=2)


@asynccontextmanager
async def opened(model, **settings):
    chosen = AgentSettings(model=str(model), backend="transformers", **{"device": "cpu", "dtype": "float32"} | settings)
    async with open_backend(chosen) as backend:
        yield backend


def ask(model, *waves, **settings):
    """The replies or errors, in one list. The requests of a wave are in flight together."""

    async def all_waves():
        async with opened(model, **settings) as backend:
            done = [await asyncio.gather(*map(backend.complete, wave), return_exceptions=True) for wave in waves]
        return [reply for wave in done for reply in wave]

    return asyncio.run(all_waves())


class Reference:
    """Every answer is one forward pass over the whole sequence, in float32."""

    def __init__(self, model, image_splitting=False, adapter=None):
        self.processor = transformers.AutoProcessor.from_pretrained(model)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        self.vision = self.tokenizer is not self.processor
        if self.vision:
            self.processor.image_processor.do_image_splitting = image_splitting
        auto = transformers.AutoModelForImageTextToText if self.vision else transformers.AutoModelForCausalLM
        self.model = auto.from_pretrained(model, dtype=torch.float32)
        if adapter:
            import peft

            self.model = peft.PeftModel.from_pretrained(self.model, adapter, torch_device="cpu")

    def encode(self, asked):
        def content(part):
            if isinstance(part, str):
                return {"type": "text", "text": part}
            return {"type": "image", "image": Image.open(io.BytesIO(part.frame.data))}

        chat = [
            {"role": m.role, "content": list(map(content, m.parts)) if self.vision else m.text} for m in asked.messages
        ]
        thinking = {"enable_thinking": True} if asked.sampling.thinking else {}
        return self.processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt", **thinking
        )

    @torch.inference_mode()
    def logits(self, asked, tokens):
        """After the prompt, and after each of `tokens`."""
        inputs, reply = dict(self.encode(asked)), torch.tensor([tokens], dtype=torch.long)
        more = {"input_ids": reply, "attention_mask": reply * 0 + 1, "token_type_ids": reply * 0}
        for name in inputs.keys() & {*more, "mm_token_type_ids"}:
            inputs[name] = torch.cat([inputs[name], more[name.removeprefix("mm_")]], 1)
        return self.model(**inputs, use_cache=False, logits_to_keep=len(tokens) + 1).logits[0]

    def tokens(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def scores(self, asked, form):
        """`form` is the whole reply, with {} for the action."""
        replies = [self.tokens(form.format(action)) for action in asked.actions]
        sums = [self.logits(asked, reply).log_softmax(-1)[range(len(reply)), reply].sum() for reply in replies]
        return dict(zip(asked.actions, torch.stack(sums).log_softmax(0).tolist(), strict=True))

    def greedy(self, asked):
        tokens = []
        while len(tokens) < asked.sampling.max_tokens and self.tokenizer.eos_token_id not in tokens:
            tokens.append(int(self.logits(asked, tokens)[-1].argmax()))
        return self.tokenizer.decode(tokens, skip_special_tokens=True)
