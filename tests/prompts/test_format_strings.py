"""Prompts as papers write them, files beside a template, and templates as text."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from agent_eval.envs.core import Frame, Observation, Task
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError, RunConfig, resume, sweep
from agent_eval.eval.play.checks import try_prompt
from agent_eval.prompts.conversation import Round
from agent_eval.prompts.template import Prompt
from support.play import play
from support.recovery import cut_short
from support.server import completion, text_of

ALFWORLD = make_world(WorldSettings(env="alfworld_demo"))
DOOM = make_world(WorldSettings(env="deadly_corridor"))
FRAME = Observation(("NOOP",), ("NOOP",), frame=Frame(b"", "png", ""), variables={"latency": 1, "latency_ms": 28.571})


def seen(text):
    variables = {"task": "cool a pear.", "room": "A room.", "put_command": "", "put_feedback": ""}
    return Observation(("go to bed 1", "help", "look"), ("go to bed 1", "look"), text=text, variables=variables)


def write(files):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(source.encode())


def own(source, world=ALFWORLD, **keywords):
    write({"p/mine.txt": source})
    return Prompt("p/mine.txt", world, **keywords)


def sent(prompt, now="Dark.", **keywords):
    history = [Round(3, seen("Help.\n"), "", "look"), Round(4, seen("It's here."), "", None)]
    (message,) = prompt.render(seen(now), 5, history, **keywords)
    return message.text


def tried(prompt, **settings):
    observation = FRAME if prompt.world is DOOM else seen("Dark.")
    return try_prompt(RunConfig(model="x", env="x", **settings), prompt, Task("0", "x"), observation)


def served(server):
    return {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "max_steps": 1}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("task_description", "cool a pear."),
        ("current_observation", "Now.\n"),
        ("stripped_observation", "Now."),
        ("admissible_actions", "'go to bed 1'\n 'look'"),
        ("action_history", "[Observation 4: 'Help.\n', Action 4: 'look']\n[Observation 5: 'It's here.', Action 5: '']"),
        ("stripped_history", "[Observation 4: 'Help.', Action 4: 'look']\n[Observation 5: 'It's here.', Action 5: '']"),
        ("history_length", "2"),
        ("step_count", "5"),
        ("current_step", "6"),
        ("task_type", "cool"),
        ("repeat", "7"),
    ],
)
def test_a_field_is_filled_as_the_papers_fill_it_in_both_kinds(field, value):
    for source in (f"<{{{field}}}>", f"<{{{{ {field} }}}}>"):
        assert sent(Prompt(source, ALFWORLD), "Now.\n", task_type="cool", repeat=7) == f"<{value}>"


PIECES = ["{task}", "{step:03d}", "{task!r:>20}", "{task[0]}", "{{{step}}}", '{{"a": "{task}"}}', '{{ "a": 1 }}']
PIECES += ["\\boxed{{command}}", " \n", "\n\n  ", "%", "#", "é", "'", "}}", "\\"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_format_string_renders_as_python_renders_it(middle):
    source = f"<{middle} {{observation}}>"
    assert sent(Prompt(source, ALFWORLD), "{task}") == source.format(task="cool a pear.", step=5, observation="{task}")


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "Chore: {task}\nAround you: {observation}\nPick one of {admissible} and wrap it in <action></action>.\n",
            "Chore: cool a pear.\nAround you: Dark.\nPick one of go to bed 1, look and wrap it in <action></action>.",
        ),
        ('Chore: {task}\nAnswer like {{"action": "look"}}\n', 'Chore: cool a pear.\nAnswer like {"action": "look"}'),
        ('{{ observation }} {"action": "look"} {% raw %}{task}{% endraw %}\n', 'Dark. {"action": "look"} {task}'),
        ('{{ "{task}:{step}".format(task=1, step=2) }}\n', "1:2"),
        ("{% if task %}a{% endif %}\nb{% if task %}c{% endif +%}\nd\n", "abc\nd"),
    ],
)
def test_a_file_is_read_however_it_was_saved(source, expected, saved):
    assert sent(own(saved(source))) == sent(Prompt(saved(source), ALFWORLD)) == expected


def test_a_format_string_keeps_the_space_at_a_lines_end_and_says_so(caplog):
    assert sent(own("{task}\nThink. \n{observation}")) == "cool a pear.\nThink. \nDark."
    assert "line 2: spaces at the end of a line are sent" in caplog.text


def test_a_format_string_places_a_frame_and_takes_variables():
    (message,) = own("{image} {latency_ms:.2f} {tone}", DOOM, variables={"tone": "calm"}).render(FRAME, 0, [])
    assert len(message.pictures) == 1 and message.text == "28.57 calm"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Chore: {{ task }}\nAround you: {observation}\nChoices: {admissible}\n", "line 2: it mixes Jinja with the"),
        ("{{task}} {current_observation}", "{current_observation}. Write {{ current_observation }}"),
        ('{observation}{{ " " }}', "Write {{ observation }}"),
        ("{% user %}{observation}{% enduser %}", "Write {{ observation }}"),
        ("a\n{curr_observation}", "line 2: unknown field {curr_observation}. Did you mean 'current_observation'?"),
        ("{observation} {}", "unknown field {}"),
        ("{ observation }", "Did you mean 'observation'?"),
        ('{observation} {"action": "look"}', "double it"),
        ("{observation} }", "double it"),
        ("{observation} {task.__class__}", "unsafe"),
        ("{observation:>999999999999}", "over 4,000,000"),
        ('Chore: {task}\nAnswer like {{"action": "look"}}\n', "never shows the observation, only {{ task }}. Add {{"),
        ("{task} {action_history}", "or {observation} in a format string"),
        ("{{ task }} {{ room }} {{ admissible }}", "never shows"),
        ("Play well.", "never shows"),
    ],
)
def test_a_prompt_that_would_be_sent_wrongly_is_refused_with_the_fix(source, message):
    with pytest.raises(InputError, match=re.escape(message)):
        tried(own(source))


def test_a_refusal_comes_before_any_request(server):
    with pytest.raises(InputError, match="never shows"):
        play(**served(server), prompt="Do this: {task}")
    assert not server.seen


def test_a_blind_control_is_only_warned_of(caplog):
    for name in ("default", "react"):
        tried(Prompt(name, ALFWORLD))
    assert not caplog.text
    tried(Prompt("default", ALFWORLD, without=["observation"]), without=["observation"])
    tried(own('{% extends "default" %}{% block observation %}{% endblock %}'))
    tried(own("Run.", DOOM))
    assert caplog.text.count("plays blind") == 3
    with pytest.raises(InputError, match=re.escape("{image} in a format string")):
        tried(own("Run in {latency} tics.", DOOM))


def test_an_unknown_field_in_jinja_is_text_and_is_warned_of(caplog):
    assert sent(own("{{ observation }}\n<action>{command}</action>")) == "Dark.\n<action>{command}</action>"
    assert "line 2: {command} is sent as it stands" in caplog.text


def test_a_template_keeps_its_own_values_for_the_optional_names():
    assert sent(own("{{ repeat }} {{ task_type }}", variables={"repeat": 3, "task_type": "x"}), repeat=1) == "3 x"
    assert sent(own("{% set repeat = repeat | default(2) %}{{ repeat }}")) == "2"


def test_a_recorded_template_goes_on_as_it_was_sent():
    assert tried(Prompt("old", ALFWORLD, sources={"old": "Do {task}"})).first[0].text == "Do {task}"


def test_files_beside_a_template_are_included_and_recorded():
    write({"p/parts/rules.txt": "\ufeffDo {task} \r\nNow.\r\n", "p/round.txt": "{{ past.step }}", "p/word": "go\n"})
    write({"p/default.jinja": "mine", "p/macros.jinja": "{% macro loud(x) %}{{ x | upper }}{% endmacro %}"})
    prompt = own(
        '{% import "macros.jinja" as m %}{% include "./parts/rules.txt" %}\n'
        '{% for past in history %}\n{% include "round.txt" %}\n{% endfor %}\n'
        '{% include "word" %}, {% include "default.jinja" %} {{ m.loud(observation) }}'
    )
    expected = "Do cool a pear. \nNow.\n3\n4\ngo, mine DARK."
    assert sent(prompt) == expected
    Path("p").rename("gone")
    again = Prompt(prompt.name, ALFWORLD, sources=prompt.sources)
    assert (sent(again), again.sha256) == (expected, prompt.sha256)


def test_a_template_named_after_a_built_in_one_still_extends_it():
    write({"default.jinja": '{% extends "default.jinja" %}'})
    prompt = Prompt("default.jinja", ALFWORLD)
    recorded = Prompt(prompt.name, ALFWORLD, sources=prompt.sources)
    assert sent(prompt) == sent(recorded) == sent(Prompt("default", ALFWORLD))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "in or below its own folder") for name in ("../outside.txt", "link.txt", ".env", "absent.txt")),
        ("slip.txt", "slip.txt, line 2: unknown variable 'tsak'"),
        ("child.txt", "child.txt, line 1: its parent has no block 'rol'"),
        ("loop.txt", "recursion"),
        ("large.txt", "over the limit"),
    ],
)
def test_a_bad_include_is_refused(name, message):
    write({"outside.txt": "a", "p/.env": "a", "p/slip.txt": "\n{{ tsak }}", "p/loop.txt": '{% include "loop.txt" %}'})
    write({"p/large.txt": "a" * 2**20, "p/child.txt": '{% extends "default" %}{% block rol %}{% endblock %}'})
    Path("p/link.txt").symlink_to("../outside.txt")
    with pytest.raises(InputError, match=message):
        sent(own(f'{{% include "{name}" %}}'))


def test_a_run_resumes_without_the_files_that_it_included(server):
    write({"p/mine.jinja": '{{ task_type }} {{ repeat }} {% include "later.txt" %}', "p/later.txt": "{observation}"})
    play(**served(server), prompt="p/mine.jinja", repeats=2, concurrency=1, out="out")
    Path("p").rename("gone")
    cut_short("out", 1)
    assert resume("out").summary.complete
    assert [text_of(request)[:9] for request in server.requests] == ["pick 0 -=", "pick 1 -=", "pick 1 -="]


def test_a_sweep_takes_templates_as_text(server):
    texts = ["A {observation}", "B {{ observation }}"]
    runs = sweep(base=served(server) | {"out": "out"}, axes={"prompt": texts}).runs.values()
    assert [run.manifest.config.prompt for run in runs] == texts
    assert sorted(text_of(request)[:4] for request in server.requests) == ["A -=", "B -="]


def test_react_shows_the_whole_of_a_long_episode(server):
    server.respond = lambda _: completion("<action>inventory</action>")
    play(**served(server) | {"max_steps": 35}, prompt="react")
    assert json.dumps(server.requests[-1]).count("<action>inventory") == 34
    assert Prompt("react", make_world(WorldSettings(env="alfworld_demo", max_steps=10**6))).defaults["history"] == 10**4
