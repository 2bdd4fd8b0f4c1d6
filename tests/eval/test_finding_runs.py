import csv
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from PIL import ImageColor

from agent_eval.eval import InputError, data_frame, load_run, sweep
from agent_eval.eval.output.report.charts import ARM_COLOURS, LOST, WON
from support.play import cli, flags, play
from support.server import completion, refusal

BASIC = {"model": "random", "env": "basic", "episodes": 2, "max_steps": 3, "frames": False}


def listed(*arguments):
    return [Path(each["folder"]).name for each in json.loads(cli("runs", "--json", *arguments).stdout)]


def test_runs_are_listed_filtered_and_found_as_latest_without_their_episodes(server):
    for name, latency in (("a", 0), ("b", 0), ("c", 4)):
        play(**BASIC, latency=latency, out=f"runs/week/{name}")
    server.respond = lambda _: completion("look", usage={"prompt_tokens": 1000, "completion_tokens": 0})
    priced = {"model": "scripted", "base_url": server.url, "prompt_price": 1, "reply_price": 1}
    sweep(base={**priced, "env": "alfworld_demo", "max_steps": 1, "out": "runs/s"}, axes={"history": [1, 2]})
    assert "s/report.html" in cli("report", "latest").stdout and "history=2" in cli("compare", "latest").stdout
    shutil.copytree("runs/week/a", "runs/broken")
    Path("runs/broken/run.json").write_text("{")
    Path("runs/week/b/summary.json").unlink()
    for file in Path("runs").rglob("episodes.jsonl"):
        file.write_text("damaged\n")
    done = cli("runs")
    assert "runs/broken/run.json is damaged" in done.stderr and done.stdout.count("latency=") == 1
    assert (
        "scripted in alfworld_demo, 2 arms, success 0.0%, complete, 12,000 tokens, cost 0.0120\n  history=1|2"
        in done.stdout
    )
    assert listed() == ["s", "c", "b", "a"] and listed("--last", 1) == listed("--where", "History=2") == ["s"]
    assert listed("--env", "BAS", "--where", "latency=0") == ["b", "a"] and listed("--state", "unfinished") == ["b"]
    assert listed("--until", "2020-01-01") == [] and listed("--since", "2020-01-01", "--model", "scr") == ["s"]
    assert "Did you mean" in cli("runs", "--where", "latncy=4").stderr


@pytest.mark.parametrize(
    ("kinds", "shown"), [(["names"], "(perturbed: names)"), (["none", "goal"], "(several variants)")]
)
def test_a_sweep_of_changed_games_is_not_listed_as_the_usual_ones(kinds, shown):
    sweep(base={"model": "random", "env": "alfworld_demo", "max_steps": 1}, axes={"perturb": kinds})
    assert f"random in alfworld_demo {shown}," in cli("runs").stdout


