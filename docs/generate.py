"""Writes the command line's help and `reference/commands.md` from the commands and the fields of the settings.

python docs/generate.py
"""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from cyclopts import Argument

from agent_eval.agents import settings as of_agents
from agent_eval.envs import settings as of_worlds
from agent_eval.eval import config
from agent_eval.eval.cli.app import app
from agent_eval.eval.cli.entry import HELP
from agent_eval.prompts.settings import PromptSettings

WIDTH, NAMES_WIDTH = 80, 26
SUBJECTS = {
    "Player": (of_agents.PlayerChoice, of_agents.AgentChoice),
    "Memory": (of_agents.MemorySettings,),
    "Tasks": (of_worlds.TaskSettings,),
    "The run": (config.LoopSettings,),
    "Prompt": (PromptSettings,),
    "Sampling and parsing": (of_agents.SamplingSettings,),
    "Games with a clock": (of_worlds.RealTimeSettings,),
    "ALFWorld": (of_worlds.GameListSettings,),
    "Back end": (of_agents.BackendSettings,),
    "Spending": (config.SpendingSettings,),
    "Ray and dashboards": (config.ClusterSettings, config.DashboardSettings),
}
COMMANDS = {
    "Play": {
        "run": "Play episodes and record them (the default)",
        "resume": "Play what is missing or failed in a run",
        "sweep": "Compare a grid of settings on the same tasks",
        "serve": "Let an outside agent play, over MCP or OpenEnv",
        "play": "Play yourself, in a browser",
        "optimize": "Search for a better prompt, and test it",
    },
    "Read the results": {
        "runs": "List runs and sweeps, newest first",
        "report": "Write a page that shows why episodes failed",
        "compare": "Test whether runs differ from a baseline",
        "table": "Make a paper's table",
        "score": "Score runs on a benchmark",
        "replay": "Check a run, and make a video or a transcript",
        "fit-latency": "Fit the token clock to a run's times",
        "export": "Turn episodes into training data",
    },
    "Look things up": {
        "list": "Models, baselines, agents, environments and protocols",
        "prompts": "The templates, and the requests that they make",
        "parse": "How a reply is read as an action",
    },
    "Set up": {
        "doctor": "Check this machine and a server",
        "data": "Download and check the ALFWorld games",
        "fetch": "Download a paper's own prompt",
        "check-engine": "Compare the two ALFWorld engines",
        "completion": "Print a script for shell completion",
    },
}
OPENING = """\
Usage: agent-eval [COMMAND] FLAGS

Evaluate a language or vision-language model as an agent in ViZDoom or ALFWorld.

Examples
  agent-eval --model qwen --env deadly_corridor
  agent-eval --model random --env alfworld_demo --baselines --out runs/first
  agent-eval --model NAME --env alfworld --base-url http://localhost:8000/v1
  agent-eval sweep --model qwen --env basic --latency 0 --latency 4
  agent-eval report runs/first
"""
CLOSING = "For a command's flags, run: agent-eval COMMAND --help\nFor the version, run: agent-eval --version\n"
WITH_THE_FLAGS_OF_RUN = ("sweep", "optimize")


class Flag(NamedTuple):
    name: str
    about: str


def described(argument: Argument) -> Flag:
    field, about = argument.field_info, " ".join((argument.parameter.help or "").split())
    choices, named = argument.get_choices(force=True), [name for name in argument.names if name.startswith("--")]
    if choices and not all(re.search(rf"\b{choice}\b", about) for choice in choices):
        about += f" Choices: {', '.join(choices)}."
    stated = isinstance(field.default, str | int | float) and not isinstance(field.default, bool)
    if stated and field.default != "default" and "default" not in about.lower():
        about += f" Default {field.default}."
    if not named:
        name = field.name.upper() + "..." * (field.kind is field.VAR_POSITIONAL)
        return Flag(f"[{name}]" if field.default is None else name, about)
    if argument.is_flag() or argument.hint == tuple[bool, ...] or bool in get_args(argument.hint):
        names = (
            named[:1]
            if field.default is False and "By default" not in about
            else [named[0], named[0].replace("--", "--no-", 1)]
        )
        return Flag(", ".join(names), about + " On by default." * (field.default is True))
    return Flag(f"{named[0]} VALUE", about + " Required." * (argument.required and field.name != "env"))


