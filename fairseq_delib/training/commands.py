"""Run fairseq's stock commands, showing each one and its progress."""

import json
import math
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_delib.errors import InputError

Report = dict[str, Any]  # a line of fairseq's JSON log
SECONDS_TO_STOP = 10


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def run_stock(
    name: str, flags: Sequence[object], log: Path, on_report: Callable[[Report], None] | None = None
) -> None:
    """Run `fairseq-<name>`, with its output going to `log`."""
    words = [str(flag) for flag in flags]
    say(f"$ fairseq-{name} {shlex.join(words)}")
    last_line = last_error = ""
    # -P, or a folder named like a package in the working directory would be imported instead.
    command = [sys.executable, "-P", "-u", "-m", f"fairseq_cli.{name}", *words]
    with (
        log.open("a", encoding="utf-8", buffering=1) as file,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                file.write(line)
                last_line = line.strip() or last_line
                if line.startswith("error: "):  # torch may yet log that it stops the workers.
                    last_error = last_line
                if on_report and " | train_inner | {" in line:
                    on_report(json.loads(line[line.index("{") :]))
        except BaseException:
            _stop(process)
            raise
    if process.returncode:
        killed = f"killed by signal {-process.returncode}"
        said = (last_error or last_line).rpartition("error: ")[2]
        cause = killed if process.returncode < 0 else said
        raise InputError(f"fairseq-{name} stopped: {cause} (see {log})")


def _stop(process: subprocess.Popen[str]) -> None:
    """Workers end with their launcher. They hold its output open until the last has gone."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=SECONDS_TO_STOP)
    process.kill()


class Progress:
    """A bar for a stage of at most `updates`, with the time left at the pace of this run."""

    LINE_INTERVAL = 30  # seconds between plain lines, where there is no terminal to draw on

    def __init__(self, title: str, updates: int) -> None:
        self.title, self.updates = title, updates
        self.start: tuple[float, float] | None = None  # the time and share done at the first report
        self.bar = tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar:20}| {desc}", disable=None)
        self.last_line = -math.inf

    def __call__(self, report: Report) -> None:
        updates, now = int(report["num_updates"]), time.monotonic()
        done = min(float(report.get("budget_spent", updates / (self.updates or math.inf))), 1.0)
        then, done_then = self.start = self.start or (now, done)
        text = f"{self.title}: update {updates}, loss {float(report['nll_loss']):.2f}"
        if done > done_then:
            text += f", {tqdm.format_interval((now - then) * (1 - done) / (done - done_then))} left"
        self.bar.n, self.bar.desc = done, text
        self.bar.refresh()
        if self.bar.disable and now - self.last_line >= self.LINE_INTERVAL:
            self.last_line = now
            say(f"{done:4.0%} {text}")
