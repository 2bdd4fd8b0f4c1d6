"""The two wordings. ALFWorld 0.4.0 changed the put command and the arrival sentence, and added `help`."""

import re

_OLD_PUT = "put {o} in/on {r}"
_TO_OLD = {
    '"move {o} to {r}"': f'"{_OLD_PUT}"',
    "You move the {o.name} to the {r.name}.": "You put the {o.name} in/on the {r.name}.",
    "You arrive at {r.name}.": "You arrive at {lend.name}.",
}
_HELP_IN_GRAMMAR = re.compile(r"""action\s+help\s*\{(?:"[^"]*+"|[^"}])*+\}""")


def is_old(grammar: str) -> bool:
    return _OLD_PUT in grammar


def in_old_wording(domain: str, grammar: str) -> tuple[str, str]:
    """A game that has it already stays as it is."""
    for new, old in _TO_OLD.items():
        grammar = grammar.replace(new, old)
    return _without_help(domain), _HELP_IN_GRAMMAR.sub("", grammar)


def _without_help(domain: str) -> str:
    if not (action := re.search(r"\(:action\s+help\s", domain)):
        return domain
    depth = 0
    for bracket in re.compile(r"[()]").finditer(domain, action.start()):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return domain[: action.start()] + domain[bracket.end() :]
    return domain


def put_wording(grammar: str) -> dict[str, str]:
    """A game's put command and its answer, each with `{o}` and `{r}`."""
    command = re.search(r'action\s+PutObject\s*\{\s*template\s*::\s*"([^"]*)"', grammar)
    feedback = re.search(r'"PutObject\.feedback"\s*:\s*\[\s*\{\s*"rhs"\s*:\s*"([^"]*)"', grammar)
    return {
        "put_command": command[1] if command else "",
        "put_feedback": feedback[1].replace(".name}", "}") if feedback else "",
    }
