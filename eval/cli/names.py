"""`agent-eval list`."""

from ...agents.aliases import ALIASES
from ...agents.catalog import AGENTS, installed_agents
from ...agents.memory.catalog import MEMORIES
from ...agents.player import BASELINES
from ...envs.built_in import BENCHMARKS, ENVS
from ...envs.registry import installed_envs
from ...envs.terminal import print_section, say, stdout
from ..studies.protocols import BUILT_IN, FOLDER, read_protocol


def list_names() -> int:
    """List the model aliases, baselines, agents, environments and protocols."""
    aliases = ((name, alias.id, "text and images" if alias.vision else "text") for name, alias in ALIASES.items())
    print_section("Models (--model also takes a Hugging Face id, a folder or a served name)", aliases)
    print_section("Baselines (--model)", BASELINES.items())
    print_section("Your own policy (--model)", [("python:MODULE:FACTORY", "See docs/guides/your-own.md")])
    agents = AGENTS | {name: f"From {point}" for name, point in installed_agents().items()}
    print_section("Agents (--agent)", agents.items())
    print_section("Memories (--memory)", MEMORIES.items())
    envs = {name: entry.description for name, entry in ENVS.items()}
    envs |= {name: f"From {point}" for name, point in installed_envs().items()}
    envs["python:MODULE:CLASS"] = "Your own, from a file in the working folder; see docs/guides/your-own.md"
    print_section("Environments (--env)", envs.items())
    print_section("Protocols (--protocol)", ((name, _about_protocol(name)) for name in BUILT_IN))
    print_section("Benchmarks (agent-eval score)", [(", ".join(BENCHMARKS),)])
    stdout.print("The template react (--prompt react) is a chat of our own, and not the protocol react.")
    say(f"To make a protocol of your own, copy one from {FOLDER}")
    return 0


def _about_protocol(name: str) -> str:
    protocol, _ = read_protocol(name)
    lines = [protocol.description]
    for row in protocol.published:
        scores = ", ".join(f"{score:g}% {split.rpartition('_')[2]}" for split, score in row.success.items())
        lines.append(f"Published: {row.model} {scores}")
    return "\n".join(lines)
