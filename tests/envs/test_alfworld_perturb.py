import hashlib
import json
import pickle
import re
from collections import Counter
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.compat import BatchEnv, fresh_games, make_game_env
from agent_eval.envs.alfworld.games import game_parts
from agent_eval.envs.alfworld.perturb.dialect import dialect_of, word_lists
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import PERTURBATIONS, WorldSettings
from agent_eval.eval import InputError, compare
from agent_eval.prompts.catalog import builtin_sources
from agent_eval.prompts.conversation import Round
from agent_eval.prompts.template import Prompt
from support.play import cli, play
from support.server import completion, text_of

OLD_NAME = re.compile(rf"\b(?:{'|'.join(word_lists()['names'])})s?\b")
OLD_COMMAND = re.compile(r"\b(?:go to|open|close|take|move|put|heat|cool|clean|use|examine) (?!the )[a-z]+ \d")


@pytest.fixture
def games(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    return real_games["0.4"]


def opened(env="alfworld_demo", **settings):
    world = make_world(WorldSettings(env=env, **settings))
    return world, world.make_env(watch=False, frames=False), world.tasks()


def played(env, task, choose):
    """The actions, all that was shown, and the last transition."""
    seen, actions, texts = env.reset(task), [], []
    for _ in range(30):
        texts += [seen.text, *seen.admissible]
        actions.append(choose(actions[-1] if actions else None, seen))
        seen = (last := env.step(actions[-1], 0)).observation
        if last.success:
            break
    return actions, [*texts, seen.text], last


def by_expert(env, task):
    return played(env, task, lambda *_: env.expert_action(0))


@pytest.mark.parametrize("kind", PERTURBATIONS)
def test_a_changed_game_is_fair_and_a_recording_of_the_plain_one_fails_where_it_should(kind, games):
    _, plain, tasks = opened("alfworld_unseen", episodes=48)
    world, env, same = opened("alfworld_unseen", episodes=48, perturb=kind)
    assert same == tasks
    wins = Counter()
    for task in tasks:
        recording, before, _ = by_expert(plain, task)
        _, shown, last = by_expert(env, task)
        assert last.success and last.metrics == {"progress": 1.0} and shown != before
        explorer, tape = world.scripted_players["explorer"](), iter(recording)
        wins["explorer"] += played(env, task, lambda *told, e=explorer: e.advise(*told).action)[2].success
        wins["tape"] += played(env, task, lambda *_, tape=tape: next(tape, "look"))[2].success
    assert wins["explorer"] >= 47 and wins["tape"] == (48 if kind in ("goal", "clutter") else 0)


def test_each_kind_changes_what_it_says_in_the_demo_games_too():
    _, plain, tasks = opened()
    for task in tasks:
        before = plain.reset(task)
        seen = {kind: (env := opened(perturb=kind)[1]).reset(task) for kind in PERTURBATIONS}
        assert [kind for kind in seen if seen[kind].text != before.text] == ["names", "verbs", "goal"]
        assert [kind for kind in seen if seen[kind].admissible != before.admissible] == ["names", "verbs"]
        assert not {*re.findall(r"\w+ \d+", seen["names"].text)} & {*re.findall(r"\w+ \d+", before.text)}
        env = opened(perturb=",".join(PERTURBATIONS))[1]
        assert by_expert(env, task)[2].success


def test_clutter_adds_objects_like_the_wanted_one_and_none_of_its_type(games):
    world, _, tasks = opened("alfworld_unseen", task_type="heat", episodes=1, perturb="clutter")
    problem = game_parts(tasks[0])[2]
    types = [
        Counter(re.findall(r"\(objecttype \w+_bar_\w+ (\w+)type", p.lower()))
        for p in (problem, world.changes_of(tasks[0]).problem(problem))
    ]
    added = types[1] - types[0]
    assert "-Egg-" in tasks[0].id and "egg" not in added and added.total() > 20
    assert sum(added[kind] for kind in ("apple", "tomato", "potato", "lettuce", "bread", "pear")) >= 4


@pytest.mark.parametrize("wording", ["new", "old"])
def test_no_old_word_reaches_a_request_of_any_template_or_the_explorers_reasons(wording, games):
    world, env, tasks = opened("alfworld_unseen", episodes=6, perturb="names,verbs,goal", wording=wording)
    prompts = [Prompt(name, world) for name in builtin_sources(world) if "/" not in name]
    for task in tasks:
        seen, explorer, history, texts = env.reset(task), world.scripted_players["explorer"](), [], []
        for step, instead in enumerate(("help", None, None, "look", None, "inventory", None, None)):
            action, reason = explorer.advise(history[-1].action if history else None, seen)
            history.append(Round(step, seen, reason, instead or action))
            seen = env.step(instead or action, 0).observation
            texts += [reason, seen.text]
        texts += [m.text for prompt in prompts for m in prompt.render(seen, 8, history, task_type=task.type)]
        assert len(prompts) > 8 and not OLD_NAME.findall(text := "\n".join(texts)) + OLD_COMMAND.findall(text)


def test_the_word_lists_are_unambiguous_and_training_has_none_of_evaluations():
    lists = word_lists()
    for part in ("names", "verbs", "goals"):
        words = [word for each in lists[part].values() for word in each]
        assert len({*words, *lists[part]}) == len(words) + len(lists[part])
    used = {True: set(), False: set()}
    text = " ".join([*(f"the {kind}, {kind} 2." for kind in lists["names"]), *lists["verbs"]]).replace("{}", "mug 1")
    for seed in range(60):
        dialect = dialect_of(str(seed), training := seed % 2 == 0, True, True)
        used[training] |= {*dialect.names.values(), *dialect.verbs.values()}
        assert dialect.prose(once := dialect.prose(text)) == once
    assert used[True].isdisjoint(used[False]) and len(used[False]) == 2 * (len(lists["names"]) + len(lists["verbs"]))


def test_examples_follow_the_change_but_the_models_own_words_stay_and_old_commands_do_nothing(server):
    Path("t.jinja").write_text(
        "Watch out. {{ examples[0] }}\n{% for r in history %}Said: {{ r.reply }}\n{% endfor %}{{ observation }}"
    )
    Path("e.json").write_text('["Find a mug: go to shelf 1"]')
    server.respond = lambda _: completion("go to shelf 1")
    settings = {"env": "alfworld_demo", "task_type": "pick", "max_steps": 2, "perturb": "names,verbs"}
    result = play(model="scripted", base_url=server.url, prompt="t.jinja", examples="e.json", **settings)
    first, said, answer = text_of(server.requests[-1]).splitlines()
    assert re.fullmatch(r"Watch out. Find a (tankard|stein): (walk to|approach) (ledge|rack) 1", first)
    assert (said, answer) == ("Said: go to shelf 1", "Nothing happens.")
    assert not any(step.action_admissible for episode in result.episodes() for step in episode.steps)


@pytest.mark.parametrize("prompt", ["default", "{{ memory }}\n{{ observation }}"])
def test_a_memory_of_plain_games_follows_the_change_wherever_it_is_placed(prompt, server, games):
    plain = play(model="explorer", env="alfworld_demo")
    settings = {"env": "alfworld_unseen", "episodes": 2, "max_steps": 1, "perturb": "names,verbs", "prompt": prompt}
    play(model="scripted", base_url=server.url, memory="recent:6", memory_from=plain.folder, **settings)
    text = "\n".join(map(text_of, server.requests))
    assert text.count("Outcome: won") == 12 and not OLD_NAME.findall(text) + OLD_COMMAND.findall(text)


def test_the_parser_reads_a_new_spelling_in_prose_and_the_run_replays_exports_and_pairs(server):
    def respond(request):
        return completion(f"Hm. I will {re.findall(r'(?m)^(?:walk to|approach) .*', text_of(request))[0].upper()} now")

    server.respond = respond
    result = play(model="scripted", base_url=server.url, env="alfworld_demo", max_steps=2, perturb="verbs", out="said")
    assert {step.action_admissible for episode in result.episodes() for step in episode.steps} == {True}
    assert cli("replay", "said").returncode == 0
    assert cli("export", "said", "--out", "data").returncode == 0
    play(model="explorer", env="alfworld_demo", out="plain")
    changed = play(model="explorer", env="alfworld_demo", perturb="Names, places", out="changed")
    assert '"perturb":{"baseline":null,"arm":"names,places"}' in compare("plain", "changed").model_dump_json()
    assert changed.summary.env_title == "alfworld_demo (perturbed: names,places)"
    table = cli("table", "changed", "--format", "markdown").stdout
    assert "explorer (perturbed: names,places)" in table and "not a score of ALFWorld" in table


def test_it_is_an_axis_and_counts_for_no_benchmark(games):
    same = ("--model", "explorer", "--env", "alfworld_unseen")
    done = cli("sweep", *same, "--episodes", "6", "--perturb", "none", "--perturb", "goal", "--out", "s")
    assert done.returncode == 0 and "6 tasks paired" in done.stdout
    play(model="expert", env="alfworld_unseen", episodes=2, perturb="goal", out="run")
    scored = cli("score", "alfworld_unseen", "run")
    assert "a variant (perturbed: goal)" in " ".join((scored.stdout + scored.stderr).split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "alfworld_demo", "perturb": "nouns"}, "none, any, or some of names"),
        ({"env": "basic", "perturb": "names"}, "--perturb has no meaning in basic"),
        ({"env": "alfworld_demo", "perturb": "goal", "goals": "human"}, "Leave one out"),
        ({"env": "alfworld_fresh", "sample": 3}, "--sample has no meaning"),
        ({"env": "alfworld_fresh", "seed": 999_990}, "so that the run has one kind"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((InputError, ValueError), match=message):
        play(model="random", **settings)


def test_fresh_games_are_new_winnable_of_all_types_and_the_same_in_every_release(games):
    _, env, tasks = opened("alfworld_fresh", episodes=60)
    plays = [by_expert(env, task) for task in tasks]
    assert all(last.success for _, _, last in plays) and set(Counter(task.type for task in tasks).values()) == {10}
    assert len({shown[0] for _, shown, _ in plays}) == 60
    old = [re.search(r'Your task is to: [^"]*', json.loads(task.path.read_text())["grammar"])[0] for task in tasks]
    assert sum(goal in shown[0] for goal, (_, shown, _) in zip(old, plays, strict=True)) < 6
    _, env, _ = opened("alfworld_fresh", perturb="any")
    shown = [[play[1] for play in plays], [by_expert(env, task)[1] for task in tasks]]
    assert hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:12] == "1c2b3fc5c707"


