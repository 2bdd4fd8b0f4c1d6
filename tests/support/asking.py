"""Asking a back end directly, with no game."""

import asyncio

from agent_eval.agents.backends.choice import open_backend
from agent_eval.agents.core import Request
from agent_eval.agents.settings import AgentSettings
from agent_eval.prompts.messages import Message

ACTIONS = ("go to desk 1", "look")


def ask_backend(*conversations, **settings):
    """The player's description, and the reply or the error for each text or list of messages, in turn."""
    chosen = AgentSettings(**{"temperature": 0, "max_tokens": 512} | settings)

    async def one(backend, conversation):
        messages = [Message("user", (conversation,))] if isinstance(conversation, str) else conversation
        try:
            return await backend.complete(Request(messages, 7, chosen, ACTIONS, False, ("task", 0), history=2))
        except Exception as error:
            return error

    async def each():
        async with open_backend(chosen) as backend:
            return backend.info, [await one(backend, conversation) for conversation in conversations]

    return asyncio.run(each())


def ask_server(server, conversation="Play.", **settings):
    defaults = {"model": "scripted", "backend": "openai", "base_url": server.url, "retries": 1}
    return ask_backend(conversation, **defaults | settings)[1][0]
