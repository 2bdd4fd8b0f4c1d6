"""The columns of each format, and its rows. `docs/reference/export.md` describes them."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ....agents.episode import Episode
from ....envs.core import Frame
from ....envs.errors import InputError
from ....prompts.messages import Message
from .examples import Example
from .parquet import IMAGE

Row = dict[str, Any]

_PLACE = {"episode": pa.int64(), "task": pa.string(), "seed": pa.int64(), "repeat": pa.int64(), "step": pa.int64()}
_DECISION = {
    "prompt": pa.string(),
    "action_id": pa.int64(),
    "action_label": pa.string(),
    "played_action": pa.string(),
    "reward": pa.float64(),
    "latency_raw_frames": pa.int64(),
    "latency_ms": pa.float64(),
    "done": pa.bool_(),
    "episode_return": pa.float64(),
    "success": pa.bool_(),
}


def place(number: int, episode: Episode, example: Example) -> Row:
    last_part = episode.task.rpartition("/")[2]
    seed = int(last_part) if example.observation.tic is not None and last_part.isdecimal() else None
    row = {"episode": number, "task": episode.task, "seed": seed, "repeat": episode.repeat, "step": example.number}
    return row if example.trial is None else row | {"trial": example.trial}


def _place_columns(example: Example) -> dict[str, pa.DataType]:
    return _PLACE | ({} if example.trial is None else {"trial": pa.int64()})


class RolloutRows:
    def __init__(self, first: list[Example]) -> None:
        seen, self.columns = first[0].observation, _place_columns(first[0])
        if seen.frame:
            self.columns |= {"image": IMAGE, "tic": pa.int64()}
        if seen.text is not None or not seen.frame:
            self.columns |= {"text": pa.string(), "admissible": pa.list_(pa.string())}
        self.columns |= _DECISION

    def rows(self, episode: Episode, examples: list[Example]) -> Iterator[tuple[Example, Row]]:
        return ((example, self._row(episode, example)) for example in examples)

    def _row(self, episode: Episode, example: Example) -> Row:
        seen, action, delay = example.observation, example.action, example.step.delay_tics
        texts = ("\n".join(part for part in message.parts if isinstance(part, str)) for message in example.request)
        return {
            **({"image": _image(seen.frame), "tic": seen.tic} if seen.frame else {}),
            **({} if seen.text is None else {"text": seen.text, "admissible": seen.admissible}),
            "prompt": "\n\n".join(filter(None, texts)),
            "action_id": example.action_id,
            "action_label": action,
            "played_action": example.step.effective_action,
            "reward": example.step.reward,
            "latency_raw_frames": delay,
            "latency_ms": delay * 1000 / example.tics_per_s,
            "done": example.number == episode.rounds - 1,
            "episode_return": episode.return_,
            "success": episode.success,
        }


class ChatRows:
    """TRL's conversational prompt-completion format, in which only the completion counts towards the loss."""

    message_columns: tuple[str, ...] = ("prompt", "completion")
    other_columns: tuple[str, ...] = ("latency_raw_frames",)

    def __init__(self, first: list[Example]) -> None:
        # TRL refuses a text model if there is an `images` column, even an empty one.
        self._vision = any(message.pictures for example in first for message in example.request)
        content = pa.list_(pa.struct({"type": pa.string(), "text": pa.string()})) if self._vision else pa.string()
        messages = pa.list_(pa.struct({"role": pa.string(), "content": content}))
        self.columns = _place_columns(first[0]) | dict.fromkeys(self.message_columns, messages)
        self.columns |= dict.fromkeys(self.other_columns, pa.int64())
        if self._vision:
            self.columns["images"] = pa.list_(IMAGE)

    def rows(self, episode: Episode, examples: list[Example]) -> Iterator[tuple[Example, Row]]:
        for example in examples:
            if example.reply is not None:
                yield example, self._row(example, example.reply) | {"latency_raw_frames": example.step.delay_tics}

    def _row(self, example: Example, reply: str) -> Row:
        images = [_image(picture.frame) for message in example.request for picture in message.pictures]
        return {
            "prompt": list(map(self._message, example.request)),
            "completion": [self._message(Message("assistant", (reply,)))],
            **({"images": images} if self._vision else {}),
        }

    def _message(self, message: Message) -> Row:
        parts = [
            {"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in message.parts or [""]
        ]
        return {"role": message.role, "content": parts if self._vision else message.text}


class EpisodeRows(ChatRows):
    """One chat for an episode, so that no prefix is learnt twice. It holds the steps up to that of its row."""

    message_columns = ("messages",)
    other_columns = ("first_answer",)

    def rows(self, episode: Episode, examples: list[Example]) -> Iterator[tuple[Example, Row]]:
        last = None
        for example in examples:
            if last and example.request[: len(last.request)] != last.request:
                raise InputError(
                    f"--format episode needs each request to continue the one before it, and that of step "
                    f"{example.number} in {episode.task} does not. Add --keep-chat --history 0, or use a template "
                    "that only grows at its end, such as --prompt dialogue."
                )
            answer = last and [*last.request, Message("assistant", (last.reply or "",))]
            if example.reply is None or (answer and example.request[: len(answer)] != answer):
                break  # From here on, the chat would hold a reply that is no target.
            last = example
        if last and last.reply:
            row = self._row(last, last.reply)
            messages = row.pop("prompt") + row.pop("completion")
            yield last, row | {"messages": messages, "first_answer": len(examples[0].request)}


LAYOUTS = {"rollout": RolloutRows, "chat": ChatRows, "episode": EpisodeRows}


def _image(frame: Frame) -> Row:
    return {"bytes": frame.data, "path": None}
