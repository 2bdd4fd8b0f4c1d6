"""Reading a game's grammar: each action's command and feedback, and the rules that their texts refer to."""

import json
import re
from typing import NamedTuple

from .refusals import excerpt, malformed

_GAP = r"(?:\s++|#[^\n]*+)*+"
_BLOCK = r'"""(?P<block>(?:[^"]++|"(?!""))*+)"""'
_ITEM = re.compile(
    rf"{_GAP}(?:action\b{_GAP}(?P<action>[\w/-]++){_GAP}\{{"
    rf'|(?P<field>template|feedback){_GAP}::{_GAP}"(?P<text>[^"]*+)"{_GAP};'
    rf"|(?P<kind>grammar|pddl){_GAP}::{_GAP}{_BLOCK}{_GAP};"
    rf"|(?P<close>\}})|(?P<end>\Z))"
)


class Rule(NamedTuple):
    condition: str
    text: str


class Wording(NamedTuple):
    template: str
    feedback: str


class Grammar(NamedTuple):
    actions: dict[str, Wording]
    """By the action's name in lower case."""
    rules: dict[str, list[Rule]]
    """A symbol's alternatives, of which the first that applies is taken."""


def read_grammar(source: str) -> Grammar:
    grammar = Grammar({}, {})
    action: str | None = None
    fields: dict[str, str] = {}
    at = 0
    while item := _ITEM.match(source, at):
        field = item["field"] or item["kind"]
        if action is None and item["end"] is not None:
            return grammar
        if action is None and item["action"]:
            action, fields = item["action"], {}
        elif action is None and field == "grammar":
            grammar.rules.update(_rules(item["block"]))
        elif action and field and field not in fields:
            fields[field] = item["text"] or item["block"] or ""
        elif action and item["close"]:
            if not {"template", "feedback"} <= fields.keys():
                raise malformed(f"the action {excerpt(action)} in its grammar needs a template and a feedback")
            grammar.actions[action.lower()] = Wording(fields["template"], fields["feedback"])
            if "grammar" in fields:  # Only inside an action may the JSON have comment lines.
                lines = fields["grammar"].split("\n")
                grammar.rules.update(_rules("\n".join(line for line in lines if not line.lstrip().startswith("#"))))
            action = None
        else:
            break
        at = item.end()
    raise malformed(f"its grammar cannot be read from {excerpt(source[at:].strip() or 'its end')}")


def _rules(block: str) -> dict[str, list[Rule]]:
    try:
        symbols = json.loads(block)
    except (ValueError, RecursionError) as error:
        raise malformed(f"the rules {excerpt(block.strip())} are not valid JSON ({error})") from None
    if not isinstance(symbols, dict) or not all(isinstance(rules, list) for rules in symbols.values()):
        raise malformed(f"the rules {excerpt(block.strip())} should map each symbol to a list")
    return {symbol: [_rule(symbol, rule) for rule in rules] for symbol, rules in symbols.items()}


def _rule(symbol: str, rule: object) -> Rule:
    if isinstance(rule, dict):
        condition, text = rule.get("condition") or "", rule.get("rhs")
        if isinstance(condition, str) and isinstance(text, str):
            return Rule(condition, text)
    raise malformed(f'each rule of {excerpt(symbol)} should have a text as its "rhs", and as its "condition" if any')