def test_an_export_takes_only_the_fresh_games_for_training_and_a_run_grows(games):
    play(model="expert", env="alfworld_fresh", episodes=2, out="evaluation")
    assert cli("export", "evaluation", "--out", "refused").returncode == 2
    settings = {"model": "expert", "env": "alfworld_fresh", "seed": 2_000_000, "task_type": "two", "out": "training"}
    assert [e.task for e in play(episodes=1, **settings).episodes()] == ["fresh-2000003"]
    assert cli("export", "training", "--out", "data").returncode == 0


@pytest.mark.parametrize("flags", [("alfworld_fresh",), ("alfworld_unseen", "--perturb", "places,clutter")])
def test_the_stock_engine_agrees(flags, games):
    done = cli("check-engine", "--env", *flags, "--episodes", "2", "--max-steps", "12")
    assert done.returncode == 0 and "The engines agree" in done.stdout


def test_the_drop_in_plays_the_games_of_a_run(games):
    _, env, tasks = opened("alfworld_unseen", episodes=1, perturb="names,verbs,places", seed=1234)
    actions, shown, _ = by_expert(env, tasks[0])
    game = make_game_env(tasks[0].path, perturb="names,verbs,places")
    assert game.reset()[0] == shown[0]
    assert [(game := pickle.loads(pickle.dumps(game))).step(action)[1] for action in actions][-2:] == [0, 1]
    batch = BatchEnv(fresh_games(6), 6, 30, plans=True, perturb="any")
    infos = batch.reset()[1]
    for _ in range(15):
        infos = batch.step([plan[0] for plan in infos["extra.expert_plan"]])[3]
    assert infos["won"] == [True] * 6
