"""Train a small policy in the Gymnasium environment, then score it under the same rules.

python examples/linear_policy.py policy.npy
agent-eval --model python:examples.linear_policy:load --checkpoint policy.npy --env deadly_corridor --latency 2
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def features(frame: Array) -> Array:
    """A 12x16 grey thumbnail of a 240x320 frame, and a constant."""
    thumbnail = frame[::20, ::20].mean(axis=2).ravel() / 255
    return np.append(thumbnail - thumbnail.mean(), 1.0)


def probabilities(weights: Array, seen: Array) -> Array:
    logits = weights @ seen
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def load(checkpoint: Path, deterministic: bool) -> Callable[[Array, dict[str, Any]], int]:
    """The factory that `--model python:...` names."""
    weights = np.load(checkpoint)

    def policy(frame: Array, info: dict[str, Any]) -> int:
        chances = probabilities(weights, features(frame))
        # Drawing from the decision's own seed makes a sampled run repeatable.
        return int(chances.argmax() if deterministic else np.random.default_rng(info["seed"]).choice(54, p=chances))

    return policy


def train(episodes: int, latency: str) -> Array:
    """REINFORCE, with the progress of the next few decisions as each one's return."""
    rng = np.random.default_rng(0)
    weights = np.zeros((54, 12 * 16 + 1))
    with gymnasium.make("agent_eval.envs.gym:AgentEval/DeadlyCorridor-v0", latency=latency) as env:
        frame, _ = env.reset(seed=2_000_000)  # Evaluation starts at seed 0.
        for _ in range(episodes):
            gradients, rewards, over = [], [], False
            while not over:
                seen = features(frame)
                chances = probabilities(weights, seen)
                action = rng.choice(54, p=chances)
                frame, reward, terminated, truncated, _ = env.step(action)
                gradients.append(np.outer(np.eye(54)[action] - chances, seen))
                rewards.append(float(reward))
                over = terminated or truncated
            returns = np.array([sum(rewards[index : index + 4]) for index in range(len(rewards))])
            weights += 0.05 * np.tensordot((returns - returns.mean()) / (returns.std() + 1), gradients, 1)
            frame, _ = env.reset()
    return weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a linear policy for Deadly Corridor.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--latency", default="2")
    arguments = parser.parse_args()
    np.save(arguments.checkpoint, train(arguments.episodes, arguments.latency))
