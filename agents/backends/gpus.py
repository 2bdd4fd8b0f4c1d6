"""The machine's GPUs."""

import os
import shutil
import subprocess


def nvidia_gpus() -> list[str]:
    """Asks the driver, because torch takes seconds to import and may be in vLLM's environment only."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return [line.partition(" (UUID")[0] for line in listing.splitlines() if line.startswith("GPU")]
