"""Timing commands, and printing what repeated measurements say."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

PLUGIN = ["--user-dir", "fairseq_delib", "--task", "deliberation"]


class Conditions(NamedTuple):
    repeats: int
    rates: dict[str, float]  # of matrix products, by precision
    nbest: Sequence[Path] | None  # a source file and its n-best list


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def run(module: str, *arguments: object, threads: int | None = None) -> Finished:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        assert process.stdout is not None
        lines, peak = [], 0.0
        for line in process.stdout:
            lines.append(line)
            peak = max(peak, peak_megabytes(process.pid))
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{''.join(lines[-30:])}")
    return Finished("".join(lines), time.perf_counter() - started, peak)


def peak_megabytes(process: int) -> float:
    """From Linux's own count. `ru_maxrss` would include what the parent held at the fork."""
    try:
        with open(f"/proc/{process}/status") as status:
            return sum(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    except OSError:
        return 0.0


def summary(values: Sequence[float]) -> str:
    """The median, and half the range as a share of it."""
    middle = median(values)
    digits = 0 if middle >= 100 else 1
    return f"{middle:,.{digits}f} ±{(max(values) - min(values)) / 2 / middle:.0%}"


def ratio(values: Sequence[float], baseline: Sequence[float]) -> str:
    return f"{median(values) / median(baseline):.2f}×"


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
