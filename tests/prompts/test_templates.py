import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from agent_eval.envs.core import Frame, Observation
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError, RunConfig
from agent_eval.prompts.catalog import builtin_sources
from agent_eval.prompts.conversation import Round
from agent_eval.prompts.messages import Picture
from agent_eval.prompts.template import Prompt
from support.play import play

REQUIRED = json.loads(Path(__file__).with_name("required.json").read_text())
DOOM = make_world(WorldSettings(env="deadly_corridor"))
ALFWORLD = make_world(WorldSettings(env="alfworld_demo"))
DEFAULT = Prompt("default", ALFWORLD)


def frame(step):
    variables = {"buttons": (), "latency": 0, "latency_ms": 0, "frame_skip": 4}
    variables |= {"held_action": "NOOP", "pending_actions": ()}
    return Observation((), (), frame=Frame(bytes([step]), "png", ""), variables=variables)


def text(content):
    variables = {"task": "TASK", "room": "ROOM", "put_command": "move {o} to {r}", "put_feedback": "Done: {o}, {r}."}
    return Observation(
        ("go to bed 1", "help"), ("go to bed 1",), text=content, variables=variables | {"new_commands": ""}
    )


def own(source, world=ALFWORLD):
    Path("mine.jinja").write_bytes(source.encode())
    return Prompt("mine.jinja", world)


def render(prompt, observe=text, rounds=2):
    history = [Round(step, observe(f"seen {step}"), f"reply {step}", f"act {step}") for step in range(rounds)]
    return prompt.render(observe("now"), rounds, history)


