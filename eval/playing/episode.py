"""The episode loop. It names no environment and no back end."""

from ...envs.core import Transition
from ...envs.process import RemoteGame
from .play import Play


async def play_episode(play: Play, env: RemoteGame) -> Transition:
    """Play one task and return its last transition. The game waits for each answer, then plays out its delay."""
    observation = await env.reset(play.task)
    while True:
        question = await play.pose(env, observation)
        answer = await play.ask(question)
        transition = await env.step(answer.decision.action, answer.latency_tics)
        play.record(answer, transition)
        if play.ends_with(transition):
            return transition
        observation = transition.observation
