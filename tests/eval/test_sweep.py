import json
from pathlib import Path

import pytest

from agent_eval.eval import InputError, load_run, sweep
from agent_eval.eval.record.fingerprint import fingerprint
from agent_eval.eval.studies.sweeps.grid import make_grid
from support.play import alive, cli, flags, game_workers, play, start_cli, wait_for
from support.server import ScriptedServer, completion, refusal, text_of

DOOM = {"env": "deadly_corridor", "episodes": 2, "max_steps": 2}
TEXT = {"env": "alfworld_demo", "episodes": 2, "max_steps": 1}


def scripted(server, world=TEXT, **settings):
    return {"model": "scripted", "base_url": server.url, "out": "out", **world, **settings}


def lines(run):
    return sorted((episode.task, episode.repeat, episode.status) for episode in run.episodes())


def test_it_finds_the_prompt_that_plays_better_and_nothing_between_two_copies(server):
    def respond(request):
        skill = 0.95 if "latency" in text_of(request) else 0.2
        return completion("MOVE_FORWARD" if request["seed"] % 100 < 100 * skill else "NOOP")

    server.respond = respond
    flags = "--env deadly_corridor --episodes 20 --max-steps 10 --frame-skip 20 --skill 1 --no-frames --out out".split()  # noqa: SIM905
    prompts = ("--prompt", "base", "--prompt", "mixed", "--prompt", "base")
    done = cli("sweep", "--model", "scripted", "--base-url", server.url, *flags, *prompts, "--json")
    outcomes = {contrast["arm"]: contrast["outcome"] for contrast in json.loads(done.stdout)["contrasts"]}
    assert outcomes == {"prompt=mixed": "better", "prompt=base (2)": "no_difference"} and done.returncode == 0
    asked = len(server.requests)
    again = cli("sweep", "--model", "scripted", "--base-url", server.url, *flags, *prompts)
    assert len(server.requests) == asked and "better" in again.stdout and "0 episodes to play" in again.stderr


def test_each_arm_is_an_ordinary_run_on_the_same_tasks_and_seeds(server):
    result = sweep(base=scripted(server), axes={"temperature": [0, 1], "prompt": ["default", "action_only"]})
    assert list(result.runs) == [f"temperature={t}, prompt={p}" for t in (0.0, 1.0) for p in ("default", "action_only")]
    seeds = [sorted((e.task, e.steps[0].seed) for e in run.episodes()) for run in result.runs.values()]
    assert seeds == [seeds[0]] * 4 and len(seeds[0]) == 2
    last = load_run("out/temperature-1.0_prompt-action_only")
    alone = play(**scripted(server, temperature=1, prompt="action_only", out="alone"))
    assert last.summary.splits == alone.summary.splits and fingerprint(last.manifest) == fingerprint(alone.manifest)
    assert [request["temperature"] for request in server.requests[:8]] == [0] * 4 + [1] * 4


def test_running_it_again_plays_only_what_is_missing(server):
    def requests_for(base, **axes):
        before = len(server.requests)
        result = sweep(base=scripted(server, **base), axes=axes)
        return len(server.requests) - before, result

    server.queued = [refusal(400, "odd")]
    count, result = requests_for({}, history=[0, 1])
    assert (count, result.complete, result.comparison.complete) == (4, False, False)
    with (result.runs["history=1"].folder / "episodes.jsonl").open("rb+") as file:
        file.truncate(file.seek(-20, 2))
    count, result = requests_for({}, history=[0, 1])
    assert (count, result.complete) == (2, True)
    assert requests_for({}, history=[2, 0, 1])[0] == 2
    assert requests_for({"episodes": 3}, history=[2, 0, 1])[0] == 3
    assert requests_for({"episodes": 3}, history=[0, 1], prompt=["default", "action_only"])[0] == 6
    count, result = requests_for({"episodes": 3, "repeats": 2}, history=[0])
    assert count == 3 and lines(result.runs["history=0"]) == lines(
        play(**scripted(server, episodes=3, repeats=2, out=None))
    )
    assert json.loads(Path("out/history-0/summary.json").read_text())["scored"] == 6


