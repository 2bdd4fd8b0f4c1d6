"""Templates that are Python format strings: telling them from Jinja, and rewriting them as Jinja."""

import json
import logging
import re
import string
from collections.abc import Collection, Iterator

from jinja2 import Environment, TemplateSyntaxError

from ..envs.errors import did_you_mean

logger = logging.getLogger(__name__)

_FIELD = re.compile(r"\{ *([^\W\d]\w*+)(?:[.\[!:][^{}\s\"']*+)? *\}")
# A format string doubles its braces too, mostly around JSON, which has a colon, or around one bare word.
_JINJA = re.compile(r"""\{[%#]|\{\{-? [^{}:]*+(?<=[ -])\}\}|["']\.format\(""")
_PRINTED = re.compile(r"(?<!\{)\{\{-?\s*+(\w++)(?!\s*:)")
_LISTS = ("admissible", "buttons")


def is_format_string(source: str, known: Collection[str]) -> bool:
    """Whether it has a `{field}` and nothing that only Jinja would have. `known` are the names with a value."""
    if _JINJA.search(source) or any(name in known for name in _PRINTED.findall(source)):
        return False
    # Of three braces, the innermost belongs to a field.
    return bool(_FIELD.search(source.replace("{{", " ")))


def to_jinja(source: str, name: str, known: Collection[str]) -> str:
    """Jinja that renders what `source.format` would, line for line."""
    if space := re.search(r"[ \t]\n", source.rstrip()):
        logger.warning(
            "%s, line %d: spaces at the end of a line are sent, as Python sends them. Remove any that are stray.",
            *(name, source.count("\n", 0, space.start()) + 1),
        )
    pieces, line = [], 1
    try:
        for literal, field, spec, conversion in string.Formatter().parse(source):
            pieces.append(re.sub(r"\{(?=[{%#]|\Z)", '{{ "{" }}', literal))
            line += literal.count("\n")
            if field is None:
                continue
            variable = re.split(r"[.\[]", field)[0]
            if variable not in known or (variable == "history" and "action_history" not in known):
                problem = (
                    f"unknown field {{{field[:60]}}}.{did_you_mean(variable[:60], set(known) - {variable})} Known: "
                    f"{', '.join(known)}; --var adds your own. To send a brace, double it: {{{{ and }}}}"
                )
                raise TemplateSyntaxError(problem, line, name, name)
            rest = field.removeprefix(variable) + (f"!{conversion}" if conversion else "")
            pieces.append(_jinja_form(variable, rest + (f":{spec}" if spec else "")))
    except ValueError:
        raise TemplateSyntaxError(
            "a brace at or after this line has no partner. To send a brace, double it: {{ and }}", line, name, name
        ) from None
    return "".join(pieces)


def require_no_fields(source: str, name: str, known: Collection[str]) -> None:
    """Jinja would send a `{field}` as it stands. One with an unknown name may be meant for the model to read."""
    fields = list(_loose_fields(source, name))
    for line, field in fields:
        if field[1] in known:
            problem = (
                f"it mixes Jinja with the format field {field[0]}. Write {_jinja_form(field[1], '')}, "
                f"or {{% raw %}}{field[0]}{{% endraw %}} to send it as it stands"
            )
            raise TemplateSyntaxError(problem, line, name, name)
    for line, field in fields[:1]:
        advice = "Write {{ %s }} for a variable, or put {%% raw %%} tags around it."
        logger.warning(f"%s, line %d: %.60s is sent as it stands. {advice}", name, line, field[0], field[1][:60])


def _loose_fields(source: str, name: str) -> Iterator[tuple[int, re.Match[str]]]:
    raw = False
    for line, kind, text in Environment().lex(source, name, name):
        raw = kind == "raw_begin" or (raw and kind != "raw_end")
        if kind == "data" and not raw:
            for number, part in enumerate(text.split("\n"), start=line):
                yield from ((number, field) for field in _FIELD.finditer(part))


def _jinja_form(variable: str, rest: str) -> str:
    """`rest` is what follows the name in its braces, such as `:.2f`."""
    if rest:
        return f"{{{{ {json.dumps(f'{{0{rest}}}', ensure_ascii=False)}.format({variable}) }}}}"
    if variable == "examples":
        return "{{ examples | join }}"
    if variable in _LISTS:
        return f'{{{{ {variable} | join(", ") }}}}'
    return f"{{{{ {'action_history' if variable == 'history' else variable} }}}}"
