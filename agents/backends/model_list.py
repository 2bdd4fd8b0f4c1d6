"""A server's list of models, and the name to ask it for."""

import re
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, JsonValue

from .dialects import SGLANG, Dialect

_VERSION = re.compile(r"[-@:](latest|main|\d{4}-\d\d-\d\d|\d{8})$")


class _Architecture(BaseModel):
    input_modalities: list[str] = []


class _Described(BaseModel):
    name: str = ""
    capabilities: list[str] = []


class Listed(BaseModel):
    id: str
    owned_by: str | None = None
    parent: str | None = None
    """The base model of an adapter."""
    root: JsonValue = None
    """The path or Hub id of its weights, from vLLM and SGLang."""
    max_model_len: int | None = None
    architecture: Annotated[_Architecture | JsonValue, Field(union_mode="left_to_right")] = None
    """From OpenRouter."""


class Found(NamedTuple):
    name: str
    window: int | None
    weights: str | None


class Listing(BaseModel):
    data: list[Listed]
    models: Annotated[list[_Described] | JsonValue, Field(union_mode="left_to_right")] = None
    """From llama.cpp."""

    def reads_only_text(self, name: str) -> bool:
        for model in self.data:
            if model.id == name and isinstance(model.architecture, _Architecture):
                return model.architecture.input_modalities == ["text"]
        described = self.models if isinstance(self.models, list) else []
        return _Described(name=name, capabilities=["completion"]) in described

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
        roots = dict.fromkeys(str(each.root) for each in (base, model) if each.root)
        return Found(name, model.max_model_len or base.max_model_len, " + ".join(roots) or None)

    def is_another(self, asked: str, answered: str, dialect: Dialect) -> bool:
        """Whether a reply's name is that of another listed model, and no alias or version of the one asked for."""
        ours, theirs = (self.find(name, dialect=dialect) for name in (asked, answered))
        if not theirs or (ours and (ours.name == theirs.name or (ours.weights and ours.weights == theirs.weights))):
            return False
        return _VERSION.sub("", asked.removeprefix("models/")) != _VERSION.sub("", answered.removeprefix("models/"))