@pytest.mark.parametrize("env", [("doom", "--max-steps", 2), ("basic", "--max-steps", 3), ("alfworld_demo",)])
def test_a_run_ends_in_at_most_16_lines_of_a_usual_terminal(env, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(
        "--model", "random", "--episodes", 2, "--baselines", "--no-frames", "--out", "run", "--env", *env
    ).stdout.splitlines()
    assert 8 <= len(lines) <= 16 and max(map(len, lines)) <= 80 and lines[-1].endswith("agent-eval report run")
    assert re.search("(?i)expert", "".join(lines))


@pytest.mark.parametrize("settings", [{"prompt": "react"}, {"agent": "vote:2"}, {"keep_chat": True}])
def test_a_dry_run_asks_nothing_and_its_range_holds_the_real_figures(settings, server):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")

    def respond(request):
        count = len(tokenizer.apply_chat_template(request["messages"], add_generation_prompt=True)["input_ids"])
        usage = {"prompt_tokens": count, "completion_tokens": 25}
        return completion("<think>I will look around, to see what is here.</think><action>look</action>", usage=usage)

    server.respond = respond
    settings = {**settings, "model": "scripted", "base_url": server.url, "env": "alfworld_demo", "max_steps": 8}
    settings |= {"prompt_price": 2, "reply_price": 8}
    ranges = json.loads(cli(*flags(settings), "--dry-run", "--json").stdout)["ranges"]
    assert not server.requests and not Path("runs").exists()
    summary = play(**settings).summary
    real = {"requests": summary.calls, "prompt_tokens": summary.tokens.prompt, "cost": summary.token_cost}
    assert all(ranges[name]["least"] <= value <= ranges[name]["most"] for name, value in real.items())
    assert 0.8 < ranges["prompt_tokens"]["likely"] / real["prompt_tokens"] < 1.6


def test_a_data_frame_has_each_episode_step_and_call_and_no_score_for_a_failure(server):
    server.respond = lambda request: refusal(400, "No.") if "pear" in str(request) else completion("look")
    base = {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "max_steps": 2, "out": "s"}
    result = sweep(base=base, axes={"agent": ["single", "vote:3"]})
    episodes, steps, calls = (data_frame(result, rows=rows) for rows in ("episodes", "steps", "calls"))
    assert episodes.groupby("agent")["success"].count().to_dict() == {"single": 5, "vote:3": 5} and len(episodes) == 12
    assert {*episodes["outcome"]} == {"out_of_rounds", "error"} and {"return", "metrics.progress"} <= {*episodes}
    assert (len(steps), len(calls), {*calls["setting.seed"]}) == (20, 40, {0}) and calls["seed"].nunique() > 10
    assert {*map(tuple, steps["call_actions"])} == {(), ("look",) * 3}
    assert len(data_frame("s/agent-single", result.runs["agent=vote:3"])) == 12
    with pytest.raises(InputError, match="rows should be"):
        data_frame("s", rows="rounds")
    assert "agent=vote:3" in result._repr_html_() and "5 of 6" in load_run("s/agent-single")._repr_html_()


def test_a_figure_is_a_column_wide_in_pdf_and_svg_with_the_arms_names_and_its_numbers():
    arms = {"told": {"told_latency": "none"}, "<misled>": {"told_latency": 0}}
    result = sweep(base={**BASIC, "model": "expert", "out": "s"}, axes={"latency": [0, 4]}, arms=arms)
    assert cli("report", "s", "--plots", "figures").returncode == 0
    assert re.search(rb"/MediaBox \[ 0 0 234 ", Path("figures/latency-basic.pdf").read_bytes())
    assert 'width="234pt"' in Path("figures/latency-basic.svg").read_text()
    _, *rows = csv.reader(Path("figures/latency-basic.csv").read_text().splitlines())
    returns = [run.summary.splits["basic"].return_ for run in result.runs.values()]
    assert [row[0] for row in rows] == ["told", "told", "<misled>", "<misled>"]
    assert [[*map(float, row[2:])] for row in rows] == [[each.mean, each.low, each.high] for each in returns]
    assert "&lt;misled&gt;" in result._repr_html_()
    greys = [ImageColor.getcolor(colour, "L") for colour in (*ARM_COLOURS, WON, LOST)]
    assert all(abs(one - other) > 30 for one, other in pairwise(greys))


def test_slips_on_the_command_line_get_the_right_hint_and_a_table_of_everything_fits(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "Did you mean report?" in cli("reprot", "x").stderr.replace("'", "")
    assert "agent-eval sweep" in cli(*flags(BASIC), "--latency", 0, "--latency", 4).stderr
    assert "--hud, --no-hud" in cli("run", "--help").stdout and cli(*flags(BASIC), "--no-hud").returncode == 0
    for seed in (0, 1):
        play(model="explorer", env="alfworld_demo", perturb="names,verbs,places,clutter", seed=seed, out=f"all/{seed}")
    assert cli("export", "all/0", "--out", "all/data").returncode == 0
    done = cli("table", *sorted(Path("all").iterdir()))
    assert done.returncode == 0 and max(map(len, done.stdout.splitlines())) <= 80 and "all/data" in done.stderr
