"""From the flags to a checked search: its blocks, its three sets of tasks, and its proposer. It writes nothing."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from ....agents.backends.choice import check_model, choose_backend
from ....agents.player import player_kind
from ....agents.settings import AgentSettings, BackendSettings
from ....envs.errors import InputError, require_extra
from ....envs.metrics import Metric
from ....envs.settings import Settings
from ....prompts.rewriting import Rewriter
from ...analysis.metrics import Metrics
from ...config import RunConfig
from ...play.describing import describe_unloaded
from ...play.plan import Plan, Planner
from ...play.writer import require_free
from ...record.fingerprint import changed_files, fingerprint
from ...record.folder import MANIFEST, file_name, numbered, read_manifest, replacing
from ...record.manifest import Manifest
from ...record.studies import Search, Stage, read_search
from ..protocols import with_protocol


class SearchSettings(Settings):
    budget: int = Field(default=200, ge=1, le=1_000_000)
    """The most episodes to play, with those that confirm. Without --episodes, half of them do."""
    block: tuple[str, ...] = ()
    """A block of the template that may change. Repeat the flag for several. By default all that hold only prose."""
    proposer: str | None = Field(default=None, min_length=1)
    """The model that writes new texts. By default the player."""
    proposer_url: str | None = Field(default=None, repr=False)
    """Its server. By default the player's, if that has one."""
    proposer_api_key_env: str | None = None
    """The environment variable that holds that server's key."""
    proposer_max_tokens: int = Field(default=2048, ge=1)
    """Tokens in a reply of the proposer, with its reasoning."""
    choosing_tasks: int | None = Field(default=None, ge=1, le=100_000)
    """The size of the choosing set. By default a tenth of the episodes that are left for the search, and at least 2."""
    batch: int = Field(default=3, ge=1, le=50)
    """Learning tasks that the proposer reads about, and that its text must improve on to be scored."""
    privileged: bool = False
    """Also tell the proposer what the expert would have done."""

    @field_validator("block", mode="before")
    @classmethod
    def _one_as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("proposer_url")
    @classmethod
    def _an_address(cls, value: str | None) -> str | None:
        try:
            return value if value is None else BackendSettings(base_url=value).base_urls[0]
        except ValueError:
            raise ValueError("should be an address such as http://localhost:8000/v1") from None


_LEARNING_TASKS = 600
"""Enough for 200 iterations at the usual batch, after which they come round again."""
_MARK = "A text that no template holds."
_OURS = ("best.jinja", "candidate-", "search.json", "sweep.json", "runs/")


@dataclass(frozen=True)
class SearchPlan:
    settings: SearchSettings
    record: Search
    """New, or as the folder has it."""
    configs: dict[Stage, RunConfig]
    plans: dict[Stage, Plan]
    """Of the starting prompt, each with its whole set of tasks."""
    rewriter: Rewriter
    texts: dict[str, str]
    proposer: AgentSettings
    metric: Metric

    @property
    def episodes_per_task(self) -> int:
        """At most."""
        return _episodes_per_task(self.plans["confirm"])

    def size(self, stage: Stage) -> int:
        return len(self.plans[stage].tasks)