def test_an_edited_template_or_script_is_played_afresh_and_the_old_run_is_kept(server):
    for version in ("one", "two", "one"):
        Path("mine.jinja").write_text(version + "{{ observation }}")
        Path("script.txt").write_text(version)
        arms = {"model": {"prompt": "mine.jinja"}, "script": {"model": "script:script.txt"}}
        runs = sweep(base=scripted(server), arms=arms).runs
        assert runs["model"].manifest.template.source[:3] == next(runs["script"].episodes()).steps[0].action == version
    assert len(server.requests) == 4 and len(list(Path("out").glob("*/run.json"))) == 4


def test_a_server_may_move_but_two_servers_are_never_taken_for_each_other(server):
    sweep(base=scripted(server), axes={"history": [0, 1]})
    with ScriptedServer() as other:
        sweep(base=scripted(other, episodes=3), axes={"history": [0, 1]})
        assert len(other.requests) == 2
        sweep(base=scripted(server, episodes=3, history=0), axes={"base_url": [server.url, f"{other.url}?key=secret"]})
        assert (len(server.requests), len(other.requests)) == (4 + 3, 2 + 3)
    assert "secret" not in Path("out/sweep.json").read_text() + str(list(Path("out").iterdir()))


def test_a_model_is_loaded_once_for_all_its_arms(tiny_qwen, caplog):
    caplog.set_level("INFO")
    base = {**TEXT, "backend": "transformers", "max_tokens": 2, "prompt": "action_only"}
    result = sweep(base=base, axes={"decode": ["free", "constrained"], "model": [str(tiny_qwen), "random"]})
    assert result.complete and caplog.text.count("Loading ") == 1
    parsed = [next(run.episodes()).steps[0].parsed_by for run in result.runs.values()]
    assert parsed[1:] == ["baseline", "constrained", "baseline"] and parsed[0] != "constrained"


def test_each_block_is_left_out_in_turn(server):
    runs = sweep(base=scripted(server, prompt="no_admissible", episodes=1), each_block=True).runs
    blocks = ["role", "format", "task", "progress", "history", "observation", "question"]
    assert list(runs) == ["base", *(f"without {block}" for block in blocks)]
    sent = dict(zip(runs, map(text_of, server.requests), strict=True))
    assert "Steps taken" in sent["base"] and sent["without progress"] == sent["base"].replace(
        "Steps taken so far: 0\n", ""
    )


TOML = """
[base]
model = "scripted"
env = "alfworld_demo"
max-steps = 1
prompt = "mine.jinja"

[axes]
var.tone = ["calm", "bold"]

[arms.short]
history = 0

[arms.long]
history = 5
"""
YAML = """
base: {model: scripted, env: alfworld_demo, max_steps: 1, prompt: mine.jinja}
axes:
  var:
    tone: [calm, bold]
arms:
  short: {history: 0}
  long: {history: 5}
"""


