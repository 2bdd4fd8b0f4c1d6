"""An image world from one file, with its own buttons, metric and setting."""

import asyncio
import html
import json
import random
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq
import pytest

from agent_eval.agents.agent import Decision
from agent_eval.envs import InputError, Metric
from agent_eval.envs.metrics import reduced
from agent_eval.eval import compare, open_rollouts, resume
from agent_eval.eval.cli.app import app
from agent_eval.eval.studies.sweeps.grid import make_grid
from support.play import play
from support.recovery import cut_short
from support.server import completion, text_of


def command(line):
    return app(line.split(), exit_on_error=False)


def test_it_goes_through_a_sweep_a_comparison_a_report_resuming_a_replay_and_an_export(catch, server):
    server.respond = lambda _: completion("The ball is on the right, but I will go LEFT.")
    served = f"--model scripted --base-url {server.url} --env {catch.env} --episodes 3 --concurrency 1"
    assert command(f"sweep {served} --set width=3 --set width=9 --out out") == 0
    assert "image_url" in str(server.requests[0]) and "STAY\nLEFT\nRIGHT" in text_of(server.requests[0])

    cut_short("out/width-9", 2)
    wide = resume("out/width-9")
    assert wide.summary.complete and json.loads(Path("out/width-9/run.json").read_text())["config"]["set"] == {
        "width": 9
    }
    assert (wide.manifest.metrics["gap"].reduce, wide.manifest.deciding_metric) == ("mean", "gap")
    for episode in wide.episodes():
        ball = random.Random(episode.task).randrange(9)
        gaps = [abs(ball - paddle) for paddle in (3, 2, 1, 0)]
        assert [step.metrics["gap"] for step in episode.steps] == gaps and episode.metrics == {"gap": fmean(gaps)}
    with pytest.raises(InputError, match="another --set"):
        resume("out/width-9", set={"width": 3})

    comparison = compare("out")
    assert '"set.width":{"baseline":3,"arm":9}' in comparison.model_dump_json()
    assert [contrast.decided_by for contrast in comparison.contrasts] == ["gap"]
    assert command("report out") == command("replay out") == 0
    page = html.unescape(Path("out/report.html").read_text())
    assert '{"width": 9}' in page and "Gap to the ball" in page

    assert command("export out/width-9 --out data --target expert --validation 0 --evaluation-tasks") == 0
    labels = json.loads(Path("data/export.json").read_text())["action_labels"]
    rows = pq.read_table(next(Path("data").rglob("*.parquet"))).to_pylist()
    assert labels == ["STAY", "LEFT", "RIGHT"] and len(rows) == 12
    assert all(labels[row["action_id"]] == row["action_label"] and row["image"]["bytes"] for row in rows)


def test_a_run_records_the_defaults_and_its_replay_checks_the_metrics(catch, capsys):
    result = play(model="constant:right", env=catch.env, episodes=1, concurrency=1)
    assert (result.manifest.model.id, result.manifest.config.set) == ("constant:RIGHT", ("width=5",))
    assert ":" not in result.folder.name and "world" in result.manifest.versions
    catch.change('{"gap": gap}', '{"gap": gap + 1}')
    assert command(f"replay {result.folder}") == 1
    assert "step 0: gap is" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"set": {"widht": 3}}, "(?s)Did you mean 'width'.*width=5  Columns of the board"),
        ({"set": "width=wide"}, "--set width: Input should be a valid integer"),
        ({"set": {"width": 10}}, "less than or equal to 9"),
        ({"set": {"skill": 1}, "env": "deadly_corridor"}, "Use --skill"),
        ({"set": {"width": 3}, "env": "alfworld_demo"}, "It has none"),
        ({"skill": 1}, "--skill has no meaning"),
        ({"model": "constant:LEFFT"}, "not one of the 3 actions. Did you mean 'LEFT'"),
        ({"env": "python:catch.py:Catch"}, "needs a module and a name"),
        ({"env": "python:catch:Cach"}, "has no environment 'Cach'. Did you mean"),
        ({"env": "python:catch:Game"}, "should be a subclass"),
    ],
)
def test_bad_input_is_refused_before_the_run(settings, message, catch):
    with pytest.raises(InputError, match=message):
        play(**{"model": "random", "env": catch.env, **settings})
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('reduce="mean"', 'reduce="median"', "reduce should be one of"),
        ("range=(0, 8)", "range=(8, 0)", "the lower first"),
        ('{"gap": Metric', '{"rounds": Metric', "every world has already"),
        ('deciding_metric = "gap"', 'deciding_metric = "gaps"', "Use one of success, return, gap"),
        ("default=5, ", "", "no default for its setting width"),
    ],
)
def test_a_bad_declaration_is_refused(right, wrong, message, catch):
    catch.change(right, wrong)
    with pytest.raises(InputError, match=message):
        play(model="random", env=catch.env)


def test_a_sweep_file_sets_them_in_its_base_axes_and_arms():
    Path("grid.yaml").write_text(
        "base: {model: random, env: mine, set: {a: 1}}\naxes: {set.b: [x, '2']}\narms: {one: {}, two: {set.a: 2}}"
    )
    arms = {arm.name: arm.config.set for arm in make_grid(Path("grid.yaml"), {}, {}, {}, False).arms}
    assert len(arms) == 4 and (arms["one, b=x"], arms["two, b=2"]) == (("a=1", "b=x"), ("a=2", 'b="2"'))


def test_an_action_that_the_world_lacks_is_refused_and_the_turn_stays_open(catch):
    async def scenario():
        async with open_rollouts(catch.env) as rollouts:
            rollout = rollouts.new(rollouts.tasks[0])
            await rollout.reset()
            with pytest.raises(InputError, match=r"'left', which is not an action of .* Did you mean 'LEFT'"):
                await rollout.step(Decision("left"))
            return await rollout.step(Decision("LEFT"))

    assert asyncio.run(scenario()).step == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [("{'gaps': 1}", "Did you mean 'gap'"), ("{'gap': float('nan')}", "gave nan"), ("{'gap': '1'}", "gave '1'")],
)
def test_a_bad_metric_fails_the_episode(given, message, catch):
    catch.change('{"gap": gap}', given)
    (episode,) = play(model="random", env=catch.env, episodes=1, concurrency=1).episodes()
    assert episode.status == "error" and message in episode.error


@pytest.mark.parametrize(("reduce", "value"), [("last", 2), ("sum", 9), ("mean", 3), ("max", 6), ("min", 1)])
def test_an_episodes_metric_is_reduced_over_the_steps_that_give_it(reduce, value):
    declared = {"a": Metric("A", reduce), "never": Metric("Never", reduce)}
    assert reduced(declared, [{"a": 1}, {"a": 6}, {"a": 2}, {}]) == {"a": value}
