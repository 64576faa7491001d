"""Training curves from fairseq-train's output, in any of its log formats."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_delib.errors import require

Curve = dict[int, float]  # by the number of updates
Statistics = dict[str, float]

# As `"loss": "4.2"` (json), `loss=4.2` (simple, within an epoch) or `loss 4.2` (at its end).
_STATISTIC = re.compile(r'\b(\w+)(?:": "?|=| )(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)\b')
_SUBSET = re.compile(r"""valid on '(.+?)' subset|"([^"]+)_num_updates":""")
_STEPS, _EPOCHS = "train_inner", "train"


@dataclass(frozen=True)
class Log:
    name: str
    training: dict[int, Statistics]
    validation: dict[int, Statistics]


def curve(points: dict[int, Statistics], *names: str) -> Curve:
    """The values of the first of these statistics that was logged."""
    curves = ({at: found[name] for at, found in points.items() if name in found} for name in names)
    return next(filter(None, curves), {})


def given_logs(paths: Iterable[Path]) -> list[Log]:
    logs = []
    for path in paths:
        require(path.exists(), f"cannot read {path}: there is no such file")
        logs.append(read_log(path, path.name))
        require(
            logs[-1].training or logs[-1].validation,
            f"{path} has no training statistics: --log takes what fairseq-train printed",
        )
    return logs


def folder_logs(folders: Sequence[Path]) -> list[Log]:
    """Those that `fairseq-delib train` left in the model folders."""
    logs = [
        read_log(path, f"{folder.resolve().name}, {path.stem} stage")
        for folder in folders
        for path in sorted(folder.glob("work/*.log"))
    ]
    return [log for log in logs if log.training or log.validation]


def read_log(path: Path, name: str) -> Log:
    subsets: dict[str, dict[int, Statistics]] = {}
    latest = 0
    # A crash can leave any bytes in a log.
    with path.open(encoding="utf-8", errors="replace") as lines:
        for subset, updates, statistics in _records(lines):
            if updates < latest:  # The run was resumed from a checkpoint: what followed is void.
                subsets = {
                    each: {at: found for at, found in points.items() if at < updates}
                    for each, points in subsets.items()
                }
            subsets.setdefault(subset, {})[updates], latest = statistics, updates
    steps, epochs = subsets.pop(_STEPS, {}), subsets.pop(_EPOCHS, {})
    # fairseq chooses the best checkpoint on the first validation subset.
    return Log(name, steps or epochs, next(iter(subsets.values()), {}))


def _records(lines: Iterable[str]) -> Iterator[tuple[str, int, Statistics]]:
    for line in lines:
        if "num_updates" not in line:
            continue
        if named := _SUBSET.search(line):
            subset = named[1] or named[2]
        else:
            subset = _EPOCHS if "| num_updates " in line else _STEPS
        statistics = {
            name.removeprefix(f"{subset}_"): float(value)
            for name, value in _STATISTIC.findall(line)
        }
        if {"num_updates", "loss"} <= statistics.keys():
            yield subset, int(statistics["num_updates"]), statistics
