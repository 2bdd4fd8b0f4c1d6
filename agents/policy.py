"""The user's own agent, as `--model python:module:factory`. `docs/reference/python.md` gives the contract."""

import asyncio
import contextlib
import inspect
import io
import operator
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from ..envs.actions import ActionSpace
from ..envs.errors import InputError, SettingError, where_and_what
from ..envs.hashing import path_sha256
from ..envs.plugins import Plugin
from .agent import Decision, Turn
from .core import PlayerInfo
from .player import Player
from .settings import AgentSettings

Policy = Callable[[Any, dict[str, Any]], Any]


class _PolicyAgent:
    """One serves all episodes in flight."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._one_at_a_time = asyncio.Lock()

    async def act(self, turn: Turn) -> Decision:
        async with self._one_at_a_time:
            return await asyncio.to_thread(self._act, turn)

    def _act(self, turn: Turn) -> Decision:
        seen = turn.observation
        info: dict[str, Any] = {"task": turn.task.id, "repeat": turn.repeat, "step": turn.step, "seed": turn.seed}
        observation = np.array(Image.open(io.BytesIO(seen.frame.data))) if seen.frame else seen.text
        where_given = {
            "tic": seen.tic,
            **{name: seen.variables.get(name) for name in ("latency", "held_action", "pending_actions")},
            "admissible": None if turn.actions.labels else seen.choices,
            "text": seen.text if seen.frame else None,
        }
        info |= {name: value for name, value in where_given.items() if value is not None}
        started = time.perf_counter()
        try:
            answer = self._policy(observation, info)
        except (Exception, SystemExit) as error:
            raise SettingError(f"The policy failed: {where_and_what(error)}") from error
        model_s = time.perf_counter() - started
        return Decision(_action(answer, turn.actions), parsed_by="policy", model_s=model_s)


def _action(answer: Any, space: ActionSpace) -> str | None:
    if answer is None:
        return None
    with contextlib.suppress(TypeError):
        name = str(operator.index(answer)) if space.labels and not isinstance(answer, str) else answer
        if isinstance(name, str) and (label := space.label(name)) is not None:
            return label
    wanted = f"an action id from 0 to {len(space.labels) - 1} or a label" if space.labels else space.description
    raise SettingError(f"The policy returned {answer!r:.80}. It should return {wanted}.")


def load_policy(plugin: Plugin, settings: AgentSettings) -> Player:
    checkpoint = settings.checkpoint
    if checkpoint and not checkpoint.exists():
        raise InputError(f"The checkpoint {checkpoint} does not exist. Check --checkpoint.")
    factory, factory_name = plugin.load("function"), plugin.name
    try:
        policy = factory(checkpoint=checkpoint, deterministic=settings.deterministic)
    except (Exception, SystemExit) as error:
        raise InputError(f"{factory_name}(checkpoint=, deterministic=) failed: {where_and_what(error)}") from error
    if not callable(policy) or inspect.iscoroutinefunction(policy):
        raise InputError(f"{factory_name} should return a plain function of (observation, info), not {policy!r:.80}.")
    info = PlayerInfo(
        id=f"python:{plugin}",
        backend="python",
        revision=path_sha256(checkpoint) if checkpoint else None,
        details={"module_sha256": plugin.sha256},
        packages=("numpy", "torch"),
    )
    agent = _PolicyAgent(policy)
    return Player(info, lambda *_: agent, concurrency=1)
