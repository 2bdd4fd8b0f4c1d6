"""No key travels or is stored unasked."""

from pathlib import Path

import pytest

from agent_eval.agents.backends.keys import azure_keys_for, key_for, redact_body, redact_url
from agent_eval.eval import InputError, resume
from agent_eval.eval.cli.app import app
from support.play import play
from support.recovery import cut_short
from support.server import Answer, refusal

DEMO = {"env": "alfworld_demo", "episodes": 2, "max_steps": 1, "model": "scripted"}
KEY = "0a1b2c3d4e5f6a7b8c9d0e1f"


@pytest.fixture
def openai_account(monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private-team\nauthorization: private-login")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "private-azure")


@pytest.mark.parametrize("query", ["", "?api-version=1"])
def test_a_third_party_gets_nothing_of_an_openai_or_azure_account(query, server, openai_account, monkeypatch):
    server.posts[f"/v1/chat/completions{query}"] = server.respond
    assert play(**DEMO, base_url=server.url + query).summary.complete
    assert "private" not in f"{server.headers}{server.seen}"
    monkeypatch.setenv("THEIR_KEY", KEY)
    assert play(**DEMO, base_url=server.url + query, api_key_env="THEIR_KEY").summary.complete
    assert server.headers["Authorization"] == f"Bearer {KEY}" and "private" not in f"{server.headers}{server.seen}"


@pytest.mark.parametrize(
    ("url", "gets"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example.org/v1", ""),
        ("https://gateway.example.org/other", "openai"),
        ("https://gateway.example.org:8/v1", ""),
        ("https://gateway.example/v1", ""),
        ("https://mine.openai.azure.com/openai", "azure"),
    ],
)
def test_a_key_goes_to_its_makers_hosts_and_to_the_address_that_was_set_beside_it(
    url, gets, openai_account, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example.org/v1")
    assert "openai" * bool(key_for(url, None)) + "azure" * bool(azure_keys_for(url)) == gets


def test_a_run_folder_cannot_ask_for_a_key(server, monkeypatch):
    with pytest.raises(InputError, match="is not set") as refused:
        play(**DEMO, base_url=server.url, api_key_env=f"gsk_{KEY}")
    assert KEY not in str(refused.value)
    monkeypatch.setenv("THEIR_KEY", KEY)
    cut_short(folder := play(**DEMO, base_url=server.url, api_key_env="THEIR_KEY").folder, 1)
    with pytest.raises(InputError, match="Give --api-key-env THEIR_KEY again"):
        resume(folder)
    assert resume(folder, api_key_env="THEIR_KEY").summary.complete


def test_a_key_in_the_path_or_the_body_is_sent_and_is_in_no_file(server):
    server.default_page = Answer({"data": [{"id": "scripted"}]})
    server.queued = [refusal(400, f"bad request at /{KEY}/v1 with body-{KEY[:8]}")]
    given = {"base_url": f"{server.root}/{KEY}/v1", "extra_body": {"auth": {"apiKey": f"body-{KEY[:8]}"}, "top_k": 3}}
    folder = play(**DEMO, **given, cache="cache", concurrency=1).folder
    assert app(["report", str(folder), "--plots", "plots"]) == 0
    assert server.requests[0]["auth"] == given["extra_body"]["auth"] and KEY in server.seen[-1][0]
    assert not [file for file in Path().rglob("*") if file.is_file() and KEY[:8].encode() in file.read_bytes()]
    with pytest.raises(InputError, match="--base-url"):
        resume(folder)
    with pytest.raises(InputError, match="--extra-body"):
        resume(folder, base_url=given["base_url"])
    assert resume(folder, **given).summary.complete


def test_what_is_no_key_stays_on_record():
    url = "https://x.openai.azure.com/openai/deployments/gpt-4o-2024-08-06-production/v1"
    body = {
        "prompt_cache_key": "a",
        "stop_token": "</s>",
        "provider": {"order": ["token-factory"]},
        "max_new_tokens": 3,
    }
    assert (redact_url(url), redact_body(body)) == (url, body)
    hidden = redact_url(f"http://host/{KEY}/v1")
    assert hidden == redact_url(hidden) != redact_url(f"http://host/{KEY[::-1]}/v1")
