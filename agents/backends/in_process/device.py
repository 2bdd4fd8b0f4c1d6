"""What suits a device: the precision, the size of a batch, and the layout of weights."""

import platform
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend

_GIB = 2**30
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which PyTorch prefers on an H100. It builds a graph for each new length, and so for each token."""


@dataclass(frozen=True)
class Limits:
    episodes: int
    """In flight, by default."""
    step_tokens: int
    """Prompt tokens read in one pass."""
    step_images: int
    """Images in one pass of the vision tower."""
    block_tokens: int
    """Attention is computed in blocks that start at multiples of this."""
    reuse_tokens: int
    """A reused prefix is a multiple of this."""
    batch_bytes: int
    """For the keys and values of the requests being answered. Cached prefixes get half as much, images an eighth."""


def limits_of(device: torch.device) -> Limits:
    if device.type == "cpu":
        # With whole blocks reused, each attention call has the same shape, and so the same rounding, whatever was
        # cached. A GPU's matrix products round by the size of the batch anyway, and it wants few large calls.
        return Limits(16, 512, 1, block_tokens=32, reuse_tokens=32, batch_bytes=2 * _GIB)
    if device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info(device)
        return Limits(32, 4096, 16, block_tokens=1024, reuse_tokens=1, batch_bytes=int(0.4 * free_bytes))
    return Limits(16, 1024, 4, block_tokens=1024, reuse_tokens=1, batch_bytes=2 * _GIB)


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def default_dtype(device: str, own: Any) -> Any:
    """The checkpoint's `own` precision where the device computes in it natively, else float32."""
    kind = best_device() if device == "auto" else torch.device(device).type
    if kind == "cpu":
        return own if own == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported() else torch.float32
    if kind == "cuda" and own == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float32  # float16 would overflow in some models that were trained in bfloat16.
    return "auto"


def out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator has an exception of its own.
    said = isinstance(error, RuntimeError) and any(s in str(error) for s in ("out of memory", "can't allocate memory"))
    return said or isinstance(error, torch.OutOfMemoryError | MemoryError)


class _ReorderedLinear(torch.nn.Module):
    """Holds its weight in oneDNN's blocked layout. `Linear` converts it at each call, which dominates small batches."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> Any:
        if rows.numel() == rows.shape[-1]:  # One row would get a kernel of its own, which rounds differently.
            return self.forward(torch.stack([rows, rows]))[0]
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")


def reorder_weights(model: Any) -> None:
    """Speeds up a model on an x86 CPU, and leaves any other as it is."""
    if hasattr(model, "peft_config"):  # An adapter's layers read the weights of those that they wrap.
        return
    native = model.dtype == default_dtype("cpu", model.dtype)
    on_cpu = all(weight.device.type == "cpu" for weight in model.parameters())
    if on_cpu and native and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available():
        for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
            model.set_submodule(name, _ReorderedLinear(model.get_submodule(name)))