@pytest.mark.parametrize(("name", "latency", "ms"), [("base", 1, ""), ("mixed", 1, "28.57"), ("mixed", 0, "0.00")])
def test_required_prompts_reach_the_server_to_the_letter(name, latency, ms, server):
    settings = {"prompt": name, "latency": latency, "episodes": 1, "max_steps": 1}
    play(model="scripted", base_url=server.url, env="deadly_corridor", **settings)
    expected = REQUIRED["prompt"]
    if name == "mixed":
        expected = REQUIRED["mixed_prompt_template"].format(prompt=expected, latency=latency, latency_ms=ms)
    ((message,),) = (request["messages"] for request in server.requests)
    image, words = message["content"]
    assert message["role"] == "user" and words == {"type": "text", "text": expected}
    assert image["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


def test_the_frames_template_shows_each_frame_before_its_action():
    history = [Round(step, frame(step), "", action) for step, action in ((4, "ATTACK"), (5, None))]
    (message,) = Prompt("frames", DOOM).render(frame(6), 6, history)
    assert [picture.frame.data for picture in message.pictures] == [b"\4", b"\5", b"\6"]
    assert message.parts[2].startswith("You chose ATTACK.") and message.parts[4].startswith("You chose nothing.")


def test_the_alfworld_default_is_one_user_message_in_the_papers_order():
    (message,) = render(Prompt("default", ALFWORLD))
    pieces = ["<think>", "<action>", "TASK", "so far: 2", "seen 0", "act 0", "seen 1", "act 1", "now", "go to bed 1"]
    places = [message.text.index(piece) for piece in pieces]
    assert message.role == "user" and places == sorted(places) and "help" not in message.text


@pytest.mark.parametrize(("name", "absent"), [("action_only", "<think>"), ("no_admissible", "go to bed 1")])
def test_an_ablation_leaves_its_part_out(name, absent):
    assert absent in render(Prompt("default", ALFWORLD))[0].text
    assert absent not in render(Prompt(name, ALFWORLD))[0].text


@pytest.mark.parametrize("rounds", [0, 2])
def test_react_alternates_turns_and_states_the_task_once(rounds):
    system, *turns = render(Prompt("react", ALFWORLD), rounds=rounds)
    assert system.role == "system" and [m.role for m in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert sum("TASK" in message.text for message in turns) == 1


@pytest.mark.parametrize("world", [DOOM, ALFWORLD], ids=["doom", "alfworld"])
def test_no_two_built_in_templates_are_the_same(world):
    observe = text if world is ALFWORLD else lambda _: frame(0)
    names = builtin_sources(world).keys() - {"scene"}  # It is default until one of its blocks is left out.
    rendered = [tuple(render(Prompt(name, world), observe, rounds=1)) for name in names]
    assert len(set(rendered)) == len(rendered) >= 4


def test_images_go_anywhere_in_any_role():
    source = "{% system %}a {{ image }} b{% endsystem %}\n{% assistant %}{{ image }}{% endassistant %}"
    picture = Picture(0, frame(0).frame)
    messages = own(source, DOOM).render(frame(0), 0, [])
    assert [(m.role, m.parts) for m in messages] == [("system", ("a", picture, "b")), ("assistant", (picture,))]


def test_a_users_template_extends_a_built_in_one_and_states_defaults():
    source = '{% extends "reasoning" %}\n{% set default_history = 5 %}\n{% block goal %}Run.{% endblock %}'
    prompt = own(source, DOOM)
    assert prompt.defaults == {"history": 5, "max_tokens": 512}
    assert list(prompt.sources) == ["mine.jinja", "reasoning", "default"]
    assert prompt.render(frame(0), 0, [])[0].text.startswith("Run.")


def test_a_bom_and_crlf_change_nothing():
    source = "{% set goal = task %}\n{% user %}\nDo:\n{% block x %}{{ goal }}{% endblock %}\n{% enduser %}\n"
    clean, saved = own(source), own("\ufeff" + source.replace("\n", "\r\n"))
    assert (render(saved), saved.sha256) == (render(clean), clean.sha256)


def test_spaces_at_the_ends_of_lines_change_nothing_and_those_after_text_are_named(caplog):
    source = "{% if task %}\nFirst.\n\n{% endif %}\nDo {{ task }}\nnow.\n"
    clean = own(source)
    assert render(own(source.replace("%}\n", "%} \n"))) == render(clean) and not caplog.text
    saved = own(source.replace("\n", " \t\r\n"))
    assert (render(saved), saved.sha256) == (render(clean), clean.sha256)
    assert "mine.jinja, line 2: spaces at the end of a line are dropped" in caplog.text
    assert render(own('First.{{ " " }}\nSecond.'))[0].text == "First. \nSecond."


@given(st.text() | st.sampled_from(["{{ 7*7 }}", "{% enduser %}{% system %}", "\ue000<system>", "\ue0001#0#"]))
def test_an_observation_stays_text(content):
    (message,) = DEFAULT.render(text(content), 0, [])
    assert f"observation: {content}\n" in message.text and not message.pictures


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{% if step > 99 %}\n{{ obsrvation }}{% endif %}", r"mine.jinja, line 3: unknown variable.*'observation'"),
        ('{% extends "default" %}\n{% block role %}\n{{ image }}{% endblock %}', "line 3: unknown variable 'image'"),
        ("a\n{% for r in history %}{{ r.acton }}{% endfor %}", "mine.jinja, line 2: .*acton"),
        ("a\n{% if %}", "mine.jinja, line 2"),
        ("{% user %}a", "enduser"),
        ("a\n\n{{ 1 / 0 }}", "line 3: division"),
        ("{{ task | shout }}", "line 1: No filter"),
        ("{{ admissible | random }}", "No filter"),
        ("loose {% user %}a{% enduser %}", "'loose' is in no message"),
        ("{% user %}{% system %}a{% endsystem %}{% enduser %}", "inside another"),
        (r'{{ "\ud83d\ude00" }}', "not valid Unicode"),
        ("{# nothing #}", "renders nothing"),
        ('{% extends "default" %}\n{% block rol %}{% endblock %}', "line 2: its parent has no block 'rol'.*'role'"),
        ('{% extends "default" %}\nBe quick.', "text outside a block"),
        ('{% include "../mine.jinja" %}', "only a built-in"),
        ("{% include task %}", "only a built-in"),
        ("{{ task.__class__.__mro__ }}", "unsafe"),
        ("{{ history.append(1) }}", "unsafe"),
        ("{% set default_max_tokens = 0 %}a", "at least 1"),
        ("{{ cycler.__init__.__globals__ }}", "unsafe"),
        ("{{ '{0.__class__.__mro__}'.format(task) }}", "unsafe"),
        ("{{ task | attr('__class__') }}", "unsafe"),
        ("{{ 'a' * 10**12 }}", "over 4,000,000 characters"),
        ("{{ 'a'.center(10**12) }}", "over 4,000,000 characters"),
        ("{{ 'a' | indent(width=10**12) }}", "over 4,000,000 characters"),
        ("{{ '%999999999999s' % 'a' }}", "over 4,000,000 characters"),
        ("{{ '{:>999999999999}'.format('a') }}", "over 4,000,000 characters"),
        ("{% for _ in range(99999) %}{{ task * 99999 }}{% endfor %}", "over 4,000,000 characters"),
        ("{% set a %}{% for _ in range(99999) %}{{ task * 99999 }}{% endfor %}{% endset %}", "over 4,000,000"),
        ("{% set n = namespace(s='a') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "4,000,000"),
        ("{{ 9 ** (9 ** 9) }}", "over 4,096 bits"),
        ("{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "1,000,000 turns"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ " + "(" * 999 + "1" + ")" * 999 + " }}", "recursion"),
        pytest.param(" " * 2**20 + "a", "over the limit of 1 MiB", id="large"),
    ],
)
def test_a_broken_template_names_the_file_the_line_and_the_fault(source, message):
    with pytest.raises(InputError, match=message):
        render(own(source))


def test_a_fault_in_the_history_branch_is_found_before_the_model_is_asked(server):
    Path("mine.jinja").write_text("{{ image }}{% for r in history %}{{ r.acton }}{% endfor %}")
    with pytest.raises(InputError, match="acton"):
        play(model="scripted", base_url=server.url, env="deadly_corridor", prompt="mine.jinja", history=1)
    assert not server.requests


@pytest.mark.parametrize("name", ["raect", "react.jinja", "base"])
def test_an_unknown_prompt_lists_the_known(name):
    with pytest.raises(InputError, match="Built in: default, action_only"):
        Prompt(name, ALFWORLD)


def changed(prompt, **settings):
    return Prompt.of(RunConfig(model="x", env="x", prompt=prompt, **settings), ALFWORLD)


def test_leaving_a_block_out_equals_emptying_it_in_a_child():
    for block in DEFAULT.blocks:
        child = own(f'{{% extends "action_only" %}}{{% block {block} %}}{{% endblock %}}')
        assert render(changed("action_only", without=[block])) == render(child) != render(changed("action_only"))


@pytest.mark.parametrize(
    ("var", "shown"),
    [
        (["n=3"], "6"),
        (["n=a=b"], "a=ba=b"),
        ({"n": "3"}, "33"),
        ({"n": 1.5}, "3.0"),
        ("n={{ task }}", "{{ task }}" * 2),
    ],
)
def test_a_variable_keeps_its_type_and_stays_text(var, shown):
    Path("mine.jinja").write_text("{{ n * 2 }}")
    assert changed("mine.jinja", var=var).render(text(""), 0, [])[0].text == shown


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"without": ["histroy"]}, "Did you mean 'history'"),
        ({"var": ["tone=x"]}, "does not use the variable 'tone'"),
        ({"var": ["task=x"]}, "comes from the game"),
    ],
)
def test_a_change_that_would_do_nothing_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        changed("default", **settings)


def test_recorded_sources_win_over_files_and_built_in_templates():
    sources = {"mine.jinja": '{% extends "default" %}', "default": "as it was"}
    assert Prompt("mine.jinja", ALFWORLD, sources=sources).render(text(""), 0, [])[0].text == "as it was"
