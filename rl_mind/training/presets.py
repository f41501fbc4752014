"""Presets: tuned settings, kept as data in a TOML file beside the algorithm.

The file has a table `[PRESET.TASK]` for each tuned task, and `[PRESET.default]` for all tasks.
"""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from rl_mind.checks import suggest
from rl_mind.training.config import AlgorithmConfig, ConfigError

ConfigT = TypeVar("ConfigT", bound=AlgorithmConfig)

# "fast" and "quality" are "balanced" with another budget, unless the file says more.
BUDGET_FACTORS = {"fast": 0.25, "balanced": 1, "quality": 3}
PRESETS = (*BUDGET_FACTORS, "paper")


def load_preset(config_class: type[ConfigT], file: Path | None, preset: str, task: str) -> ConfigT:
    if preset not in PRESETS:
        raise ConfigError(f"unknown preset {preset!r}. {suggest(preset, PRESETS)}")
    tables: dict[str, Any] = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    for name in tables.keys() - set(PRESETS):
        raise ConfigError(f"{file} has an unknown preset {name!r}. {suggest(name, PRESETS)}")
    task = task.rpartition(":")[2]

    def apply(config: ConfigT, name: str) -> ConfigT:
        table = tables.get(name, {})
        return config.with_overrides(table.get("default")).with_overrides(table.get(task))

    if preset == "paper":
        published = sorted(tables.get("paper", {}).keys() - {"default"})
        if task not in published:
            raise ConfigError(
                f"the preset 'paper' has no published settings for {task!r} with this algorithm. "
                f"It has them for: {', '.join(published) or 'nothing'}."
            )
        return apply(config_class(), "paper")
    config = apply(config_class(), "balanced")
    steps = max(1, round(config.train.steps * BUDGET_FACTORS[preset]))
    return apply(config.with_overrides(train={"steps": steps}), preset)
