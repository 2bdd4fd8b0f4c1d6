"""A server's rules for a chat, as the strictest providers and chat templates state them."""

import json
import re

from support.server import refusal


def _is_object(arguments):
    try:
        return isinstance(json.loads(json.dumps(json.loads(arguments), ensure_ascii=False).encode()), dict)
    except ValueError:
        return False


def broken_rule(request, sent=()):
    """`sent` are the assistant's messages that the server has given so far."""
    messages, waiting = request["messages"], []
    for before, message in zip([{"role": None}, *messages], messages, strict=False):
        role, calls = message["role"], message.get("tool_calls")
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return "OpenAI: a tool message must answer a call of the message before"
            if not (isinstance(message["content"], str) and message["content"].strip()):
                return "OpenAI: a tool message holds only text"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            return "OpenAI: each call must be followed by a tool message"
        if role == "system" and before["role"]:
            return "Qwen3.5: the system message must come first"
        if role == before["role"] or (role == "assistant" and before["role"] in (None, "system")):
            return "Gemma: the roles must alternate"
        if (before["role"], role) == ("tool", "user"):
            return "Mistral: no user message after a tool message"
        content = message["content"] or ""
        if not (calls or (content.strip() if isinstance(content, str) else content)):
            return "Mistral, Anthropic: a message must have content or calls"
        if calls == [] or (calls and "tools" not in request):
            return "OpenAI, Bedrock: no empty list of calls, and no call without tools"
        waiting = [call["id"] for call in calls or ()]
        if len(set(filter(None, waiting))) < len(waiting):
            return "Anthropic: each call has an id of its own"
        for call in calls or ():
            if not (
                re.fullmatch(r"[\w-]{1,64}", call["function"]["name"]) and _is_object(call["function"]["arguments"])
            ):
                return "OpenAI, vLLM: a call has a plain name, and a JSON object for its arguments"
        original = next((each for each in sent if calls and each.get("serial") == message.get("serial")), None)
        if calls and not (original and original.get("reasoning_content") == message.get("reasoning_content")):
            return "DeepSeek: a turn with calls comes back with its reasoning"
        if calls and [c.get("extra_content") for c in calls] != [
            c.get("extra_content") for c in original["tool_calls"]
        ]:
            return "Gemini: a call comes back with its signature"
    if waiting or messages[-1]["role"] == "assistant":
        return "Mistral: the last message is the user's or a tool's"
    return None


def strictly(respond):
    """A `respond` that refuses what `broken_rule` finds, and numbers its replies in a field that nobody knows."""
    sent = []

    def strict(request):
        if rule := broken_rule(request, sent):
            return refusal(400, f"Against the rule of {rule}")
        answer = respond(request)
        for choice in answer.body.get("choices", ()):
            choice["message"]["serial"] = len(sent) + 1
            sent.append(choice["message"])
        return answer

    return strict
