"""Finding a model's own chat template, learning what it does, and fixing the date that it writes."""

import json
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path

from pydantic import JsonValue

from ...envs.errors import InputError
from ...prompts.messages import Message

DATE = date(2026, 1, 1)
"""Llama 3's and SmolLM3's templates would write today's into every prompt."""
SAID = "PLACEHOLDER"
ANSWERED = (Message("user", ("?",)), Message("assistant", (SAID,)), Message("user", ("!",)))
WITH_A_CALL = (
    Message("user", ("?",)),
    Message("assistant", (), (json.dumps({"name": "act", "arguments": {"action": SAID}}),)),
    Message("tool", ("!",)),
)


def end_of_turn(rendered: str) -> str | None:
    """The marker that follows the assistant's words, in what a template makes of `ANSWERED`."""
    marker = re.match(r"\s*(<[^\s<>]+>)", rendered.partition(SAID)[2])
    return marker and marker[1]


def drops_calls(rendered: str | None) -> bool:
    """Whether a template leaves a model's earlier calls out of `WITH_A_CALL`, as SmolLM3's does."""
    return rendered is not None and SAID not in rendered


def find_template(locate: Callable[[str], Path | None], vision: bool) -> str | None:
    """From the files that transformers would read, in its order. `locate` gives the path of a model's file."""
    for_processors = ("processor_config.json", "chat_template.json") if vision else ()
    for name in (*for_processors, "chat_template.jinja", "tokenizer_config.json"):
        if not ((file := locate(name)) and file.is_file()):
            continue
        try:
            text = file.read_text(encoding="utf-8")
            found = text if file.suffix == ".jinja" else json.loads(text).get("chat_template")
            if isinstance(found, list):
                found = {each["name"]: each["template"] for each in found}
        except (OSError, ValueError, AttributeError, LookupError, TypeError):
            raise InputError(f"Cannot read a chat template from {file}. Save or download the file again.") from None
        if template := default_template(found):
            return template
    return None


def default_template(templates: str | dict[str, str] | None) -> str | None:
    """A model may have several by name, such as one for tools."""
    return templates.get("default") if isinstance(templates, dict) else templates


def no_chat_template(model: str) -> str:
    return f"{model} has no chat template. Use its instruction-tuned version, or --completions."


def no_thinking_switch(model: str) -> str:
    return (
        f"The chat template of {model} has no switch for thinking, so --thinking and --no-thinking would change "
        "nothing. Leave that flag out, or choose a model that has one."
    )


def require_tools(template: str | None, model: str) -> None:
    """A template that never reads its variable `tools` would drop them without a word."""
    if not re.search(r"\{[{%][^}]*\btools\b", template or ""):
        raise InputError(
            f"The chat template of {model} has no place for tools, so the model would not see them. "
            "Choose a model that was trained to call tools, or another --agent."
        )


def reads_date(template: str) -> bool:
    """`strftime_now` is the only clock that transformers gives to a template."""
    return bool(re.search(r"\bstrftime_now\s*\(", template))


def date_details(template: str) -> dict[str, JsonValue]:
    """For `PlayerInfo.details`."""
    return {"chat_template_date": DATE.isoformat()} if reads_date(template) else {}


def with_fixed_date(template: str) -> str:
    """The template with its clock stopped at the start of `DATE`. It is still plain Jinja, so a server can load it."""
    if not reads_date(template):
        return template
    directives = sorted(set(re.findall("%-?[A-Za-z]", template)))
    filters = "".join(f' | replace("{each}", {json.dumps(DATE.strftime(each))})' for each in directives)
    # A macro hides the global function of its name. `trim_blocks` drops the line break after it.
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n" + template
