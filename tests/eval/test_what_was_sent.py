"""What is recorded is what the model got, and a run's notes go wherever its score does."""

import json
import threading

import pytest

from agent_eval.agents.backends import dialects
from agent_eval.agents.settings import SamplingSettings
from agent_eval.eval import AgentEvalError, InputError, compare, resume, score
from agent_eval.eval.cli.app import app
from agent_eval.eval.output import comparison_formats
from support.play import play
from support.server import Answer, completion, refusal, text_of

DEMO = {"env": "alfworld_demo", "episodes": 1, "max_steps": 1, "model": "scripted"}
BASIC = {"env": "basic", "episodes": 1, "max_steps": 3, "model": "scripted", "resolution": "160x120"}


def be(server, owner):
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "owned_by": owner}]})
    server.posts |= dict.fromkeys(("/tokenize", "/apply-template"), lambda _: Answer(b"", 404))


def counting(server, cap=10**6, image_tokens=64):
    def respond(request):
        images = json.dumps(request).count('"type": "image_url"')
        tokens = min(5 + len(text_of(request)) // 4 + images * image_tokens, cap)
        return completion("<action>look</action> ATTACK", usage={"prompt_tokens": tokens, "completion_tokens": 1})

    server.respond = respond


@pytest.mark.parametrize(
    ("owner", "neutral"),
    [
        ("vllm", {"top_k": -1, "repetition_penalty": 1}),
        ("sglang", {"top_k": -1, "repetition_penalty": 1}),
        ("llamacpp", {"top_k": 0, "repeat_penalty": 1}),
    ],
)
def test_a_server_for_open_models_is_sent_neutral_values_where_no_flag_gives_any(owner, neutral, server):
    be(server, owner)
    recorded = play(**DEMO, base_url=server.url).manifest.model.sampling_defaults
    assert (neutral | {"top_p": 1, "min_p": 0}).items() <= recorded.items() <= server.requests[0].items()
    recorded = play(**DEMO, base_url=server.url, top_p=0.5, extra_body={"top_k": 7}).manifest.model.sampling_defaults
    assert (server.requests[1]["top_p"], server.requests[1]["top_k"]) == (0.5, 7)
    assert "min_p" in recorded and not {"top_p", "top_k"} & recorded.keys()


@pytest.mark.parametrize("deterministic", [False, True])
def test_sglang_gets_a_seed_only_if_it_was_started_for_one(deterministic, server):
    be(server, "sglang")
    server.pages["/get_server_info"] = Answer({"enable_deterministic_inference": deterministic})
    assert play(**DEMO, base_url=server.url).manifest.model.unsent == ("seed",) * (not deterministic)
    assert ("seed" in server.requests[0]) == deterministic


def test_openrouter_may_neither_ignore_a_setting_nor_cut_a_prompt():
    pinned = SamplingSettings(extra_body={"provider": {"order": ["one"]}})
    body = dialects.recognise("openrouter.ai", set()).body(pinned, 1, ())
    assert (body["provider"], body["transforms"]) == ({"require_parameters": True, "order": ["one"]}, [])


@pytest.mark.parametrize("cap", [40, 230])
def test_a_prompt_that_the_server_cut_gives_no_score(cap, server):
    counting(server, cap)
    summary = play(**DEMO | {"max_steps": 8}, history=8, base_url=server.url).summary
    assert summary.scored == 0 and f"cut it to {cap} tokens" in next(iter(summary.errors))


def test_images_that_the_server_ignores_give_no_score(server):
    counting(server, image_tokens=0)
    summary = play(**BASIC, base_url=server.url).summary
    assert summary.scored == 0 and "does not see them" in next(iter(summary.errors))


def test_a_server_that_reads_everything_is_asked_one_more_token_and_that_is_counted(server):
    counting(server)
    summary = play(**BASIC, base_url=server.url).summary
    assert summary.complete and [request["max_tokens"] for request in server.requests] == [512, 1, 512, 512]
    assert summary.paid_tokens > summary.tokens.prompt + summary.tokens.completion


def test_a_server_that_gives_one_count_for_everything_is_not_taken_for_one_that_cuts(server):
    server.respond = lambda _: completion("ATTACK", usage={"prompt_tokens": 50, "completion_tokens": 1})
    assert play(**BASIC, prompt="frames", base_url=server.url).summary.complete


def test_ollama_sets_768_tokens_aside_for_each_image(server):
    be(server, "library")
    counting(server)
    server.pages["/api/ps"] = Answer({"models": [{"name": "scripted:latest", "context_length": 4096}]})
    (episode,) = play(**BASIC | {"max_steps": 8}, prompt="frames", history=5, base_url=server.url).episodes()
    assert episode.status == "error" and episode.rounds == 5 and "OLLAMA_CONTEXT_LENGTH" in episode.error


def test_a_thinking_flag_that_the_chat_template_never_reads_is_refused(server, tiny_qwen_vl):
    be(server, "llamacpp")
    server.posts["/apply-template"] = lambda _: Answer({"prompt": "user: ? assistant:"})
    with pytest.raises(InputError, match="no switch for thinking"):
        play(**DEMO, base_url=server.url, thinking=False)
    server.posts["/apply-template"] = lambda request: Answer({"prompt": str(request.get("chat_template_kwargs"))})
    assert play(**DEMO, base_url=server.url, thinking=False).summary.complete


def test_a_local_chat_template_without_the_switch_is_refused_before_the_model_is_loaded(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    for unread in ("model.safetensors", "tokenizer.json"):
        (tmp_path / unread).touch()
    with pytest.raises(InputError, match="no switch for thinking"):
        play(**DEMO | {"model": str(tmp_path)}, thinking=True)


def wordy(words):
    def respond(request):
        if request["max_tokens"] <= words:
            return completion("well " * request["max_tokens"], "length")
        return completion("well " * words + "<action>ATTACK</action>")

    return respond


def test_a_reply_has_room_for_some_sentences_before_its_action(server):
    server.respond = wordy(200)
    assert play(**BASIC, base_url=server.url).summary.splits["basic"].actions == {"ATTACK": 3}


def test_a_run_whose_replies_are_nearly_all_cut_off_stops_and_goes_on_with_more_room(server):
    server.respond = wordy(80)
    stopped = play(**BASIC | {"episodes": 12}, base_url=server.url, max_tokens=64, concurrency=1)
    assert stopped.summary.scored == 0 and len(server.requests) == 20
    assert all("Raise --max-tokens" in error for error in stopped.summary.errors)
    again = resume(stopped.folder, max_tokens=128).summary
    assert again.complete and again.splits["basic"].cut_off_share == 0


def test_a_papers_own_limit_is_part_of_its_protocol(server):
    server.respond = wordy(600)
    settings = {"env": "alfworld_demo", "max_steps": 4, "protocol": "tcod"}
    assert play(model="scripted", base_url=server.url, **settings).summary.complete


def test_a_runs_notes_are_in_every_table_and_comparison(server, capsys):
    server.respond = wordy(80)
    cut, whole = (play(**BASIC, base_url=server.url, max_tokens=room).folder for room in (64, 128))
    note, comparison = "100% of its replies were cut off", compare(whole, cut)
    for write in (comparison_formats.to_csv, comparison_formats.to_markdown, comparison_formats.to_latex):
        assert note in write(comparison).replace("\\%", "%")
    for command in (["compare"], ["table"], ["table", "--format", "csv"], ["table", "--format", "markdown"]):
        app([*command, str(whole), str(cut)])
        assert note in " ".join(capsys.readouterr().out.split())


def test_seeds_that_share_games_cannot_be_taken_for_independent_runs(capsys):
    settings = BASIC | {"model": "random", "episodes": 4, "frames": False}
    runs = [play(**settings, seed=seed) for seed in (0, 1, 4)]
    assert [bool(run.summary.notes) for run in runs] == [False, True, False]
    app(["table", *(str(run.folder) for run in runs)])
    said = " ".join(capsys.readouterr().out.split())
    assert "share up to 3 of them, so they are not independent" in said and "shares 3 of its 4 games" in said


def test_a_benchmark_that_was_played_in_part_has_no_total(capsys):
    folder = play(model="tape", env="deadly_corridor", frames=False, resolution="160x120").folder
    result = score("doom_latency", folder)
    assert result.score is None and result.tasks[0].score == 1
    assert app(["score", "doom_latency", str(folder)]) == 1 and "Score:" not in capsys.readouterr().out


def test_a_server_that_is_still_loading_is_not_taken_for_one_of_an_unknown_kind(server):
    listed = Answer({"data": [{"id": "scripted", "owned_by": "llamacpp"}]})
    server.pages["/v1/models"], server.posts["/apply-template"] = refusal(503, "Loading model"), lambda _: listed
    settings = {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "max_steps": 1}
    with pytest.raises(AgentEvalError, match=r"not ready .*Loading model"):
        play(**settings, retries=0)
    threading.Timer(0.3, server.pages.__setitem__, ("/v1/models", listed)).start()
    assert play(**settings).manifest.model.server == "llama.cpp" and server.requests[0]["top_k"] == 0
