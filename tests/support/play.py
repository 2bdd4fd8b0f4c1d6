"""Running the product as users do."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from agent_eval.eval import RunConfig, run
from support.forking import can_fork, run_forked

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("agent-eval"))


def play(**settings):
    return run(RunConfig(**settings))


def by_task(result):
    return {episode.task: episode for episode in result.episodes()}


def cli(*arguments):
    command = [COMMAND, *map(str, arguments)]
    if can_fork():
        return run_forked(command)
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def start_cli(*arguments):
    return subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def alive(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, processes))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def game_workers(harness=None):
    """Each leads a process group, and is a fork of its harness's launcher."""
    launchers = (each for each in alive(psutil.Process(harness).children()) if "envs.worker" in str(each.cmdline()))
    return alive(worker for launcher in launchers for worker in launcher.children())
