"""A real local Ray."""

import threading
from pathlib import Path

import psutil
import pytest

from agent_eval.eval import InputError, load_run
from agent_eval.eval.play.cluster import worker_count
from support.play import alive, cli, play, start_cli, wait_for
from support.server import completion

SETTINGS = {"model": "scripted", "env": "deadly_corridor", "episodes": 6, "max_steps": 4, "concurrency": 4}


def outcomes(run):
    kept = {"task", "status", "return_", "steps"}
    timeless = {"steps": {"__all__": {"model_s": True, "calls": {"__all__": {"model_s"}}}}}
    return sorted((e.model_dump(include=kept, exclude=timeless) for e in run.episodes()), key=lambda e: e["task"])


def frames(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("frames/*/*/*")}


def test_a_worker_killed_midway_changes_nothing_in_the_folder(server):
    killed = threading.Event()

    def respond(request):
        if len(server.requests) > 8:
            killed.wait(120)
        return completion(str(request["seed"] % 54))

    server.respond = respond
    flags = [part for name, value in SETTINGS.items() for part in (f"--{name.replace('_', '-')}", value)]
    with start_cli(*flags, "--base-url", server.url, "--ray", "local", "--ray-workers", 2, "--out", "out") as driver:
        wait_for(lambda: len(server.requests) >= 12 or driver.poll() is not None, timeout_s=300)
        children = psutil.Process(driver.pid).children(recursive=True)
        workers = [child for child in alive(children) if "ray::EpisodeWorker" in " ".join(child.cmdline())]
        assert len(workers) == 2
        workers[0].kill()
        killed.set()
        errors = driver.communicate()[1]
    assert driver.returncode == 0, errors
    assert 24 < len(server.requests) <= 24 + 4, "only the requests in flight are made again"
    wait_for(lambda: not alive(children))
    here = play(**SETTINGS, base_url=server.url)
    assert outcomes(load_run("out")) == outcomes(here) and load_run("out").summary.splits == here.summary.splits
    assert frames("out") == frames(here.folder) and len(frames("out")) == 24


def test_timed_modes_are_refused_on_a_cluster():
    done = cli("--model", "random", "--env", "deadly_corridor", "--ray", "local", "--latency", "measured")
    assert done.returncode == 2 and "does not go with --ray" in done.stderr


def test_ray_client_is_refused_at_the_start():
    with pytest.raises(InputError, match="ray job submit"):
        play(model="random", env="alfworld_demo", ray="ray://127.0.0.1:1")


@pytest.mark.parametrize(("gpus", "wanted", "count"), [(4, None, 2), (3, None, 2), (8, None, None), (2, 5, None)])
def test_a_workers_gpus_are_all_on_one_node(gpus, wanted, count):
    if count:
        assert worker_count([4, 4], gpus, wanted) == count
    else:
        with pytest.raises(InputError, match="all on one node"):
            worker_count([4, 4], gpus, wanted)
