from .actions import ActionSpace as ActionSpace, Buttons as Buttons, Commands as Commands
from .check import check_world as check_world
from .core import (
    Env as Env,
    Frame as Frame,
    ImageWorld as ImageWorld,
    Observation as Observation,
    Task as Task,
    Transition as Transition,
    World as World,
)
from .errors import InputError as InputError, WorldError as WorldError
from .metrics import Metric as Metric
from .settings import Settings as Settings