async def plan_search(config: RunConfig, settings: SearchSettings, planner: Planner) -> SearchPlan:
    require_extra("optimize", "A prompt search")
    if player_kind(config.model) != "model":
        raise InputError(f"{config.model} reads no prompt, so there is none to improve. Give --model a model.")
    if config.blind or config.blind_control:
        raise InputError("A search needs a player that sees, and plays no control. Leave out --blind(-control).")
    if config.learns_online:
        raise InputError("A search judges each task by itself, so its memory cannot learn online. Add --memory-from.")
    folder = config.out or _default_folder(config)
    if not (earlier := read_search(folder)):
        require_free(folder)
        if any(folder.glob("*.jinja")) or (folder / "sweep.json").exists() or (folder / "runs").exists():
            raise InputError(f"{folder} holds files that a search would replace. Choose another --out.")

    config, confirming = await _confirming(config, settings, earlier, planner)
    practice, learning, choosing = await _practice(config, confirming, settings, earlier, planner)
    plans: dict[Stage, Plan] = {"learn": learning, "choose": choosing, "confirm": confirming}
    rewriter = Rewriter(confirming.prompt)
    if taken := next((name for name in rewriter.files if name.startswith(_OURS)), None):
        raise InputError(f"The template draws on {taken}, and a search writes a file of that name. Rename it.")
    texts = rewriter.texts(await _blocks(config, confirming, settings, rewriter, planner))
    proposer = _proposer(confirming.config, settings)
    manifest = await describe_unloaded(confirming)
    record = Search(
        folder=folder,
        metric=str(config.decide_by),
        budget=settings.budget,
        tasks={stage: [task.id for task in plan.tasks] for stage, plan in plans.items()},
        episodes_setting=confirming.config.episodes,
        rules=_rules(manifest, settings, texts),
    )
    configs: dict[Stage, RunConfig] = {"learn": practice, "choose": practice, "confirm": config}
    metric = Metrics([manifest])[str(confirming.config.decide_by)]
    plan = SearchPlan(settings, _continued(earlier, record), configs, plans, rewriter, texts, proposer, metric)
    least = 2 * (plan.size("confirm") + plan.size("choose") + settings.batch) * plan.episodes_per_task
    if settings.budget < least:
        raise InputError(
            f"To try one candidate takes {least} episodes, as two prompts each play {plan.size('confirm')} confirming, "
            f"{plan.size('choose')} choosing and {settings.batch} learning tasks. Raise --budget, or lower --episodes."
        )
    return plan


def _default_folder(config: RunConfig) -> Path:
    """A server's weights can change under one name and path, so a search with one goes on only where --out says."""
    env = config.env or Path(str(config.protocol)).stem
    usual = Path("runs", file_name(f"search-{env}-{Path(config.model).name[:40]}"))
    served = config.base_url or config.backend == "openai"
    return next(folder for folder in numbered(usual) if not (served and folder.exists()))


def _episodes_per_task(plan: Plan) -> int:
    return plan.config.repeats * plan.agent.kind.trials


