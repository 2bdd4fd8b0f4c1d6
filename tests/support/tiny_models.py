"""Real architectures and processor classes, with a few random weights and a vocabulary of bytes."""

from functools import partial

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from agent_eval.agents.backends.in_process.packed import TEXT_MODELS, VISION_MODELS

SPECIAL = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
    "{% if part.type == 'image' %}" + QWEN_IMAGE + "{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is defined and enable_thinking %}<think>\n{% endif %}{% endif %}"
)
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_VISION = {"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.3}
_SIGLIP = {**_VISION, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}


def _tokenizer(**named):
    vocabulary = {token: index for index, token in enumerate([*sorted(ByteLevel.alphabet()), "<|endoftext|>"])}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[], chat_template=CHAT_TEMPLATE, **named)
    tokenizer.add_special_tokens({"extra_special_tokens": SPECIAL, "eos_token": "<|im_end|>"})
    return tokenizer


def _text_config(tokenizer):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 2048,
        "initializer_range": 0.3,
        "bos_token_id": None,
        "eos_token_id": None,
        "pad_token_id": None,
    }


def _save_vision_model(folder, config, processor):
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith("mm_input_projection_weight"):  # Gemma starts it at zero, which would hide the image.
            torch.nn.init.normal_(weight)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_text_model(folder, model_type, **changes):
    torch.manual_seed(0)
    tokenizer = _tokenizer()
    experts = _EXPERTS if model_type.endswith("moe") else {}
    config = transformers.AutoConfig.for_model(model_type, **_text_config(tokenizer) | experts | changes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Real Qwen checkpoints also bring sampling settings of their own.
    model.generation_config = transformers.GenerationConfig(do_sample=True, top_k=1, repetition_penalty=5.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_qwen_vl(folder, model_type):
    tokenizer = _tokenizer()
    ids = dict(zip(SPECIAL, tokenizer.convert_tokens_to_ids(SPECIAL), strict=True))
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    vision = {**_VISION, "depth": 2, "num_heads": 2, "patch_size": 16, "out_hidden_size": 32}
    own_vision, processor_class, video_class = {
        "qwen2_vl": ({"embed_dim": 32}, "Qwen2VLProcessor", "Qwen2VLVideoProcessor"),
        "qwen2_5_vl": ({"fullatt_block_indexes": [1]}, "Qwen2_5_VLProcessor", "Qwen2VLVideoProcessor"),
        "qwen3_vl": ({"deepstack_visual_indexes": [0, 1]}, "Qwen3VLProcessor", "Qwen3VLVideoProcessor"),
    }[model_type.removesuffix("_moe")]
    config = transformers.AutoConfig.for_model(
        model_type,
        text_config=_text_config(tokenizer) | {"rope_parameters": rope} | (_EXPERTS if "moe" in model_type else {}),
        vision_config=vision | own_vision,
        image_token_id=ids["<|image_pad|>"],
        video_token_id=ids["<|video_pad|>"],
        vision_start_token_id=ids["<|vision_start|>"],
        vision_end_token_id=ids["<|vision_end|>"],
    )
    processor = getattr(transformers, processor_class)(
        image_processor=transformers.Qwen2VLImageProcessor(
            patch_size=16, merge_size=2, size={"shortest_edge": 65536, "longest_edge": 16777216}
        ),
        tokenizer=tokenizer,
        video_processor=getattr(transformers, video_class)(),
        chat_template=CHAT_TEMPLATE,
    )
    return _save_vision_model(folder, config, processor)


def save_idefics3(folder):
    """SmolVLM's architecture."""
    tokenizer = _tokenizer()
    images = transformers.Idefics3ImageProcessor(size={"longest_edge": 128}, max_image_size={"longest_edge": 64})
    template = CHAT_TEMPLATE.replace(QWEN_IMAGE, "<image>")
    processor = transformers.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template)
    config = transformers.Idefics3Config(
        text_config=_text_config(tokenizer) | {"model_type": "llama"},
        vision_config=_SIGLIP,
        image_token_id=processor.image_token_id,
        pad_token_id=None,
    )
    return _save_vision_model(folder, config, processor)


def save_smolvlm2(folder):
    names = {"fake_image": "<fake_token_around_image>", "image": "<image>", "global_image": "<global-img>"}
    tokenizer = _tokenizer(**{f"{name}_token": token for name, token in names.items()})
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    processor = transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(**sizes),
        tokenizer,
        transformers.SmolVLMVideoProcessor(**sizes),
        image_seq_len=4,
        chat_template=CHAT_TEMPLATE.replace(QWEN_IMAGE, "<image>"),
    )
    config = transformers.SmolVLMConfig(
        text_config=_text_config(tokenizer) | {"model_type": "llama"},
        vision_config=_SIGLIP,
        image_token_id=processor.image_token_id,
        pad_token_id=None,
    )
    return _save_vision_model(folder, config, processor)


def save_gemma3(folder):
    """It has sliding windows, and the tokens of an image see each other."""
    names = {"boi_token": "<|vision_start|>", "eoi_token": "<|vision_end|>", "image_token": "<|image_pad|>"}
    tokenizer = _tokenizer(**names)
    images = transformers.Gemma3ImageProcessor(size={"height": 64, "width": 64})
    template = CHAT_TEMPLATE.replace(QWEN_IMAGE, "<|vision_start|>")
    layers = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
    config = transformers.Gemma3Config(
        text_config=_text_config(tokenizer) | layers,
        vision_config=_SIGLIP,
        mm_tokens_per_image=4,
        **{f"{name}_index": tokenizer.convert_tokens_to_ids(token) for name, token in names.items()},
    )
    processor = transformers.Gemma3Processor(images, tokenizer, chat_template=template, image_seq_length=4)
    return _save_vision_model(folder, config, processor)


def save_adapter(folder, base, config=None):
    """Its weights are random too. A new adapter's would leave the base as it is."""
    import peft

    vision = hasattr(transformers.AutoConfig.from_pretrained(base), "vision_config")
    auto = transformers.AutoModelForImageTextToText if vision else transformers.AutoModelForCausalLM
    config = config or peft.LoraConfig(r=4, target_modules="all-linear", lora_dropout=0.5, task_type="CAUSAL_LM")
    torch.manual_seed(1)
    model = peft.get_peft_model(auto.from_pretrained(str(base)), config)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad:
                weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return folder


BATCHED = {
    **{name: partial(save_text_model, model_type=name, sliding_window=None) for name in TEXT_MODELS},
    **{name: partial(save_qwen_vl, model_type=name) for name in VISION_MODELS},
    "idefics3": save_idefics3,
    # Its second layer has no position encoding.
    "smollm3": partial(save_text_model, model_type="smollm3", no_rope_layers=[1, 0]),
}
PLAIN = {
    "sliding window": partial(save_text_model, model_type="mistral", sliding_window=16),
    "changes with the length": partial(
        save_text_model, model_type="llama", rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    ),
    "lfm2": partial(save_text_model, model_type="lfm2", layer_types=["conv", "full_attention"]),
    "gemma3": save_gemma3,
    "smolvlm": save_smolvlm2,
}
