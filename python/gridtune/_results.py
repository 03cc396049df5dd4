"""What a tune found, as plain records."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _heat_map

Config = dict[str, int | str]


class Plan(NamedTuple):
    """How a kernel would be launched."""

    config: Config
    origin: str  # "baseline", "exact", "nearest" or "pinned"
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int


@dataclasses.dataclass(frozen=True)
class Result:
    """One tune, as in gridtune_result. A notebook shows it as a heat map."""

    kernel: str
    extent: tuple[int, ...]
    outcome: str  # "tuned", "cached", "skipped", "unfinished" or "noisy"
    config: Config
    verified: bool
    time_ms: float
    spread: float
    baseline_ms: float
    elapsed_ms: float
    candidates: int
    tried: int
    rejected: int
    launches: int
    compiled: int

    # A flat record for each candidate: its configuration, and then gridtune_trial's other fields.
    trials: list[dict[str, Any]] = dataclasses.field(repr=False)

    # The winner's and the baseline's times in a cold L2 cache; 0 if they were not taken.
    cold_ms: float = 0.0
    cold_baseline_ms: float = 0.0

    def heat_map(self, x: str | None = None, y: str | None = None) -> _heat_map.Html:
        """The best time at each value of two axes; by default, those that matter most."""
        return _heat_map.draw(self.kernel, self.config, self.trials, x, y)

    def _repr_html_(self) -> str:
        return self.heat_map()


def config_of(text: str) -> Config:
    pairs = (pair.split("=", 1) for pair in text.split(",") if pair)
    return {name: int(v) if re.fullmatch(r"0|-?[1-9]\d*", v) else v for name, v in pairs}


def value_text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def text_of(config: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value_text(value)}" for name, value in config.items())


def trial_of(fields: dict[str, Any]) -> dict[str, Any]:
    config = config_of(fields.pop("config"))
    return {**config, **fields, "time_ms": fields["time_ms"] or None}


def result_of(kernel: str, extent: tuple[int, ...], fields: dict[str, Any]) -> Result:
    fields.update(config=config_of(fields["config"]), trials=list(map(trial_of, fields["trials"])))
    return Result(kernel, extent, **fields)
