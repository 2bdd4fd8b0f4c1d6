"""A model's own chat template, with a fixed date. Llama 3's and SmolLM3's write today's into every prompt."""

import json
import re
from datetime import date

from pydantic import JsonValue

DATE = date(2026, 1, 1)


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