@pytest.mark.parametrize(("name", "text"), [("a.toml", TOML), ("a.YML", "\ufeff" + YAML.replace("\n", " \r\n"))])
def test_a_file_crosses_its_arms_with_its_axes_and_flags_override_it(name, text, server):
    Path("study").mkdir()
    Path("study", name).write_bytes(text.encode())
    Path("study/mine.jinja").write_text("Be {{ tone }}.{{ history }}")
    assert cli("sweep", f"study/{name}", "--base-url", server.url, "--episodes", 1).returncode == 0
    arms = json.loads(Path("runs/a/sweep.json").read_text())["arms"]
    assert [arm["name"] for arm in arms] == [f"{a}, tone={t}" for a in ("short", "long") for t in ("calm", "bold")]
    assert arms[3]["settings"] == {"history": 5, "var.tone": "bold"}
    assert list(map(text_of, server.requests)) == ["Be calm.[]", "Be bold.[]"] * 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("history = 5", "histroy = 5", r"a.toml, line 15: unknown key arms.long.histroy. Did you mean 'history'\?"),
        ("[axes]", "[axis]", r"line 8: unknown key axis. Did you mean 'axes'\?"),
        ("history = 5", "history = -1", "a.toml: arms.long.history should be greater than or equal to 0"),
        ("history = 5", 'prompt = "bad.jinja"', "Arm long, tone=calm: Template bad.jinja, line 1: unknown variable"),
        ("history = 5", "seed = 5", "all arms play the same tasks"),
        ("history = 5", 'var.tone = "odd"', "var.tone is an axis, and is also set in the arm 'long'"),
        ("history = 5", 'decode = "score"', "Arm long, tone=calm: --decode score needs"),
        ('["calm", "bold"]', '"calm"', "axes.var.tone should be a valid list"),
        ('["calm", "bold"]', str(list(range(501))), "1,002 arms, and the limit is 1,000"),
        ('model = "scripted"', "", "base.model is required"),
        ("[base]", "[base", "cannot be read: .* line 2"),
    ],
)
def test_a_fault_in_any_arm_is_found_before_anything_is_played(old, new, message, server):
    Path("a.toml").write_text(TOML.replace(old, new))
    Path("mine.jinja").write_text("{{ tone }}{{ history }}")
    Path("bad.jinja").write_text("{{ tone }}{{ tsak }}")
    with pytest.raises(InputError, match=message):
        sweep("a.toml", base={"base_url": server.url})
    assert not server.requests and not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arms:\n  a: {history: 0}\n  a: {history: 1}", "duplicate key"),
        (
            "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over 100,000 values",
        ),
        ("[" * 5000, "cannot be read"),
        ("- 1", "should hold keys"),
    ],
)
def test_yaml_that_would_mislead_or_explode_is_refused(text, message):
    Path("a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        sweep("a.yaml")


def test_a_dry_run_shows_arms_episodes_and_tokens_and_asks_no_model(server):
    flags = ("--env", "deadly_corridor", "--prompt", "frames", "--history", 0, "--history", 3, "--hud", "--no-hud")
    done = cli("sweep", "--model", "scripted", "--base-url", server.url, *flags, "--dry-run", "--json")
    arms = {arm["name"]: arm for arm in json.loads(done.stdout)["arms"]}
    assert len(arms) == 4 and {arm["to_play"] for arm in arms.values()} == {10}
    few, many = (arms[f"hud=false, history={count}"] for count in (0, 3))
    assert 0 < 2 * few["prompt_tokens"] < many["prompt_tokens"] and few["most_reply_tokens"] == 10 * 2000 * 512
    assert not server.requests and not Path("runs").exists()
    assert cli("sweep", "--model", "x", "--base-url", "http://127.0.0.1:1/v1", *flags, "--dry-run").returncode == 0


def arm_names(base=(), axes=(), arms=()):
    grid = make_grid(None, {"model": "m", **TEXT, **dict(base)}, dict(axes), dict(arms), each_block=False)
    return {arm.name: arm.config.variables for arm in grid.arms}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"axes": {"temprature": [0, 1]}}, r"^sweep\(\): unknown key axes.temprature. Did you mean 'temperature'"),
        ({"base": {"histroy": 1}}, "base.histroy. Did you mean 'history'"),
        ({"arms": {"a": {"promt": "react"}}}, "arms.a.promt. Did you mean 'prompt'"),
        ({"axes": {"var.tip": [1], "var": {"tip": [2]}}}, "each key once"),
        ({"axes": {"var.tip": 1}}, "axes.var.tip should be"),
    ],
)
def test_a_wrong_keyword_is_named_with_the_nearest_key(keywords, message):
    with pytest.raises(InputError, match=message):
        arm_names(**keywords)


def test_variables_may_be_dotted_as_in_a_file():
    found = arm_names({"var.a": 0, "var": {"b": 0}}, {"var.myTip": ["x", "y"]}, {"one": {"var.a": 1}})
    assert found == {f"one, myTip={tip}": {"a": 1, "b": 0, "myTip": tip} for tip in "xy"}


def test_objects_and_template_texts_give_short_distinct_names():
    short, *long = arm_names(axes={"var.x": [{"b": [1], "a": True}, {"k": "x" * 99 + "1"}, {"k": "x" * 99 + "2"}]})
    assert short == 'x={"a":true,"b":[1]}' and [len(name) for name in long] == [62, 62]
    texts = arm_names(axes={"prompt": ["a/b {observation}", "c/b {observation}"]})
    assert [name[:-6] for name in texts] == ["prompt=text-"] * 2


def test_all_arms_get_their_workers_from_one_launcher_and_nothing_is_left(server):
    seen, axis = set(), [f"--max-steps={steps}" for steps in (1, 2, 3)]
    base = {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "concurrency": 1}
    server.respond = lambda _: seen.update((w, w.parent()) for w in game_workers(harness.pid)) or completion("look")
    with start_cli("sweep", *flags(base), *axis) as harness:
        harness.communicate()
    assert harness.returncode == 0 and len(seen) == 3 and len({launcher for _, launcher in seen}) == 1
    wait_for(lambda: not alive(process for pair in seen for process in pair))
