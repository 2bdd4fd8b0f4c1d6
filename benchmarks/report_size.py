"""Writes and opens the report of 395 and of 3,950 ALFWorld episodes. Needs chromium on PATH.

Each episode has 30 rounds of a real demo game. Its replies are made up: 375 words, about 500 tokens, drawn at random
from the manual.
"""

import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from agent_eval.eval import Run, RunConfig, run
from agent_eval.prompts.messages import RecordedMessage

COUNTS = (395, 3950)
WORDS = re.findall(r"[A-Za-z]+", " ".join(p.read_text() for p in sorted(Path(__file__).parents[1].glob("docs/*.md"))))


def enlarge(played: Run, count: int, folder: Path) -> None:
    rng, lost = random.Random(0), next(episode for episode in played.episodes() if episode.rounds == 30)
    tasks = [played.manifest.tasks[0].model_copy(update={"id": f"game-{index}"}) for index in range(count)]
    folder.mkdir()
    (folder / "run.json").write_text(played.manifest.model_copy(update={"tasks": tasks}).model_dump_json())
    with (folder / "episodes.jsonl").open("w") as lines:
        for lost.task in (task.id for task in tasks):
            for step in lost.steps:
                step.reasoning = " ".join(rng.choices(WORDS, k=375))
                step.reply = f"<think>{step.reasoning}</think><action>{step.action}</action>"
                step.request = [RecordedMessage(role="user", parts=[f"{step.observation}\n{step.admissible}"])]
            print(lost.model_dump_json(), file=lines)


def write(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    command = subprocess.Popen([Path(sys.executable).with_name("agent-eval"), "report", folder], stdout=sys.stderr)
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0
    return {
        "episodes.jsonl (MB)": (folder / "episodes.jsonl").stat().st_size / 1e6,
        "The page (MB)": (folder / "report.html").stat().st_size / 1e6,
        "Writing it (s)": time.perf_counter() - started,
        "Peak memory of that (MB)": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    }


def visit(browser: Browser, folder: Path, count: int) -> dict[str, float]:
    with browser.new_page() as page:
        page.goto((folder / "report.html").as_uri())
        page.wait_for_function("() => performance.getEntriesByName('first-contentful-paint').length")
        return page.evaluate(
            """async (task) => {
              const until = async (address, selector) => {
                const started = performance.now();
                location.hash = address;
                do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
                return (performance.now() - started) / 1000;
              };
              return {
                "Overview shown (s)": performance.getEntriesByName("first-contentful-paint")[0].startTime / 1000,
                "All loaded (s)": performance.getEntriesByType("navigation")[0].domComplete / 1000,
                "Then the list (s)": await until("episodes?outcome=lost", ".list a"),
                "Then an episode (s)": await until(`episode?task=${task}`, ".reasoning"),
              };
            }""",
            f"game-{count - 1}",
        )


if __name__ == "__main__":
    results = []
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        played = run(RunConfig(model="random", env="alfworld_demo", out=Path(scratch, "played")))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in COUNTS:
            enlarge(played, count, folder := Path(scratch, str(count)))
            written = write(folder)
            visits = [visit(browser, folder, count) for _ in range(3)]
            results.append(written | {name: median(times[name] for times in visits) for name in visits[0]})
    small, large = results
    print(f"| | {COUNTS[0]:,} episodes | {COUNTS[1]:,} episodes | Ratio |\n|---|--:|--:|--:|")
    for name in small:
        form = ".2f" if name.endswith("(s)") else ".0f"
        print(f"| {name} | {small[name]:{form}} | {large[name]:{form}} | {large[name] / small[name]:.1f} |")
