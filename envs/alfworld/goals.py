"""The goals that ALFRED's annotators wrote, which stand in `traj_data.json` beside each game."""

import hashlib

from pydantic import AliasPath, BaseModel, Field, ValidationError

from ..core import Task
from ..errors import InputError
from ..user_files import read_text

TRAJECTORY_FILE = "traj_data.json"
_ARCHIVE = "https://github.com/alfworld/alfworld/releases/download/0.2.2/json_2.1.1_json.zip"


class _Annotation(BaseModel):
    task_desc: str


class _Trajectory(BaseModel):
    annotations: list[_Annotation] = Field(validation_alias=AliasPath("turk_annotations", "anns"))


def human_goal(task: Task, seed: int) -> str:
    """One of the game's goals, on one line. The seed and the task's id choose which."""
    assert task.path
    file = task.path.with_name(TRAJECTORY_FILE)
    fix = f"Download {_ARCHIVE} and unzip it into ALFWORLD_DATA."
    if not file.is_file():
        raise InputError(f"--goals human needs a {TRAJECTORY_FILE} beside each game, and {task.id} has none. {fix}")
    try:
        annotations = _Trajectory.model_validate_json(read_text(file, "file")).annotations
    except ValidationError:
        annotations = []
    if not (goals := [goal for each in annotations if (goal := " ".join(each.task_desc.split()))]):
        raise InputError(f"{file} has no goal under turk_annotations.anns[].task_desc. {fix}")
    return goals[int.from_bytes(hashlib.sha256(f"{seed}/{task.id}".encode()).digest()) % len(goals)]
