"""A smolagents agent plays through MCP. Needs the `serve` extra, `pip install 'smolagents[mcp]'`, and a model server.

python examples/mcp_agent.py runs/smolagents --base-url http://localhost:8080/v1 --model smollm3
"""

import argparse
import os
import sysconfig
from pathlib import Path

from mcp import StdioServerParameters
from smolagents import MCPClient, OpenAIModel, ToolCallingAgent

ROLE = (
    "You play a text game. In each turn, call the tool act exactly once, with one admissible command, and wait for its "
    "result. Give a final answer only when the episode is over."
)
# The built-in templates ask for an answer in tags, which keeps a small model from calling a tool.
VIEW = "{{ observation }}\nAdmissible commands: {{ admissible | join(', ') }}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", help="the run folder")
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--env", default="alfworld_demo")
    parser.add_argument("--episodes", type=int, default=6)
    parser.add_argument("--max-steps", type=int, default=15)
    given = parser.parse_args()

    flags = {"env": given.env, "episodes": given.episodes, "max-steps": given.max_steps, "out": given.out}
    flags |= {"name": f"smolagents with {given.model}", "prompt": VIEW, "history": 0}
    server = StdioServerParameters(
        command=str(Path(sysconfig.get_path("scripts"), "agent-eval")),
        args=["serve", "--mcp", *(f"--{name}={value}" for name, value in flags.items())],
        env=dict(os.environ),
    )
    model = OpenAIModel(given.model, given.base_url, os.environ.get("OPENAI_API_KEY", "none"), max_tokens=200)
    with MCPClient(server, structured_output=False) as offered:
        tools = {tool.name: tool for tool in offered}
        for _ in range(given.episodes):
            agent = ToolCallingAgent([tools["act"]], model, max_steps=given.max_steps)
            agent.prompt_templates["system_prompt"] = ROLE  # The framework's own is long for a small model.
            agent.run(tools["start_episode"]())


if __name__ == "__main__":
    main()
