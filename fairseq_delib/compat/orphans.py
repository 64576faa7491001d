"""A worker ends when the process that launched it dies, even by SIGKILL.

Otherwise the workers of a killed job train on unseen, and hold its folder and its GPUs.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from fairseq.distributed import utils

from .patching import wrap

SECONDS_BETWEEN_CHECKS = 0.2


def distributed_init(stock: Callable[[Any], int], cfg: Any) -> int:
    # A rank that was started by hand may well outlive its shell.
    if "TORCHELASTIC_RUN_ID" in os.environ or multiprocessing.parent_process():
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    return stock(cfg)


def _end_with(launcher: int) -> None:
    while os.getppid() == launcher:
        time.sleep(SECONDS_BETWEEN_CHECKS)
    os.kill(os.getpid(), signal.SIGKILL)


def apply() -> None:
    wrap(utils, "distributed_init", distributed_init)