async def _confirming(
    config: RunConfig, settings: SearchSettings, earlier: Search | None, planner: Planner
) -> tuple[RunConfig, Plan]:
    """The tasks of the flags. They count as one split, since a verdict for each would be wrong more often."""
    plan = await planner.plan(config)
    world, splits = plan.world, {task.split for task in plan.tasks}
    if any(world.of_split(split) is not world for split in splits):
        raise InputError(f"The scores of {config.env} have no common scale. Give --env one of its scenarios.")
    metric = plan.config.decide_by or world.ranking_metric or world.deciding_metric or "return"
    changes: dict[str, Any] = {"decide_by": metric}
    if not ((given := with_protocol(config)).episodes or given.sample):
        share = max(settings.budget // (4 * _episodes_per_task(plan) * len(splits)), 1)
        changes["episodes"] = earlier.episodes_setting if earlier else share
    plan = await planner.plan(config := config.changed(changes))
    if len(splits) > 1:
        plan = replace(plan, tasks=[replace(task, split=plan.config.env) for task in plan.tasks])
    return config, plan


async def _practice(
    config: RunConfig, confirming: Plan, settings: SearchSettings, earlier: Search | None, planner: Planner
) -> tuple[RunConfig, Plan, Plan]:
    left = settings.budget // _episodes_per_task(confirming) - 2 * len(confirming.tasks)
    choosing = settings.choosing_tasks or (len(earlier.tasks["choose"]) if earlier else max(left // 10, 2))
    changes = confirming.world.practice_settings(choosing + _LEARNING_TASKS)
    changes |= {"baselines": False, "tensorboard": None, "wandb": None, "expert_labels": settings.privileged}
    plan = await planner.plan(config := config.changed(changes | {"teacher": "expert"}))
    kept_apart = {key for task in confirming.tasks for key in (task.id, task.sha256) if key}
    tasks = [task for task in plan.tasks if kept_apart.isdisjoint((task.id, task.sha256))]
    if len(tasks) < choosing + settings.batch:
        raise InputError(
            f"{plan.config.env} has {len(tasks)} tasks besides the confirming ones, and the search needs "
            f"{choosing + settings.batch}. Lower --episodes, --choosing-tasks or --batch."
        )
    return config, replace(plan, tasks=tasks[choosing:]), replace(plan, tasks=tasks[:choosing])


async def _blocks(
    config: RunConfig, plan: Plan, settings: SearchSettings, rewriter: Rewriter, planner: Planner
) -> list[str]:
    """Each is tried, since a block may be left out, or stand where no text can."""
    shown = []
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), rewriter.files)
        for block in rewriter.texts(settings.block or list(plan.prompt.prose)):
            Path(folder, "candidate-0.jinja").write_text(rewriter.child({block: _MARK}), encoding="utf-8")
            try:
                tried = await planner.plan(config.changed({"prompt": f"{folder}/candidate-0.jinja"}))
            except InputError:
                tried = plan
            if tried.preview and tried.preview.mentions(_MARK):
                shown.append(block)
            elif settings.block:
                raise InputError(f"A text in the block {block} would not reach the model. Choose another --block.")
    if not shown:
        raise InputError(
            f"The template {plan.prompt.name} has no block that holds only prose. Put the text that may change between "
            "{% block NAME %} and {% endblock %}, or name a block to add to with --block."
        )
    return shown


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Raises `InputError` rather than replace one that the user has edited."""
    for name, text in files.items():
        if not (file := folder / name).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as opened:
                opened.write(text.encode())
        elif file.read_bytes() != text.encode():
            raise InputError(f"{file} has been edited, and the search needs it as it was. Move it away, and run again.")


def _proposer(player: RunConfig, settings: SearchSettings) -> AgentSettings:
    """Another server gets none of the player's headers, and another model none of its sampling or loading settings."""
    values: dict[str, Any] = {"model": settings.proposer or player.model, "base_url": settings.proposer_url}
    if player_kind(values["model"]) != "model":
        raise InputError(f"--proposer {values['model']} writes no text. Name a model.")
    if settings.proposer_url in (None, *player.base_urls) and (player.base_url or values["model"] == player.model):
        values |= {name: getattr(player, name) for name in BackendSettings.model_fields if name != "cache"}
    elif settings.proposer_url:
        values |= {"retries": player.retries, "timeout_s": player.timeout_s}
    if settings.proposer_api_key_env:
        values["api_key_env"] = settings.proposer_api_key_env
    if values["model"] == player.model:
        values |= {name: getattr(player, name) for name in ("thinking", "reasoning_effort", "extra_body")}
    proposer = AgentSettings.model_validate(values | {"temperature": 1.0, "max_tokens": settings.proposer_max_tokens})
    if player.backend == "vllm" and not proposer.base_url and (player.ray or proposer.model != player.model):
        raise InputError(
            "The player's vLLM takes the whole GPU, so a second model has no room beside it. Serve the proposer "
            "elsewhere and pass --proposer-url."
        )
    proposer = proposer.changed(choose_backend(proposer))
    check_model(proposer, images=False)
    return proposer


def _rules(manifest: Manifest, settings: SearchSettings, texts: Mapping[str, str]) -> dict[str, Any]:
    """The proposer may change, as after its failure: what it has written is on record."""
    rules = fingerprint(manifest)
    rules |= {"block": list(texts), "batch": settings.batch, "privileged": settings.privileged}
    rules |= {"decide_by": manifest.config.decide_by, "repeats": manifest.config.repeats}
    written = {name: json.dumps(value, sort_keys=True) for name, value in rules.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:12] for name, text in written.items()}


def _continued(earlier: Search | None, new: Search) -> Search:
    if earlier is None:
        return new
    unequal = [name for name, value in earlier.rules.items() if new.rules.get(name, value) != value]
    runs = (read_manifest(file.parent) for file in new.folder.glob(f"runs/*/{MANIFEST}"))
    unequal = list(dict.fromkeys([*unequal, *(name for manifest in runs for name in changed_files(manifest))]))
    if unequal := unequal + ["tasks"] * (earlier.tasks != new.tasks):
        raise InputError(
            f"The search in {new.folder} was begun with other values of {', '.join(unequal)}. "
            "Restore them, or choose another --out."
        )
    if new.budget < earlier.budget:
        raise InputError(f"The search in {new.folder} has --budget {earlier.budget}. Give it that, or more.")
    return earlier.model_copy(update={"budget": new.budget})
