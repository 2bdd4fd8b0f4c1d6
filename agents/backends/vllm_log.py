"""Why vLLM stopped, from its log. Each of its processes reports the error again, and only the first has the cause."""

import re
from collections.abc import Iterator
from textwrap import shorten
from typing import NamedTuple

from .layouts import MERGE_IT

_COLOR = re.compile(r"\x1b\[[\d;]*m")
_LINE = re.compile(
    r"(?:\((?P<process>\S+) pid=\d+\) )?(?:\[rank\d+\]: )?"
    r"(?:(?P<level>[A-Z]+) \d\d-\d\d [\d:]+ \[[^\]]+\] ?)?(?P<text>.*)"
)
_ERROR = re.compile(r"[\w.]*(Error|Exception)(: |$)|vllm( serve)?: error: ")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_SHOWN_CHARACTERS = 500
_SHOWN_LINES = 5

# The first that matches applies.
_FIXES = {
    "^vllm( serve)?: error: ": "Correct --vllm-args. `vllm serve --help=all` lists what this vLLM takes.",
    "on startup is less than": (
        "Free that memory, or ask for a smaller share with --vllm-args='--gpu-memory-utilization 0.5'."
    ),
    "greater than the derived max_model_len|To serve at least one request": (
        "Lower --max-model-len in --vllm-args, or leave it out to get the longest window that fits."
    ),
    "No available memory for the cache|Cannot auto-fit|on kv cache allocation": (
        "Raise --gpu-memory-utilization or --tensor-parallel-size in --vllm-args, or use a smaller model."
    ),
    "out of memory|not enough GPU memory": (
        "Lower --max-num-seqs or raise --tensor-parallel-size in --vllm-args, or use a smaller model."
    ),
    "number of available GPUs|divisible by tensor parallel size": "Change --tensor-parallel-size in --vllm-args.",
    "Bfloat16 is only supported": "Pass --dtype float16.",
    "trust_remote_code": "If you trust the model's own code, pass --trust-remote-code.",
    "Failed to infer device type": "Check the GPU with nvidia-smi, or use --backend transformers.",
    "are not supported for now": "Upgrade vLLM, or use --backend transformers.",
    r"\b(LoRA|DoRA|add_lora|modules_to_save|target modules)\b": f"vLLM cannot apply this adapter. {MERGE_IT}",
    "EngineDeadError": "Its engine left no error of its own. The system may have killed it for lack of memory.",
}
_OTHERWISE = "Change its settings with --vllm-args, or use --backend transformers."


class Explanation(NamedTuple):
    cause: str
    fix: str


def explain(log: str) -> Explanation:
    # What vLLM got over while starting is not why it stopped later.
    since_start = _COLOR.sub("", log).rpartition("Application startup complete.")[2]
    lines = [line for text in since_start.splitlines() if (line := _LINE.match(text)) and line["text"].strip()]
    errors = list(_errors(lines))
    # The front process also logs the errors of single requests, and goes on.
    fatal = [text for line, text in errors if (line["process"], line["level"]) != ("APIServer", "ERROR")]
    if not errors:
        return Explanation("\n".join(_short(line["text"]) for line in lines[-_SHOWN_LINES:]), _OTHERWISE)
    cause = fatal[0] if fatal else errors[-1][1]
    fix = next((fix for pattern, fix in _FIXES.items() if re.search(pattern, cause)), _OTHERWISE)
    return Explanation(_short(cause), fix)


def _errors(lines: list[re.Match[str]]) -> Iterator[tuple[re.Match[str], str]]:
    """The last exception of each chain, since those before it were caught."""
    texts = [line["text"] for line in lines]
    for number, line in enumerate(lines):
        text, after = texts[number], texts[number + 1 : number + 3]
        if line["level"] not in (None, "ERROR") or not _ERROR.match(text) or "".join(after).startswith(_CHAINED):
            continue
        if re.search("validation errors? for", text):  # Pydantic checks vLLM's settings, and gives the reason below.
            text = " ".join(after).partition(" [type=")[0]
        yield line, text


def _short(text: str) -> str:
    return shorten(text[: 2 * _SHOWN_CHARACTERS], _SHOWN_CHARACTERS)
