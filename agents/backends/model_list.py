"""A server's list of models, and the name to ask it for."""

from typing import NamedTuple

from pydantic import BaseModel

from .dialects import SGLANG, Dialect


class Listed(BaseModel):
    id: str
    owned_by: str | None = None
    parent: str | None = None
    """The base model of an adapter."""
    max_model_len: int | None = None


class Found(NamedTuple):
    name: str
    window: int | None


class Listing(BaseModel):
    data: list[Listed]

    def find(self, *wanted: str, dialect: Dialect) -> Found | None:
        """The first of the names that is listed."""
        exact = {model.id: model for model in self.data}
        # Gemini lists "models/NAME", Ollama "NAME:latest", and transformers serve may list "NAME@main".
        names = {m.id.removeprefix("models/").removesuffix(":latest").removesuffix("@main"): m for m in self.data}
        names |= {f"{model.parent}:{model.id}": model for model in self.data if model.parent and dialect is SGLANG}
        names |= exact
        name = next((name for name in wanted if name in names), None)
        if name is None:
            return None
        model = names[name]
        base = exact.get(model.parent or "", model)
        if model.parent and dialect is SGLANG:  # Asked for an adapter by its bare name, it plays the base model.
            name = f"{model.parent}:{model.id}"
        return Found(name, model.max_model_len or base.max_model_len)