def flags_of(command: str) -> dict[str, list[Flag]]:
    """By subject. The flags of a run are listed once, except where a command takes only some of them."""
    subjects = {name: title for title, groups in SUBJECTS.items() for group in groups for name in group.model_fields}
    found: dict[str, list[Flag]] = defaultdict(list)
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter, parse_docstring=True)
    for argument in arguments.filter_by(show=True):
        of_a_run = argument.keys and argument.field_info.name in subjects and command != "export"
        if not (of_a_run and command in WITH_THE_FLAGS_OF_RUN):
            own = "With a configuration" if "With a configuration" in str(argument.parameter.group) else "Arguments"
            found[subjects[argument.field_info.name] if of_a_run else own].append(described(argument))
    if command == "run":
        found["Output"] = found.pop("Arguments")
    return {title: found[title] for title in ("Arguments", *SUBJECTS, *found) if title in found}


def about(command: str) -> list[str]:
    text = (inspect.getdoc(app[command].default_command) or "").partition("Args:")[0].strip()
    more = ["It also takes the flags of `agent-eval run`."] * (command in WITH_THE_FLAGS_OF_RUN)
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")] + more


def usage(command: str) -> str:
    flags = [flag.name for each in flags_of(command).values() for flag in each]
    places = [name for name in flags if not name.startswith("-")]
    return " ".join(["agent-eval", command, *places, *["[FLAGS]"] * (len(places) < len(flags))])


def listed(title: str, entries: Sequence[tuple[str, str]], indent: int) -> str:
    lines = [title]
    for name, text in entries:
        first = f"  {name}  ".ljust(indent)
        if len(first) > indent:
            lines.append(first.rstrip())
            first = " " * indent
        lines += textwrap.wrap(
            text, WIDTH, initial_indent=first, subsequent_indent=" " * indent, break_on_hyphens=False
        )
    return "\n".join(lines) + "\n"


def help_page(command: str) -> str:
    paragraphs = [textwrap.fill(paragraph, WIDTH, break_on_hyphens=False) + "\n" for paragraph in about(command)]
    groups = [listed(title, flags, NAMES_WIDTH) for title, flags in flags_of(command).items()]
    return "\n".join([f"Usage: {usage(command)}\n", *paragraphs, *groups])


def reference() -> Iterator[str]:
    yield "# Commands and settings\n"
    yield "<!-- Written by docs/generate.py. Change the fields' docstrings, and run that. -->\n"
    yield "Each flag of `run` is also a field of `RunConfig`, and a key of a sweep or a protocol, with `_` for `-`.\n"
    yield "`agent-eval COMMAND --help` explains the flags of the other commands.\n"
    yield "| Command | Does | Its own flags |\n|---|---|---|"
    for command, does in ((name, does) for group in COMMANDS.values() for name, does in group.items()):
        own = [
            flag.name.split()[0].rstrip(",")
            for title, flags in flags_of(command).items()
            if title not in SUBJECTS
            for flag in flags
        ]
        form = usage(command).removesuffix(" [FLAGS]").removeprefix("agent-eval ")
        yield f"| `{form}` | {does} | {' '.join(f'`{name}`' for name in own if name[0] == '-')} |"
    yield ""
    for title, flags in flags_of("run").items():
        rows = "".join(f"| `{name.removesuffix(' VALUE')}` | {escaped(text)} |\n" for name, text in flags)
        yield f"## {title}\n\n| Flag | Meaning |\n|---|---|\n{rows}"


def escaped(text: str) -> str:
    return re.sub(r"[<|$]", r"\\\g<0>", text)


def pages() -> dict[Path, str]:
    commands = [name for group in COMMANDS.values() for name in group]
    assert {name for name in app if not name.startswith("-")} == set(commands), "COMMANDS should list every command"
    overview = [OPENING, *(listed(title, list(group.items()), 16) for title, group in COMMANDS.items()), CLOSING]
    return {
        HELP / "agent-eval.txt": "\n".join(overview),
        **{HELP / f"{command}.txt": help_page(command) for command in commands},
        Path(__file__).with_name("reference") / "commands.md": "\n".join(reference()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="ascii")
