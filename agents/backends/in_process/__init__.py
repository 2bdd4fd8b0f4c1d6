"""A model in this process, through transformers and the model's own chat template and processor.

`batch` takes requests in and steps them together. For each, `decoding` asks for logits and chooses tokens. A `Runner`
answers those questions: `packed` for many requests in one pass, or `plain` for architectures that it does not know.
"""

from .backend import open_backend

__all__ = ["open_backend"]
