"""The versions that run a model under vLLM, which may be in another environment than ours."""

import asyncio
import subprocess
from pathlib import Path

PACKAGES = ("vllm", "torch", "transformers")
_PRINT_VERSIONS = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"


async def served_versions(executable: str, vllm_version: str) -> dict[str, str]:
    """vLLM states only its own version. The Python beside its command is asked for the others.

    They are left out unless that Python has this very vLLM, because the command may be a script that starts another.
    """
    folder = Path(executable).resolve().parent
    command = [folder / "python3", "-c", _PRINT_VERSIONS, *PACKAGES]
    try:
        # `-c` looks for packages in the working folder, as the command does in its own.
        done = await asyncio.to_thread(subprocess.run, command, cwd=folder, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return {"vllm": vllm_version}
    found = dict(zip(PACKAGES, done.stdout.split(), strict=False))
    same = found.get("vllm", "").partition("+")[0] == vllm_version.partition("+")[0]
    return (found if same else {}) | {"vllm": vllm_version}
