"""What the calls of a run add up to."""

from collections import Counter
from collections.abc import Iterable

from ...agents.episode import Call


class Usage:
    def __init__(self) -> None:
        self.tokens: Counter[str] = Counter()
        """It has only the kinds that some reply counted."""
        self.paid: Counter[str] = Counter()
        self.served_models: set[str] = set()
        self.providers: set[str] = set()
        self.calls = 0
        self.cache_hits = 0

    def add(self, calls: Iterable[Call]) -> None:
        for call in calls:
            counts = {"prompt": call.prompt_tokens, "completion": call.completion_tokens, "cached": call.cached_tokens}
            counts["reasoning"] = call.reasoning_tokens
            known = {kind: count for kind, count in counts.items() if count is not None}
            self.tokens.update(known)
            self.paid.update({} if call.from_cache else known)
            self.served_models.update([call.served_model] if call.served_model else [])
            self.providers.update([call.provider] if call.provider else [])
            self.calls += 1
            self.cache_hits += call.from_cache
