"""`--distributed-world-size N` starts N workers on a CPU. fairseq starts one for each GPU only."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from fairseq.distributed import utils
from fairseq.logging import progress_bar

from .errors import RefusalError
from .patching import wrap

# All workers meet the same bad input. The first to report it ends the rest, so they wait for it.
SECONDS_BEFORE_OTHERS_REPORT = 1


def call_main(
    stock: Callable[..., None], cfg: Any, main: Callable[..., None], **kwargs: Any
) -> None:
    workers = cfg.distributed_training
    launched = "RANK" in os.environ or workers.distributed_port > 0 or workers.distributed_no_spawn
    on_cpu = (cfg.common.cpu or not torch.cuda.is_available()) and not cfg.common.tpu
    if workers.distributed_world_size == 1 or launched or not on_cpu:
        stock(cfg, main, **kwargs)
        return
    if workers.distributed_init_method is not None:
        raise RefusalError(
            "to train on the CPUs of several machines, start the workers by torchrun"
        )

    # A file and the loopback interface, so that nothing listens on the network.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    with tempfile.TemporaryDirectory() as folder:
        workers.distributed_init_method = Path(folder, "rendezvous").as_uri()
        workers.distributed_rank = None
        # Forked workers share the imports, which are most of the start-up time and memory.
        job = torch.multiprocessing.start_processes(
            _work,
            (cfg, main, kwargs),
            workers.distributed_world_size,
            join=False,
            start_method="fork",
        )
        _wait_for(job)


def _wait_for(job: Any) -> None:
    try:
        while not job.join():
            pass
    except KeyboardInterrupt:  # It may have been sent to this process alone.
        for worker in job.processes:
            worker.terminate()
        raise


def _work(rank: int, cfg: Any, main: Callable[..., None], kwargs: dict[str, Any]) -> None:
    threads = torch.get_num_threads() // cfg.distributed_training.distributed_world_size
    torch.set_num_threads(max(threads, 1))
    try:
        utils.distributed_main(rank, main, cfg, kwargs)
    except Exception as error:
        # gloo raises a RuntimeError when another worker has died, which the parent will report.
        if rank or isinstance(error, RuntimeError):
            time.sleep(SECONDS_BEFORE_OTHERS_REPORT * (2 if rank else 1))
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)
    finally:  # A forked worker skips `atexit`, where fairseq writes the last scores to TensorBoard.
        progress_bar._close_writers()


def apply() -> None:
    wrap(utils, "call_main", call_main)
