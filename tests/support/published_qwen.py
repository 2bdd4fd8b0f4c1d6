"""Qwen's checkpoints as the Hub has them, file for file, with only the sizes and the vocabulary shrunk.

The chat templates are the published ones, of which the trl package keeps copies.
"""

import importlib.util
import json
from pathlib import Path

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

TEMPLATES = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
SPECIAL = [
    f"<|{name}|>"
    for name in ("endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
]
PLAIN = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"]
# Bytes, and the one merge that the templates' own text meets.
VOCABULARY = {token: index for index, token in enumerate([*sorted(ByteLevel.alphabet()), "ĊĊ"])}
IDS = {token: index for index, token in enumerate([*SPECIAL, *PLAIN], start=len(VOCABULARY))}
END_OF_TEXT, END_OF_TURN = IDS["<|endoftext|>"], IDS["<|im_end|>"]

DECODER = {
    "attention_dropout": 0.0,
    "bos_token_id": END_OF_TEXT,
    "eos_token_id": END_OF_TURN,
    "hidden_act": "silu",
    "hidden_size": 32,
    "initializer_range": 0.3,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
    "use_cache": True,
    "vocab_size": 320,
}
TOWER = {
    "deepstack_visual_indexes": [0, 1],
    "depth": 2,
    "hidden_act": "gelu_pytorch_tanh",
    "hidden_size": 32,
    "in_channels": 3,
    "initializer_range": 0.3,
    "intermediate_size": 64,
    "model_type": "qwen3_vl",
    "num_heads": 2,
    "num_position_embeddings": 2304,
    "out_hidden_size": 32,
    "patch_size": 16,
    "spatial_merge_size": 2,
    "temporal_patch_size": 2,
}
SEEING = {
    "image_token_id": IDS["<|image_pad|>"],
    "video_token_id": IDS["<|video_pad|>"],
    "vision_end_token_id": IDS["<|vision_end|>"],
    "vision_start_token_id": IDS["<|vision_start|>"],
    "tie_word_embeddings": True,
}
ROPE = {"mrope_interleaved": True, "mrope_section": [2, 1, 1], "rope_type": "default"}
VL_DECODER = DECODER | {"attention_bias": False, "dtype": "bfloat16", "head_dim": 8, "max_position_embeddings": 262144}
CONFIGS = {
    "qwen2_5": DECODER
    | {
        "architectures": ["Qwen2ForCausalLM"],
        "max_position_embeddings": 32768,
        "max_window_layers": 70,
        "model_type": "qwen2",
        "rope_theta": 1e6,
        "sliding_window": 32768,
        "tie_word_embeddings": True,
        "torch_dtype": "bfloat16",
        "use_sliding_window": False,
    },
    "qwen3_vl": SEEING
    | {
        "architectures": ["Qwen3VLForConditionalGeneration"],
        "model_type": "qwen3_vl",
        "text_config": VL_DECODER | {"model_type": "qwen3_vl_text", "rope_scaling": ROPE, "rope_theta": 5_000_000},
        "vision_config": TOWER,
    },
    "qwen3_5_think": SEEING
    | {
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "model_type": "qwen3_5",
        "text_config": VL_DECODER
        | {
            "attn_output_gate": True,
            "eos_token_id": END_OF_TEXT,
            "head_dim": 32,
            "layer_types": ["linear_attention", "full_attention"],
            "linear_key_head_dim": 8,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 2,
            "linear_value_head_dim": 8,
            "model_type": "qwen3_5_text",
            "rope_parameters": ROPE | {"rope_theta": 10_000_000, "partial_rotary_factor": 0.25},
        },
        "vision_config": TOWER | {"deepstack_visual_indexes": [], "model_type": "qwen3_5"},
    },
}
PROCESSOR = {
    "size": {"longest_edge": 16777216, "shortest_edge": 65536},
    "patch_size": 16,
    "temporal_patch_size": 2,
    "merge_size": 2,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
    "processor_class": "Qwen3VLProcessor",
}


def save_published(folder, name):
    config, template = CONFIGS[name], (TEMPLATES / f"{name}.jinja").read_text()
    vision = "vision_config" in config
    added = {str(index): {"content": token, "special": token in SPECIAL} for token, index in IDS.items()}
    files = {
        "config.json": config,
        "generation_config.json": {
            "bos_token_id": END_OF_TEXT,
            "pad_token_id": END_OF_TEXT,
            "eos_token_id": [END_OF_TURN, END_OF_TEXT],
            **{"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20},
            "repetition_penalty": 1.0 if vision else 1.05,
        },
        "tokenizer_config.json": {
            "added_tokens_decoder": added,
            "additional_special_tokens": SPECIAL[1:],
            "chat_template": template,
            **{"bos_token": None, "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "unk_token": None},
            "tokenizer_class": "Qwen2Tokenizer",
        },
        "vocab.json": VOCABULARY,
    }
    if vision:
        files["chat_template.json"] = {"chat_template": template}
        files["preprocessor_config.json"] = PROCESSOR | {"image_processor_type": "Qwen2VLImageProcessorFast"}
        files["video_preprocessor_config.json"] = PROCESSOR | {"video_processor_type": "Qwen3VLVideoProcessor"}
    torch.manual_seed(0)
    auto = transformers.AutoModelForImageTextToText if vision else transformers.AutoModelForCausalLM
    shape = transformers.AutoConfig.for_model(**json.loads(json.dumps(config)))
    auto.from_config(shape).to(torch.bfloat16).save_pretrained(folder)
    for file, content in files.items():
        (folder / file).write_text(json.dumps(content))
    (folder / "merges.txt").write_text("#version: 0.2\nĊ Ċ\n")
    transformers.Qwen2Tokenizer.from_pretrained(folder).backend_tokenizer.save(str(folder / "tokenizer.json"))
    return folder
