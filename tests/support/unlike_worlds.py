"""Worlds that are unlike the built-in ones, as a user would write them in one file."""

from PIL import Image

from agent_eval.envs import Buttons, Frame, ImageWorld, Metric, Observation, Task, Transition, World

COLOURS = ("red", "green", "blue")


class _Seeded(World):
    def tasks(self):
        return [Task(str(self.settings.seed + number), "own") for number in range(self.settings.episodes)]

    def make_env(self, *, watch, frames):
        return self.Game()


class _Game:
    def reset(self, task):
        self.seed, self.round = int(task.id), 0
        return self.seen()

    @property
    def colour(self):
        return COLOURS[(self.seed + self.round) % 3]

    def expert_action(self, latency_tics):
        return self.colour

    def close(self):
        pass


class Naming(_Seeded, ImageWorld):
    """Frames and free text, with no list of actions and no clock."""

    class Game(_Game):
        def seen(self):
            return Observation((), (), frame=Frame.from_image(Image.new("RGB", (50, 31), self.colour)))

        def step(self, action, latency_tics):
            right, self.round = action == self.colour, self.round + 1
            ending = "done" if self.round == 3 else None
            return Transition(self.seen(), float(right), ending, success=bool(ending) and right)


class Counting(_Seeded):
    """Text and buttons. It cannot be won, has no expert, and less of its metric is better."""

    actions = Buttons(("red", "green", "blue"))
    metrics = {"slips": Metric("Slips", "sum", higher_is_better=False)}  # noqa: RUF012
    deciding_metric, has_success, has_expert = "slips", False, False

    class Game(_Game):
        def seen(self):
            return Observation(Counting.actions.labels, Counting.actions.labels, f"Press {self.colour}.")

        def step(self, action, latency_tics):
            slip, self.round = action != self.colour, self.round + 1
            return Transition(self.seen(), -2.0 * slip, "over" if self.round == 3 else None, metrics={"slips": slip})


class Ticking(_Seeded):
    """Text, with a clock of ten tics a second."""

    tics_per_s = 10
    defaults = {**World.defaults, "latency": 0}  # noqa: RUF012
    variables = {**World.variables, "latency": "In tics", "latency_ms": "In milliseconds"}  # noqa: RUF012

    class Game(_Game):
        def seen(self):
            return Observation(COLOURS, COLOURS, f"Say {self.colour}.", tic=5 * self.round)

        def step(self, action, latency_tics):
            right, applied = action == self.colour, 5 * self.round + latency_tics
            self.round += 1
            ending = "done" if self.round == 3 else None
            return Transition(self.seen(), float(right), ending, bool(ending) and right, tic_applied=applied)
